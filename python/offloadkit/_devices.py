"""The machine's devices, over the `ol` API."""

from __future__ import annotations

import ctypes
import sys
from ctypes import byref, c_size_t, c_void_p
from dataclasses import dataclass

from ._library import Error, library

# Values of ol_device_info_t, ol_platform_info_t and ol_platform_backend_t.
_PLATFORM, _NAME, _PRODUCT_NAME, _UID, _VENDOR, _DRIVER_VERSION, _COMPUTE_UNITS, _GLOBAL_MEMORY = (
    1,
    2,
    3,
    4,
    5,
    6,
    12,
    17,
)
_BACKEND = 3
_BACKENDS = {1: "cuda", 2: "amdgpu", 4: "host"}


class _CError(ctypes.Structure):
    _fields_ = (("code", ctypes.c_int), ("details", ctypes.c_char_p))


@dataclass(frozen=True)
class Device:
    """`backend` is "cuda", "amdgpu" or "host"."""

    backend: str
    name: str
    product_name: str
    uid: str
    vendor: str
    driver_version: str
    compute_units: int
    global_memory_bytes: int


def devices() -> list[Device]:
    """Every GPU whose driver works, and then the host."""
    handles: list[int] = []

    def collect(handle: int, _: int) -> bool:
        handles.append(handle)
        return True

    _call("olInit")
    try:
        _call("olIterateDevices", ctypes.CFUNCTYPE(ctypes.c_bool, c_void_p, c_void_p)(collect), None)
        return [_describe(handle) for handle in handles]
    finally:
        _call("olShutDown")


def _describe(handle: int) -> Device:
    def text(name: int) -> str:
        return _info("olGetDeviceInfo", handle, name)[:-1].decode(errors="replace")

    def number(name: int) -> int:
        return int.from_bytes(_info("olGetDeviceInfo", handle, name), sys.byteorder)

    backend = int.from_bytes(_info("olGetPlatformInfo", number(_PLATFORM), _BACKEND), sys.byteorder)
    return Device(
        backend=_BACKENDS[backend],
        name=text(_NAME),
        product_name=text(_PRODUCT_NAME),
        uid=text(_UID),
        vendor=text(_VENDOR),
        driver_version=text(_DRIVER_VERSION),
        compute_units=number(_COMPUTE_UNITS),
        global_memory_bytes=number(_GLOBAL_MEMORY),
    )


def _info(query: str, handle: int, name: int) -> bytes:
    size = c_size_t()
    _call(query + "Size", c_void_p(handle), name, byref(size))
    value = ctypes.create_string_buffer(size.value)
    _call(query, c_void_p(handle), name, size, value)
    return value.raw


def _call(name: str, *arguments: object) -> None:
    function = getattr(library, name)
    function.restype = ctypes.POINTER(_CError)
    error = function(*arguments)
    if error:
        raise Error(error.contents.details.decode(errors="replace"))

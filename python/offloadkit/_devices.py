"""The machine's devices, over the `ol` API."""

from __future__ import annotations

import ctypes
import sys
from ctypes import byref, c_size_t, c_void_p
from dataclasses import dataclass

from ._library import Error, decode, library

# These are named as in OffloadAPI.h.
_OL_DEVICE_INFO_PLATFORM = 1
_OL_DEVICE_INFO_NAME = 2
_OL_DEVICE_INFO_PRODUCT_NAME = 3
_OL_DEVICE_INFO_UID = 4
_OL_DEVICE_INFO_VENDOR = 5
_OL_DEVICE_INFO_DRIVER_VERSION = 6
_OL_DEVICE_INFO_NUM_COMPUTE_UNITS = 12
_OL_DEVICE_INFO_GLOBAL_MEM_SIZE = 17
_OL_PLATFORM_INFO_BACKEND = 3

# Our names for the values of ol_platform_backend_t.
_BACKENDS = {1: "cuda", 2: "amdgpu", 4: "host"}

# The callback of olIterateDevices takes a device and the caller's pointer, and says whether to go on.
_DeviceVisitor = ctypes.CFUNCTYPE(ctypes.c_bool, c_void_p, c_void_p)


class _CError(ctypes.Structure):
    """What an `ol` call's result points to after a failure."""

    _fields_ = (("code", ctypes.c_int), ("details", ctypes.c_char_p))


@dataclass(frozen=True)
class Device:
    """A GPU, or the host. `backend` is "cuda", "amdgpu" or "host"."""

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

    def collect(handle: int, _user_data: int | None) -> bool:
        handles.append(handle)
        return True

    _call("olInit")
    try:
        _call("olIterateDevices", _DeviceVisitor(collect), None)
        return [_describe(handle) for handle in handles]
    finally:
        _call("olShutDown")


def _describe(device: int) -> Device:
    """Reads the properties of the device with this handle."""

    def text(name: int) -> str:
        value = _info("olGetDeviceInfo", device, name)
        return decode(value.removesuffix(b"\0"))

    def number(name: int) -> int:
        return _integer(_info("olGetDeviceInfo", device, name))

    platform = number(_OL_DEVICE_INFO_PLATFORM)
    backend = _integer(_info("olGetPlatformInfo", platform, _OL_PLATFORM_INFO_BACKEND))
    return Device(
        backend=_BACKENDS[backend],
        name=text(_OL_DEVICE_INFO_NAME),
        product_name=text(_OL_DEVICE_INFO_PRODUCT_NAME),
        uid=text(_OL_DEVICE_INFO_UID),
        vendor=text(_OL_DEVICE_INFO_VENDOR),
        driver_version=text(_OL_DEVICE_INFO_DRIVER_VERSION),
        compute_units=number(_OL_DEVICE_INFO_NUM_COMPUTE_UNITS),
        global_memory_bytes=number(_OL_DEVICE_INFO_GLOBAL_MEM_SIZE),
    )


def _integer(value: bytes) -> int:
    """A property that is a number, an enumerator or a handle."""
    return int.from_bytes(value, sys.byteorder)


def _info(query: str, handle: int, name: int) -> bytes:
    """A property's bytes. Each query has a twin, with `Size` after its name, that says how many there are."""
    size = c_size_t()
    _call(query + "Size", c_void_p(handle), name, byref(size))
    value = ctypes.create_string_buffer(size.value)
    _call(query, c_void_p(handle), name, size, value)
    return value.raw


def _call(name: str, *arguments: object) -> None:
    """Makes an `ol` call, and raises its error. Success is a null pointer."""
    function = getattr(library, name)
    function.restype = ctypes.POINTER(_CError)
    error = function(*arguments)
    if error:
        raise Error(decode(error.contents.details))

"""The machine's devices, over the `ol` API."""

from __future__ import annotations

import ctypes
import os
import sys
from ctypes import byref, c_size_t
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import SupportsIndex

from . import _abi, _dlpack, _driver_streams
from ._binary import Source
from ._buffers import address_of, view_of
from ._handles import Handle, Slot
from ._launch import count
from ._library import Error, check_result, check_status, create, decode, file_error, library, runtime
from ._memory import Memory
from ._program import Program
from ._queue import Queue
from ._stream import Stream

_BACKENDS = {
    _abi.OL_PLATFORM_BACKEND_CUDA: "cuda",
    _abi.OL_PLATFORM_BACKEND_AMDGPU: "amdgpu",
    _abi.OL_PLATFORM_BACKEND_HOST: "host",
}


@dataclass(frozen=True)
class Device:
    """A GPU, or the host.

    Attributes:
        backend: "cuda", "amdgpu" or "host".
        target: What its code is built for, such as "gfx90a:sramecc+:xnack-" or "sm_86", or else "host".
    """

    backend: str
    name: str
    product_name: str
    uid: str
    vendor: str
    driver_version: str
    compute_units: int
    global_memory_bytes: int
    target: str = ""
    # Its place in `devices()`. Two GPUs may be alike in all else, even in their UIDs.
    _index: int = field(default=0, repr=False)

    def load(self, source: Source) -> Program:
        """Loads code, given its path or any buffer. From a library or a bundle, it takes this device's entries."""
        if not isinstance(source, (str, os.PathLike)):
            return self._load(view_of(source, "the code"))
        try:
            return self._load(memoryview(Path(source).read_bytes()))
        except OSError as cause:
            raise file_error(source, cause) from None
        except Error as error:
            raise type(error)(f"{os.fspath(source)}: {error}") from None

    def allocate(self, nbytes: SupportsIndex) -> Memory:
        """New memory on this device, with unspecified content."""
        size = count(nbytes, "nbytes", sys.maxsize)
        # The runtime has no empty allocation, but NumPy has empty arrays.
        address = create(runtime.olMemAlloc, self._handle(), _abi.OL_ALLOC_TYPE_DEVICE, max(size, 1))
        slot = Slot("memory", Handle(address, runtime.olMemFree))
        return Memory(self, slot, address, size, is_owner=True)

    def queue(self, stream: object = None) -> Queue:
        """A new queue on this device. Given another library's `stream` of this GPU, it puts its work there."""
        if stream is None:
            queue = create(runtime.olCreateQueue, self._handle())
        else:
            queue = create(
                library.offloadkit_private_queue_on_stream, self._handle(), _driver_streams.handle_of(stream)
            )
        return Queue(self, list(_start()), Stream(queue, stream))

    def _dlpack_name(self) -> tuple[int, int]:
        return _dlpack.DEVICE_TYPES[self.backend], create(library.offloadkit_private_driver_number, self._handle())

    def _load(self, image: memoryview) -> Program:
        if image.nbytes == 0:
            raise Error("the code is empty")
        program = create(runtime.olCreateProgram, self._handle(), address_of(image), image.nbytes)
        return Program(self, Handle(program, runtime.olDestroyProgram))

    def _handle(self) -> int:
        handle = _start().get(self)
        if handle is None:
            raise Error(f"this process has no device {self.name!r}; take one from offloadkit.devices()")
        return handle


def devices() -> list[Device]:
    """Every GPU whose driver works, and then the host."""
    check_result(runtime.olInit(None))
    try:
        return list(_handles())
    finally:
        check_result(runtime.olShutDown())


@cache
def _start() -> dict[Device, int]:
    """Starts the runtime for the rest of the process, since objects may be in use until its very end."""
    check_result(runtime.olInit(None))
    return _handles()


def _handles() -> dict[Device, int]:
    """Each device with its handle, which lasts until the runtime is shut down."""
    handles: list[int] = []

    def collect(handle: int, _user_data: int | None) -> bool:
        handles.append(handle)
        return True

    check_result(runtime.olIterateDevices(_abi.ol_device_iterate_cb_t(collect), None))
    return {_one_object_for(_describe(handle, index)): handle for index, handle in enumerate(handles)}


@cache
def _one_object_for(device: Device) -> Device:
    """A launch compares devices, which is quick only by identity."""
    return device


def _describe(device: int, index: int) -> Device:
    """Reads the properties of the device with this handle."""

    def text(name: int) -> str:
        value = _info("olGetDeviceInfo", device, name)
        return decode(value.removesuffix(b"\0"))

    def number(name: int) -> int:
        return _integer(_info("olGetDeviceInfo", device, name))

    platform = number(_abi.OL_DEVICE_INFO_PLATFORM)
    backend = _integer(_info("olGetPlatformInfo", platform, _abi.OL_PLATFORM_INFO_BACKEND))
    return Device(
        backend=_BACKENDS[backend],
        name=text(_abi.OL_DEVICE_INFO_NAME),
        product_name=text(_abi.OL_DEVICE_INFO_PRODUCT_NAME),
        uid=text(_abi.OL_DEVICE_INFO_UID),
        vendor=text(_abi.OL_DEVICE_INFO_VENDOR),
        driver_version=text(_abi.OL_DEVICE_INFO_DRIVER_VERSION),
        compute_units=number(_abi.OL_DEVICE_INFO_NUM_COMPUTE_UNITS),
        global_memory_bytes=number(_abi.OL_DEVICE_INFO_GLOBAL_MEM_SIZE),
        target=_target(device),
        _index=index,
    )


def _target(device: int) -> str:
    size = c_size_t()
    check_status(library.olk_device_target(device, None, byref(size)))
    text = ctypes.create_string_buffer(size.value)
    check_status(library.olk_device_target(device, text, byref(size)))
    return decode(text.value)


def _integer(value: bytes) -> int:
    """A property that is a number, an enumerator or a handle."""
    return int.from_bytes(value, sys.byteorder)


def _info(query: str, handle: int, name: int) -> bytes:
    """A property's bytes. Each query has a twin, with `Size` after its name, that says how many there are."""
    size = c_size_t()
    check_result(getattr(runtime, query + "Size")(handle, name, byref(size)))
    value = ctypes.create_string_buffer(size.value)
    check_result(getattr(runtime, query)(handle, name, size, value))
    return value.raw

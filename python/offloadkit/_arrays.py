"""Takes other libraries' arrays, by the buffer protocol, DLPack or `__cuda_array_interface__`."""

from __future__ import annotations

import math
import re
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _dlpack, _driver_streams
from ._buffers import address_of, view_of
from ._dlpack import Layout
from ._library import create, library
from ._memory import Memory
from ._stream import Stream

if TYPE_CHECKING:
    from ._devices import Device

# Anything that speaks one of those protocols, or a `Memory`.
Array = Any

# An item's type in the array interface, such as "<f4": its kind and its size.
_TYPESTR = re.compile(r"[<>|=](\w)(\d+)")
_OBJECT_KIND = "O"


class Borrowed(NamedTuple):
    """An array's bytes, which are valid while `keeper` lives."""

    device: Device
    address: int
    nbytes: int
    is_read_only: bool
    keeper: object
    # A stream of its library's whose later work must wait for ours.
    follower: int | None = None


class Borrower:
    """Makes arrays ready for the work of one queue."""

    def __init__(self, device: Device, all_devices: list[Device]) -> None:
        self._device = device
        self._all_devices = all_devices
        self._host = all_devices[-1]

    def borrow(self, array: Array, stream: Stream, role: str) -> Borrowed:
        """Has `stream` wait for the work that the array's library has queued. Errors call the array `role`."""
        if isinstance(array, Memory):
            return Borrowed(array.device, array.address, array.nbytes, False, array._slot.get())
        if hasattr(array, "__dlpack__"):
            device = self._device_named(array.__dlpack_device__(), role)
            if device is not self._host or not _is_buffer(array):
                return self._by_dlpack(array, device, stream, role)
        elif (interface := getattr(array, "__cuda_array_interface__", None)) is not None:
            return self._by_interface(array, interface, stream, role)
        view = view_of(array, role)
        return Borrowed(self._host, address_of(view), view.nbytes, view.readonly, view)

    def _device_named(self, name: tuple[int, int], role: str) -> Device:
        kind, number = name
        backend = _dlpack.BACKENDS.get(kind)
        if backend == "host":
            return self._host
        for device in self._all_devices:
            if device.backend == backend and device._dlpack_name()[1] == number:
                return device
        raise ValueError(f"{role} is on a device that OffloadKit does not have: DLPack's type {kind}, number {number}")

    def _by_dlpack(self, array: Array, device: Device, stream: Stream, role: str) -> Borrowed:
        # The array's library makes the stream that we name wait for its own work.
        if device is self._host:
            capsule = _capsule_of(array, None)
        elif device == self._device:
            own = create(library.offloadkit_private_stream_of, stream.queue, False)
            capsule = _capsule_of(array, _driver_streams.for_dlpack(device, own))
        else:
            capsule = _capsule_of(array, _driver_streams.for_dlpack(device, _driver_streams.DEFAULT))
            stream.wait_for(device._handle(), _driver_streams.DEFAULT)
        return _checked(device, _dlpack.read(capsule), capsule, role)

    def _by_interface(self, array: Array, interface: dict[str, Any], stream: Stream, role: str) -> Borrowed:
        item = _TYPESTR.match(interface["typestr"])
        if item is None or item[1] == _OBJECT_KIND or interface.get("mask") is not None:
            raise TypeError(f"{role} has a mask, or items that are not plain data")
        address, is_read_only = interface["data"]
        layout = Layout(address or 0, int(item[2]), interface["shape"], interface.get("strides"), is_read_only)
        device = self._owner_of(address, role) if address else self._device
        borrowed = _checked(device, layout, array, role)
        if interface.get("stream") is None or not address:
            return borrowed
        theirs = _driver_streams.for_driver(interface["stream"])
        stream.wait_for(device._handle(), theirs)
        return borrowed._replace(follower=theirs)

    def _owner_of(self, address: int, role: str) -> Device:
        """That interface names no device, so the drivers are asked. Asking a GPU starts to use it."""
        asked = {"host"}
        for sibling in [self._device, *self._all_devices]:
            if sibling.backend not in asked:
                asked.add(sibling.backend)
                owner = create(library.offloadkit_private_owner_of, sibling._handle(), address)
                if owner:
                    return next(device for device in self._all_devices if device._handle() == owner)
        raise ValueError(f"{role} is not in the memory of any GPU that OffloadKit has")


def _is_buffer(array: Array) -> bool:
    """A buffer can also be read-only or of any type, in every release of NumPy."""
    try:
        memoryview(array).release()
    except (TypeError, ValueError, BufferError):
        return False
    return True


def _capsule_of(array: Array, stream: int | None) -> object:
    try:
        return array.__dlpack__(stream=stream, max_version=_dlpack.VERSION)
    except TypeError:
        # That is how a library from before DLPack 1 says so.
        return array.__dlpack__(stream=stream)


def _checked(device: Device, layout: Layout, keeper: object, role: str) -> Borrowed:
    nbytes = math.prod(layout.shape) * layout.item_size
    if layout.strides is not None and nbytes > 0:
        axes = zip(layout.shape, layout.strides, _dlpack.steps_of(layout.shape, layout.item_size))
        if any(stride != step for length, stride, step in axes if length > 1):
            raise ValueError(f"{role} is not contiguous in C's order")
    return Borrowed(device, layout.address, nbytes, layout.is_read_only, keeper)

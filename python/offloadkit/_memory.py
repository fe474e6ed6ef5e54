"""Memory on a device."""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex

from . import _dlpack, _driver_streams
from ._handles import Handle, Slot
from ._items import BYTE, item_type
from ._library import library
from ._stream import all_streams

if TYPE_CHECKING:
    from ._devices import Device


class Memory:
    """Bytes on a device, from `Device.allocate` or `Program.variable`. `memory[start:stop]` is a part of them.

    Other libraries take it as an array, through DLPack or `__cuda_array_interface__`.

    Attributes:
        device: Where it lies.
        nbytes: Its size.
        shape: The shape of that array, which `view` sets.
    """

    def __init__(self, device: Device, slot: Slot[Handle], address: int, nbytes: int, *, is_owner: bool) -> None:
        self.device = device
        self.nbytes = nbytes
        self._slot = slot
        self._address = address
        self._is_owner = is_owner
        self.shape: tuple[int, ...] = (nbytes,)
        self._item = BYTE
        # What a kernel gets.
        self._pointer = struct.pack("P", address)

    @property
    def address(self) -> int:
        """Where its first byte is on the device, as for a pointer inside a struct."""
        self._slot.get()
        return self._address

    def __getitem__(self, part: slice) -> Memory:
        """The bytes from `start` to `stop`, which are not copied."""
        if not isinstance(part, slice) or part.step not in (None, 1):
            raise TypeError("memory takes only a slice of bytes with no step, as in memory[16:32]")
        offsets = range(self.nbytes)[part]
        return Memory(self.device, self._slot, self.address + offsets.start, len(offsets), is_owner=False)

    def view(self, dtype: object, shape: SupportsIndex | Sequence[SupportsIndex] | None = None) -> Memory:
        """The same bytes as an array of this type, such as "float32", and this shape or else one axis."""
        item = item_type(dtype)
        if shape is None:
            shape = self.nbytes // item.size
        lengths = tuple(map(operator.index, shape if isinstance(shape, Iterable) else [shape]))
        if any(length < 0 for length in lengths) or math.prod(lengths) * item.size != self.nbytes:
            raise ValueError(f"an array of {item.name} with the shape {lengths} does not have {self.nbytes} bytes")
        if self.address % item.size != 0:
            raise ValueError(f"the memory is not aligned for {item.name}")
        viewed = self[:]
        viewed.shape = lengths
        viewed._item = item
        return viewed

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.device._dlpack_name()

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """A capsule that keeps the memory alive, even if it is closed. `stream` waits for the work queued on it."""
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("memory is shared only in place; use Queue.copy")
        handle = self._slot.get()
        if stream != _driver_streams.UNORDERED:
            self._put_queues_before(_driver_streams.for_driver(stream), handle)
        is_read_only = library.offloadkit_private_is_read_only(self._address)
        layout = _dlpack.Layout(self._address, self._item.size, self.shape, None, is_read_only)
        is_versioned = max_version is not None and max_version[0] >= _dlpack.VERSION[0]
        return _dlpack.new_capsule(layout, self._item, self.__dlpack_device__(), handle, is_versioned)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        """The default stream waits for the work that is queued on it, since not every library heeds another."""
        if self.device.backend == "host":
            raise AttributeError("the host's memory has no __cuda_array_interface__")
        # That interface's consumers keep this object, and know nothing of closing.
        self._exported = self._slot.get()
        is_busy = self._put_queues_before(_driver_streams.DEFAULT, self._exported)
        return {
            "version": 3,
            "data": (self._address if self.nbytes > 0 else 0, False),
            "typestr": self._item.typestr,
            "shape": self.shape,
            "strides": None,
            "stream": _driver_streams.LEGACY if is_busy else None,
        }

    def _put_queues_before(self, consumer: int, handle: Handle) -> bool:
        """Says whether any queue had work on the memory. The host has no streams, so there it waits."""
        users = [stream for stream in all_streams() if stream.is_using(handle)]
        for stream in users:
            if self.device.backend == "host":
                stream.wait_until_free(handle)
            else:
                stream.hold_back(self.device._handle(), consumer)
        return bool(users)

    def close(self) -> None:
        """Waits for the queues that use it, and frees it. For a slice, a view or a variable, it does nothing.

        Another library's array of it stays valid, and it is then freed with that.
        """
        allocation = self._slot.take() if self._is_owner else None
        if allocation is not None:
            for stream in all_streams():
                stream.wait_until_free(allocation)

    def __enter__(self) -> Memory:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Memory of {self.nbytes} bytes on {self.device.target}>"

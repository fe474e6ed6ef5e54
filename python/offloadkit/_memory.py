"""Memory on a device."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._handles import Handle, Slot
from ._stream import all_streams

if TYPE_CHECKING:
    from ._devices import Device


class Memory:
    """Bytes on a device, from `Device.allocate` or `Program.variable`. `memory[start:stop]` is a part of them.

    Attributes:
        device: Where it lies.
        nbytes: Its size.
    """

    def __init__(self, device: Device, slot: Slot[Handle], address: int, nbytes: int, *, is_owner: bool) -> None:
        self.device = device
        self.nbytes = nbytes
        self._slot = slot
        self._address = address
        self._is_owner = is_owner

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

    def close(self) -> None:
        """Waits for the queues that use it, and frees it. For a slice or a variable, it does nothing."""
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

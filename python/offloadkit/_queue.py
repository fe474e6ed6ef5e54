"""Queues of copies, fills and launches, and their events."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Iterable
from ctypes import byref, c_void_p
from typing import TYPE_CHECKING, Any, SupportsIndex

from . import _abi, _launch
from ._arrays import Array, Borrowed, Borrower
from ._buffers import Buffer, view_of
from ._handles import Slot
from ._launch import POINTER_WIDTH, Dimensions, scalar_widths
from ._library import Error, check_result, create, library, runtime
from ._memory import Memory
from ._program import Kernel
from ._stream import Mark, Stream

if TYPE_CHECKING:
    from ._devices import Device

_STREAM_PROTOCOL_VERSION = 0
_launch_packed = library.offloadkit_private_launch


class Event:
    """The point in a queue at which `Queue.record` was called. It needs no closing, and outlasts its queue."""

    def __init__(self, stream: Stream, mark: Mark) -> None:
        self._stream = weakref.ref(stream)
        self._mark = mark

    def is_complete(self) -> bool:
        """Whether the work before it has finished. It does not wait."""
        is_reached = self._mark.is_reached()
        if is_reached:
            self._release_buffers()
        return is_reached

    def synchronize(self) -> None:
        """Waits for the work before it."""
        check_result(runtime.olSyncEvent(self._mark.event.value))
        self._release_buffers()

    def milliseconds_since(self, start: Event) -> float:
        """The time from another event of the same device to this one. It waits for both."""
        elapsed = ctypes.c_float()
        check_result(runtime.olGetEventElapsedTime(start._mark.event.value, self._mark.event.value, byref(elapsed)))
        self._release_buffers()
        return elapsed.value

    def _release_buffers(self) -> None:
        stream = self._stream()
        if stream is not None:
            stream.release(self._mark.number)


class Queue:
    """Runs work on a device in order, while Python goes on. It comes from `Device.queue`.

    It keeps every array, memory and program alive until the work that uses them has finished.

    Attributes:
        device: Where its kernels run.
    """

    def __init__(self, device: Device, all_devices: list[Device], stream: Stream) -> None:
        self.device = device
        self._borrower = Borrower(device, all_devices)
        self._slot = Slot("queue", stream)

    @property
    def stream(self) -> int:
        """The driver's stream, for another library to use as its own until the queue is closed."""
        if self.device.backend == "host":
            raise Error("only a GPU's queue has a stream")
        return create(library.offloadkit_private_stream_of, self._slot.get().queue, True)

    def __cuda_stream__(self) -> tuple[int, int]:
        return _STREAM_PROTOCOL_VERSION, self.stream

    def copy(self, destination: Array, source: Array) -> None:
        """Copies all of `source` over all of `destination`, which must have the same size in bytes.

        Each is a `Memory` or a contiguous array. Leave an array of the host's alone until the copy has finished.
        """
        stream = self._slot.get()
        to = self._borrower.borrow(destination, stream, "the destination")
        if to.is_read_only:
            raise ValueError("the destination is read-only")
        origin = self._borrower.borrow(source, stream, "the source")
        if to.nbytes != origin.nbytes:
            raise ValueError(f"the destination has {to.nbytes} bytes, but the source has {origin.nbytes}")
        if to.nbytes > 0:
            ends = (to.address, to.device._handle(), origin.address, origin.device._handle())
            stream.submit((to.keeper, origin.keeper), runtime.olMemcpy, stream.queue, *ends, to.nbytes)
            _hold_back_followers(stream, [to, origin])

    def fill(self, memory: Memory, value: Buffer) -> None:
        """Repeats a NumPy or ctypes scalar, or the bytes of any other buffer, over all of `memory`."""
        stream = self._slot.get()
        if not isinstance(memory, Memory):
            raise TypeError(f"only a Memory can be filled, not a {type(memory).__name__}")
        needs = (memory._slot.get(),)
        pattern = view_of(value, "the value").tobytes()
        if not pattern or memory.nbytes % len(pattern) != 0:
            raise ValueError(f"a value of {len(pattern)} bytes does not fill {memory.nbytes} bytes evenly")
        if memory.nbytes > 0:
            stream.submit(needs, runtime.olMemFill, stream.queue, memory.address, len(pattern), pattern, memory.nbytes)

    def launch(
        self,
        kernel: Kernel,
        *,
        groups: Dimensions,
        group_size: Dimensions,
        args: Iterable[Array] = (),
        shared_memory: SupportsIndex = 0,
    ) -> None:
        """Runs `groups` work-groups of `group_size` work items, each with `shared_memory` bytes of dynamic memory.

        An argument is a `Memory` or an array, which is passed as its address, or a NumPy or ctypes scalar or struct.
        """
        stream = self._slot.get()
        if type(kernel) is not Kernel:
            raise TypeError(f"the kernel must come from Program.kernel, and is a {type(kernel).__name__}")
        needs: list[object] = [kernel._program.get()]
        widths: list[bytes] = []
        values: list[Any] = []
        arrays: list[Borrowed] = []
        for argument in args:
            kind = type(argument)
            if kind is Memory and argument.device is self.device:
                needs.append(argument._slot.get())
                widths.append(POINTER_WIDTH)
                values.append(argument._pointer)
            elif kind in scalar_widths:
                widths.append(scalar_widths[kind])
                values.append(argument)
            else:
                value = self._value(argument, stream, f"args[{len(values)}]", arrays)
                widths.append(_launch.width_of(len(value)))
                values.append(value)
        if arrays:
            needs += [array.keeper for array in arrays]

        header = _launch.header(stream.queue, kernel._symbol, groups, group_size, shared_memory, len(values))
        stream.submit(needs, _launch_packed, b"".join([header, *widths, *values]))
        if arrays:
            _hold_back_followers(stream, arrays)

    def record(self) -> Event:
        """An event that is complete once the work queued so far has finished, and that notes when that was."""
        stream = self._slot.get()
        return Event(stream, stream.mark(_abi.OL_EVENT_FLAGS_ENABLE_PROFILING))

    def wait(self, event: Event) -> None:
        """Holds back this queue's later work until an event of any queue is complete. It returns at once."""
        events = (c_void_p * 1)(event._mark.event.value)
        stream = self._slot.get()
        stream.submit((), runtime.olWaitEvents, stream.queue, events, len(events))

    def synchronize(self) -> None:
        """Waits for the work queued so far, and raises the error of any that failed."""
        self._slot.get().synchronize()

    def close(self) -> None:
        """Does what `synchronize` does, and ends the queue."""
        stream = self._slot.take()
        if stream is not None:
            stream.synchronize()

    def __enter__(self) -> Queue:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def _value(self, argument: Array, stream: Stream, role: str, arrays: list[Borrowed]) -> bytes:
        """The bytes that the kernel gets for one parameter. An array is added to `arrays`."""
        if _is_scalar(argument):
            view = view_of(argument, role)
            _launch.remember_scalar(argument, view)
            return view.tobytes()
        array = self._borrower.borrow(argument, stream, role)
        if array.device != self.device:
            where = "the host" if array.device.backend == "host" else "another device"
            raise ValueError(
                f"{role} is memory of {where}, not of the queue's {self.device.target}; copy it there first"
            )
        arrays.append(array)
        return _launch.pointer_to(array.address)


def _is_scalar(argument: Array) -> bool:
    try:
        return memoryview(argument).ndim == 0
    except (TypeError, ValueError, BufferError):
        return False


def _hold_back_followers(stream: Stream, arrays: list[Borrowed]) -> None:
    for array in arrays:
        if array.follower is not None:
            stream.hold_back(array.device._handle(), array.follower)

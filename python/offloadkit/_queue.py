"""Queues of copies, fills and launches, and their events."""

from __future__ import annotations

import ctypes
import operator
import weakref
from collections.abc import Iterable, Sequence
from ctypes import byref, c_size_t, c_void_p
from typing import TYPE_CHECKING, NamedTuple, SupportsIndex, Union

from . import _abi
from ._buffers import Buffer, address_of, view_of
from ._handles import Slot
from ._library import check_result, runtime
from ._memory import Memory
from ._program import Kernel
from ._stream import Mark, Stream

if TYPE_CHECKING:
    from ._devices import Device

# A count along x, or up to three along x, y and z.
Dimensions = Union[SupportsIndex, Sequence[SupportsIndex]]

_AXES = 3
_UINT32_MAX = 2**32 - 1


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


class _Range(NamedTuple):
    """One end of a copy: its device's handle, its bytes, and the object that keeps them valid."""

    device: int
    address: int
    nbytes: int
    keeper: object


class Queue:
    """Runs work on a device in order, while Python goes on. It comes from `Device.queue`.

    It keeps every buffer, memory and program alive until the work that uses them has finished.

    Attributes:
        device: Where its kernels run.
    """

    def __init__(self, device: Device, host: Device) -> None:
        self.device = device
        self._host = host
        self._slot = Slot("queue", Stream(device._handle()))

    def copy(self, destination: Memory | Buffer, source: Memory | Buffer) -> None:
        """Copies all of `source` over all of `destination`, which must have the same size in bytes.

        Each is a `Memory` or a contiguous buffer. Leave a buffer alone until the copy has finished.
        """
        stream = self._slot.get()
        to = self._range(destination, "the destination")
        if isinstance(to.keeper, memoryview) and to.keeper.readonly:
            raise ValueError("the destination is read-only")
        origin = self._range(source, "the source")
        if to.nbytes != origin.nbytes:
            raise ValueError(f"the destination has {to.nbytes} bytes, but the source has {origin.nbytes}")
        if to.nbytes > 0:
            ends = (to.address, to.device, origin.address, origin.device)
            stream.submit(runtime.olMemcpy, *ends, to.nbytes, needs=(to.keeper, origin.keeper))

    def fill(self, memory: Memory, value: Buffer) -> None:
        """Repeats a NumPy or ctypes scalar, or the bytes of any other buffer, over all of `memory`."""
        stream = self._slot.get()
        if not isinstance(memory, Memory):
            raise TypeError(f"only a Memory can be filled, not a {type(memory).__name__}")
        to = self._range(memory, "the memory")
        pattern = view_of(value, "the value").tobytes()
        if not pattern or to.nbytes % len(pattern) != 0:
            raise ValueError(f"a value of {len(pattern)} bytes does not fill {to.nbytes} bytes evenly")
        if to.nbytes > 0:
            stream.submit(runtime.olMemFill, to.address, len(pattern), pattern, to.nbytes, needs=(to.keeper,))

    def launch(
        self,
        kernel: Kernel,
        *,
        groups: Dimensions,
        group_size: Dimensions,
        args: Iterable[Memory | Buffer] = (),
        shared_memory: SupportsIndex = 0,
    ) -> None:
        """Runs `groups` work-groups of `group_size` work items, each with `shared_memory` bytes of dynamic memory.

        An argument is a `Memory`, which is passed as its address, or a NumPy or ctypes scalar or struct.
        """
        stream = self._slot.get()
        if not isinstance(kernel, Kernel):
            raise TypeError(f"the kernel must come from Program.kernel, and is a {type(kernel).__name__}")
        sizes = _abi.ol_kernel_launch_size_args_t(
            Dimensions=_AXES,
            NumGroups=_dimensions(groups, "groups"),
            GroupSize=_dimensions(group_size, "group_size"),
            DynSharedMemory=count(shared_memory, "shared_memory", _UINT32_MAX),
        )
        arguments = list(args)
        needs = [kernel._program.get()]
        needs += [argument._slot.get() for argument in arguments if isinstance(argument, Memory)]

        # The runtime has copied the values by the time that it returns.
        values = [self._value(argument, f"args[{index}]") for index, argument in enumerate(arguments)]
        addresses = (c_void_p * len(values))(*(address_of(value) for value in values))
        widths = (c_size_t * len(values))(*(value.nbytes for value in values))
        what = (self.device._handle(), kernel._symbol, sizes)
        no_properties = None
        stream.submit(runtime.olLaunchKernel, *what, no_properties, len(values), addresses, widths, needs=needs)

    def record(self) -> Event:
        """An event that is complete once the work queued so far has finished, and that notes when that was."""
        stream = self._slot.get()
        return Event(stream, stream.mark(_abi.OL_EVENT_FLAGS_ENABLE_PROFILING))

    def wait(self, event: Event) -> None:
        """Holds back this queue's later work until an event of any queue is complete. It returns at once."""
        events = (c_void_p * 1)(event._mark.event.value)
        self._slot.get().submit(runtime.olWaitEvents, events, len(events), needs=())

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

    def _range(self, end: Memory | Buffer, role: str) -> _Range:
        if isinstance(end, Memory):
            return _Range(end.device._handle(), end.address, end.nbytes, end._slot.get())
        view = view_of(end, role)
        return _Range(self._host._handle(), address_of(view), view.nbytes, view)

    def _value(self, argument: Memory | Buffer, role: str) -> memoryview:
        """The bytes that the kernel gets for one parameter."""
        if isinstance(argument, Memory):
            if argument.device != self.device:
                raise ValueError(f"{role} is memory of another device than the queue's")
            return memoryview(c_void_p(argument.address))
        view = view_of(argument, role)
        if view.ndim > 0:
            raise TypeError(f"{role} is an array, not a scalar; copy it to memory from Device.allocate, and pass that")
        return view


def count(value: SupportsIndex, name: str, most: int) -> int:
    """Refuses a number that ctypes would silently wrap around."""
    number = operator.index(value)
    if not 0 <= number <= most:
        raise ValueError(f"{name} must be from 0 to {most}, and is {number}")
    return number


def _dimensions(given: Dimensions, name: str) -> _abi.ol_dimensions_t:
    """Axes that are left out count 1."""
    axes = list(given) if isinstance(given, Iterable) else [given]
    if not 1 <= len(axes) <= _AXES:
        raise ValueError(f"{name} must have from 1 to {_AXES} numbers, and has {len(axes)}")
    axes += [1] * (_AXES - len(axes))
    return _abi.ol_dimensions_t(*(count(axis, name, _UINT32_MAX) for axis in axes))

"""A queue of the runtime's, and the Python objects that its unfinished work needs."""

from __future__ import annotations

import ctypes
import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from . import _abi
from ._handles import Finalized, Handle
from ._library import check_result, create, library, runtime

# A queue that is never waited for gets an event this often, by which it learns what it can let go of.
_OPERATIONS_BETWEEN_MARKS = 128

# Queued work, counted from 1, and the views and handles that must outlive it.
_Operation = tuple[int, Sequence[object]]


class Mark(NamedTuple):
    """An event that is complete once the operations up to `number` have finished."""

    number: int
    event: Handle

    def is_reached(self) -> bool:
        """Asks without waiting."""
        answer = ctypes.c_bool()
        size = ctypes.sizeof(answer)
        name = _abi.OL_EVENT_INFO_IS_COMPLETE
        check_result(runtime.olGetEventInfo(self.event.value, name, size, ctypes.byref(answer)))
        return answer.value


class Stream(Finalized):
    """Keeps what each operation needs until that is known to have finished."""

    def __init__(self, queue: int, lender: object = None) -> None:
        """`lender` owns the driver's stream, if the queue does not."""
        self.queue = queue
        # Keeps the numbers in the queue's own order. A finalizer may come back here on the same thread.
        self._lock = threading.RLock()
        self._submitted = 0
        self._next_mark = _OPERATIONS_BETWEEN_MARKS
        self._unfinished: deque[_Operation] = deque()
        self._marks: deque[Mark] = deque()
        self.destroy_when_unused(_destroy, queue, self._unfinished, lender)
        with _process.lock:
            _process.streams.add(self)

    def submit(self, needs: Sequence[object], function: Callable[..., Any], *arguments: object) -> None:
        """Makes a call that gives the queue work."""
        with self._lock:
            # Before the call, since a KeyboardInterrupt may follow it at once.
            self._submitted = number = self._submitted + 1
            self._unfinished.append((number, needs))
            failure = function(*arguments)
            # And after it, since a signal handler may have waited for the queue in between, and so released the first.
            self._submitted = number = self._submitted + 1
            self._unfinished.append((number, needs))
            if number >= self._next_mark:
                self._release_finished()
        if failure:
            check_result(failure)
        if _process.is_exiting:
            self.synchronize()

    def _release_finished(self) -> None:
        self._next_mark = self._submitted + _OPERATIONS_BETWEEN_MARKS
        self._marks.append(self.mark())
        while self._marks and self._marks[0].is_reached():
            self.release(self._marks[0].number)

    def mark(self, flags: int = _abi.OL_EVENT_FLAGS_NONE) -> Mark:
        """Marks the work submitted so far."""
        with self._lock:
            event = create(runtime.olCreateEvent, self.queue, flags)
            return Mark(self._submitted, Handle(event, runtime.olDestroyEvent))

    def release(self, finished: int) -> None:
        """Lets go of what the operations up to this number needed."""
        with self._lock:
            while self._marks and self._marks[0].number <= finished:
                self._marks.popleft()
            while self._unfinished and self._unfinished[0][0] <= finished:
                self._unfinished.popleft()

    def synchronize(self) -> None:
        """Waits for the work submitted so far, and raises the error of any that failed."""
        check_result(self.finish())

    def finish(self) -> Any:
        """Waits for the work submitted so far, and gives the runtime's result."""
        with self._lock:
            submitted = self._submitted
        result = runtime.olSyncQueue(self.queue)
        self.release(submitted)
        return result

    def is_using(self, handle: Handle) -> bool:
        """Whether work that may be unfinished needs `handle`."""
        with self._lock:
            return any(need is handle for _, needs in tuple(self._unfinished) for need in needs)

    def wait_until_free(self, handle: Handle) -> None:
        """Waits if unfinished work needs `handle`. That work's failure is left for `synchronize` to report."""
        if self.is_using(handle):
            mark = self.mark()
            if not runtime.olSyncEvent(mark.event.value):
                self.release(mark.number)

    def wait_for(self, device: int, stream: int) -> None:
        """Holds back later work until a driver's stream has done what it has now."""
        check_result(library.offloadkit_private_put_in_order(self.queue, device, stream, True))

    def hold_back(self, device: int, stream: int) -> None:
        """Holds back a driver's stream until the work so far has finished."""
        check_result(library.offloadkit_private_put_in_order(self.queue, device, stream, False))


def _destroy(queue: int, unfinished: deque[_Operation], _lender: object) -> None:
    """Ends a queue that nothing refers to. Its work must finish before what that needs can go."""
    runtime.olSyncQueue(queue)
    runtime.olDestroyQueue(queue)
    unfinished.clear()


class _Process:
    """All of this process's streams."""

    def __init__(self) -> None:
        self.is_exiting = False
        self.forget_streams()

    def forget_streams(self) -> None:
        """The child of a `fork` can use neither its parent's queues nor their locks."""
        self.lock = threading.RLock()
        self.streams: weakref.WeakSet[Stream] = weakref.WeakSet()

    def finish_all(self) -> None:
        """The interpreter is about to free every buffer. Later work, as of other exit handlers, is synchronous."""
        self.is_exiting = True
        for stream in all_streams():
            stream.finish()


_process = _Process()
# This runs at exit, just before finalizers stop running, so that no dropped queue goes unwaited for in between.
weakref.finalize(_process, _process.finish_all)
os.register_at_fork(after_in_child=_process.forget_streams)


def all_streams() -> list[Stream]:
    """The streams that exist now."""
    with _process.lock:
        return list(_process.streams)

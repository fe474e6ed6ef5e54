"""Who owns the runtime's objects.

Whatever needs an object refers to its `Handle`: the user's object, a call on another thread, and queued work. The
object is destroyed when the last of them lets go, so no order of closing can free what is still in use.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Generic, TypeVar

from ._library import Error


def when_unused(owner: object, action: Callable[..., object], *arguments: object) -> weakref.finalize[..., object]:
    """Calls `action` once nothing refers to `owner`. Not at exit, when other threads may still be using it."""
    finalizer = weakref.finalize(owner, action, *arguments)
    finalizer.atexit = False
    return finalizer


class Finalized:
    """Something of the runtime's that is destroyed once nothing refers to it."""

    def destroy_when_unused(self, action: Callable[..., object], *arguments: object) -> None:
        """Each subclass calls this once."""
        when_unused(self, action, *arguments)
        # The collector finalizes all of a cycle, and clears this, before it calls any `__del__` there.
        self.unless_finalized = weakref.ref(self)


Content = TypeVar("Content", bound=Finalized)


class Handle(Finalized):
    """The runtime's handle or address for an object, and the duty to destroy it."""

    def __init__(self, value: int, destroy: Callable[[int], object]) -> None:
        self.value = value
        self.destroy_when_unused(destroy, value)


class Slot(Generic[Content]):
    """A reference that `close` gives up. A program shares one with its kernels, and memory with its slices."""

    def __init__(self, noun: str, content: Content) -> None:
        self._noun = noun
        self._content: Content | None = content

    def get(self) -> Content:
        """The content, which stays valid for as long as the caller holds it."""
        content = self._content
        if content is None or content.unless_finalized() is None:
            raise Error(f"the {self._noun} is closed")
        return content

    def take(self) -> Content | None:
        """Empties the slot, and gives what was still in it."""
        content, self._content = self._content, None
        return content

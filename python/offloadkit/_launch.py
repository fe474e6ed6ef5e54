"""Packs a launch into one `bytes`, as `offloadkit_private_launch` reads it."""

from __future__ import annotations

import ctypes
import numbers
import operator
import struct
from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex, Union

# A count along x, or up to three along x, y and z.
Dimensions = Union[SupportsIndex, Sequence[SupportsIndex]]

_AXES = 3
# What follows so many axes.
_PADDING = {1: (1, 1), 2: (1,), 3: ()}
_UINT32_MAX = 2**32 - 1
_CTYPES_SCALARS = (ctypes._SimpleCData, ctypes.Structure, ctypes.Union)

# The queue, the kernel, the groups, their size, the shared memory, and the number of arguments.
HEADER = struct.Struct("=QQ3I3III")
width_of = struct.Struct("=I").pack
pointer_to = struct.Struct("P").pack
POINTER_WIDTH = width_of(struct.calcsize("P"))

# The packed width of each type of scalar that has been checked. A later value of that type needs no check.
scalar_widths: dict[type, bytes] = {}


def remember_scalar(scalar: Any, view: memoryview) -> None:
    """Notes its type, if every value of that has the same width."""
    is_numpy_number = type(scalar).__module__ == "numpy" and isinstance(scalar, numbers.Number)
    if is_numpy_number or isinstance(scalar, _CTYPES_SCALARS):
        scalar_widths[type(scalar)] = width_of(view.nbytes)


def count(value: SupportsIndex, name: str, most: int = _UINT32_MAX) -> int:
    """Refuses a number that C could not hold."""
    number = operator.index(value)
    if not 0 <= number <= most:
        raise ValueError(f"{name} must be from 0 to {most}, and is {number}")
    return number


def axes_of(given: Dimensions, name: str) -> list[int]:
    """Axes that are left out count 1."""
    axes = list(given) if isinstance(given, Iterable) else [given]
    if not 1 <= len(axes) <= _AXES:
        raise ValueError(f"{name} must have from 1 to {_AXES} numbers, and has {len(axes)}")
    return [count(axis, name) for axis in axes] + [1] * (_AXES - len(axes))


def header(
    queue: int, kernel: int, groups: Any, group_size: Any, shared_memory: SupportsIndex, argument_count: int
) -> bytes:
    """The usual forms are tried first, and what they refuse is then looked at closely."""
    try:
        if type(groups) is not tuple and type(group_size) is not tuple:
            return HEADER.pack(queue, kernel, groups, 1, 1, group_size, 1, 1, shared_memory, argument_count)
        padded = (*groups, *_PADDING[len(groups)], *group_size, *_PADDING[len(group_size)])
        return HEADER.pack(queue, kernel, *padded, shared_memory, argument_count)
    except (struct.error, TypeError, KeyError):
        pass
    sizes = [*axes_of(groups, "groups"), *axes_of(group_size, "group_size"), count(shared_memory, "shared_memory")]
    return HEADER.pack(queue, kernel, *sizes, argument_count)

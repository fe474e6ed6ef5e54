"""How the drivers, the protocols and other libraries each name a stream."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._devices import Device

# Both drivers take this for their default stream.
DEFAULT = 0
# The protocols call it this, except that DLPack keeps 0 for AMD's.
LEGACY = 1
PER_THREAD = 2
# In DLPack, a consumer that wants no ordering.
UNORDERED = -1


def for_driver(stream: int | None) -> int:
    """The driver's handle for a stream that a protocol has named."""
    return DEFAULT if stream is None or stream == LEGACY else stream


def for_dlpack(device: Device, handle: int) -> int:
    """DLPack's name for a driver's stream."""
    return LEGACY if handle == DEFAULT and device.backend == "cuda" else handle


def handle_of(stream: Any) -> int:
    """The driver's handle for another library's stream, or for a number."""
    if hasattr(stream, "__cuda_stream__"):
        _version, number = stream.__cuda_stream__()
    else:
        # As older releases of PyTorch and of CuPy call it.
        number = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    number = operator.index(number)
    if number < 0 or number == PER_THREAD:
        raise ValueError(f"{number} is not a stream that every thread can use")
    return for_driver(number)

"""Reads the GPU code in ROCm and CUDA libraries, and runs kernels on GPUs and on the host.

For example, to take one GPU's code out of a library:

    with offloadkit.open("librocblas.so") as binary:
        code_objects = [entry.read() for entry in binary.select_all("gfx1100")]

docs/python.md is the manual.
"""

from . import reports
from ._binary import Binary, Entry, open
from ._devices import Device, devices
from ._jobs import check, diff, doctor, inventory, kernels, prune
from ._library import Error, NotFoundError, include_path, library_path, version
from ._memory import Memory
from ._program import Kernel, Program
from ._queue import Event, Queue

__version__ = version()
__all__ = [
    "Binary",
    "Device",
    "Entry",
    "Error",
    "Event",
    "Kernel",
    "Memory",
    "NotFoundError",
    "Program",
    "Queue",
    "check",
    "devices",
    "diff",
    "doctor",
    "include_path",
    "inventory",
    "kernels",
    "library_path",
    "open",
    "prune",
    "reports",
]

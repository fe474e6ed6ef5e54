"""Reads the GPU code in ROCm libraries and offload bundles.

For example, to take one GPU's code out of a library:

    with offloadkit.open("librocblas.so") as binary:
        code_objects = [entry.read() for entry in binary.entries if entry.target == "gfx1100"]
"""

from ._binary import Binary, Entry, open
from ._devices import Device, devices
from ._library import Error, NotFoundError, library_path, version

__version__ = version()
__all__ = ["Binary", "Device", "Entry", "Error", "NotFoundError", "devices", "library_path", "open"]

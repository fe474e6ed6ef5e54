"""Loads the library, and turns its statuses into exceptions."""

import ctypes
from pathlib import Path

_NOT_FOUND = 2


class Error(Exception):
    """A failure, with the library's message."""


class NotFoundError(Error, LookupError):
    """No entry serves the target. The message lists the targets that are there."""


def library_path() -> str:
    """The shared library's path, for `ctypes.CDLL`."""
    return str(Path(__file__).with_name("liboffloadkit.so"))


library = ctypes.CDLL(library_path())
library.olk_last_error.restype = library.olk_version.restype = ctypes.c_char_p


def version() -> str:
    return str(library.olk_version().decode())


def check(status: int) -> None:
    if status != 0:
        raise (NotFoundError if status == _NOT_FOUND else Error)(library.olk_last_error().decode(errors="replace"))

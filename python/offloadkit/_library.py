"""Loads the library, and turns the statuses of its `olk_` calls into exceptions."""

import ctypes
from pathlib import Path

# Values of olk_status_t.
_OLK_SUCCESS = 0
_OLK_NOT_FOUND = 2


class Error(Exception):
    """A failure, with the library's message."""


class NotFoundError(Error, LookupError):
    """No entry serves the target. The message lists the targets that are there."""


def library_path() -> str:
    """The shared library's path, for `ctypes.CDLL`."""
    return str(Path(__file__).with_name("liboffloadkit.so"))


library = ctypes.CDLL(library_path())
library.olk_last_error.restype = ctypes.c_char_p
library.olk_version.restype = ctypes.c_char_p


def version() -> str:
    """The library's version, such as "0.1.0"."""
    text: bytes = library.olk_version()
    return text.decode()


def decode(text: bytes) -> str:
    """Text from the library. It may quote a file or a driver, so it need not be valid UTF-8."""
    return text.decode(errors="replace")


def check(status: int) -> None:
    """Raises the exception for the status of this thread's last `olk_` call, if that failed."""
    if status == _OLK_SUCCESS:
        return
    message = decode(library.olk_last_error())
    if status == _OLK_NOT_FOUND:
        raise NotFoundError(message)
    raise Error(message)

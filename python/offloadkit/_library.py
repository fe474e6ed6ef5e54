"""Finds and loads the library, and turns the failures of its calls into exceptions."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import _abi

PACKAGE = Path(__file__).resolve().parent
_CHECKOUT = PACKAGE.parent.parent

_LIBRARY = "liboffloadkit.so"
_LIBOFFLOAD_23 = "libLLVMOffload.so.23.1"


class Error(Exception):
    """A failure, with the library's message."""


class NotFoundError(Error, LookupError):
    """No entry serves the target, or a program has no such kernel or variable."""


class MissingFileError(Error, FileNotFoundError):
    """An input does not exist. Callers catch either base class."""

    def __str__(self) -> str:
        return f"{os.fsdecode(self.filename)}: {self.strerror}"


def _newest_build() -> Path:
    """The folder of cargo's newest build in the checkout that this package lies in."""
    target = _CHECKOUT / os.environ.get("CARGO_TARGET_DIR", "target")
    built = [path for path in (target / "release" / _LIBRARY, target / "debug" / _LIBRARY) if path.exists()]
    if not built:
        raise ImportError(f"{_LIBRARY} is neither in {PACKAGE} nor under {target}; in a checkout, run `cargo build`")
    return max(built, key=os.path.getmtime).parent


# Where the library and the command are when the package runs from a checkout. A wheel has its own.
BUILD = None if (PACKAGE / _LIBRARY).exists() else _newest_build()


def library_path() -> str:
    """The shared library's path, for `ctypes.CDLL`."""
    return str((BUILD or PACKAGE) / _LIBRARY)


def include_path() -> str:
    """The folder with `offloadkit_kernel.h`, for a compiler's `-I`."""
    return str((_CHECKOUT if BUILD else PACKAGE) / "include")


def _load(path: str | Path, signatures: dict[str, list[Any]]) -> ctypes.CDLL:
    """Loads a library and gives its functions their types. ctypes releases the GIL during each call."""
    loaded = ctypes.CDLL(str(path))
    for name, (result, *parameters) in signatures.items():
        function = getattr(loaded, name)
        function.restype = result
        function.argtypes = parameters
    return loaded


_RESULT = ctypes.POINTER(_abi.ol_error_struct_t)
_WORD = ctypes.c_void_p
TAKE_NAME = ctypes.CFUNCTYPE(None, _WORD, ctypes.c_size_t)
# The calls of src/ol/python, which the library has for this package alone.
_PRIVATE_FUNCTIONS: dict[str, list[Any]] = {
    "offloadkit_private_launch": [_RESULT, ctypes.c_char_p],
    "offloadkit_private_list_kernels": [_RESULT, _WORD, TAKE_NAME],
    "offloadkit_private_find_kernel": [_RESULT, _WORD, ctypes.c_char_p, TAKE_NAME],
    "offloadkit_private_is_read_only": [ctypes.c_bool, _WORD],
    "offloadkit_private_driver_number": [_RESULT, _WORD, _WORD],
    "offloadkit_private_owner_of": [_RESULT, _WORD, _WORD, _WORD],
    "offloadkit_private_queue_on_stream": [_RESULT, _WORD, _WORD, _WORD],
    "offloadkit_private_stream_of": [_RESULT, _WORD, ctypes.c_bool, _WORD],
    "offloadkit_private_put_in_order": [_RESULT, _WORD, _WORD, _WORD, ctypes.c_bool],
}

# The `olk_` calls, and the `ol` calls as LLVM 23 has them.
library = _load(library_path(), {**_abi.OLK_FUNCTIONS, **_PRIVATE_FUNCTIONS})
runtime = _load((BUILD / "stand-in" if BUILD else PACKAGE) / _LIBOFFLOAD_23, _abi.OL_FUNCTIONS)


def version() -> str:
    """The library's version, such as "0.3.0"."""
    text: bytes = library.olk_version()
    return text.decode()


def decode(text: bytes) -> str:
    """Text from the library. It may quote a file or a driver, so it need not be valid UTF-8."""
    return text.decode(errors="replace")


def c_string(text: bytes) -> bytes:
    """Refuses text that C would read only in part."""
    if b"\0" in text:
        raise ValueError("embedded null byte")
    return text


def check_status(status: int) -> None:
    """Raises the exception for the status of this thread's last `olk_` call, if that failed."""
    if status == _abi.OLK_SUCCESS:
        return
    message = decode(library.olk_last_error())
    if status == _abi.OLK_NOT_FOUND:
        raise NotFoundError(message)
    raise Error(message)


def check_result(result: Any) -> None:
    """Raises the exception for the result of an `ol` call, if that failed. Success is a null pointer."""
    if not result:
        return
    message = decode(result.contents.Details)
    if result.contents.Code == _abi.OL_ERRC_NOT_FOUND:
        raise NotFoundError(message)
    raise Error(message)


def create(function: Callable[..., Any], *arguments: object) -> int:
    """Makes an `ol` call whose last parameter receives a handle or an address, and gives that."""
    created = ctypes.c_void_p()
    check_result(function(*arguments, ctypes.byref(created)))
    return created.value or 0


def file_error(path: str | os.PathLike[str], cause: OSError) -> Error:
    """Our exception for the system's refusal to read a file."""
    if isinstance(cause, FileNotFoundError):
        return MissingFileError(cause.errno, cause.strerror, os.fspath(path))
    return Error(f"{os.fsdecode(path)}: {cause.strerror}")


def require_existing(path: str | os.PathLike[str]) -> None:
    """Raises an error that is also a `FileNotFoundError`, if there is nothing at `path`."""
    try:
        os.stat(path)
    except OSError as cause:
        raise file_error(path, cause) from None

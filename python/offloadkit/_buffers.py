"""The addresses of Python's buffers, and the checks that make them safe to hand to C."""

from __future__ import annotations

import ctypes
import numbers
import re
from collections.abc import Callable
from ctypes import c_char_p, c_int, c_ssize_t, c_void_p, py_object
from typing import Any

# Any object with the buffer protocol. `collections.abc.Buffer` came only with Python 3.12, and NumPy's types declare
# the protocol only from then on.
Buffer = Any

_PYBUF_SIMPLE = 0
# In the format of a struct's items, such as "T{i:count:O:owner:}".
_FIELD_NAME = re.compile(":[^:]*:")
_OBJECT_FORMAT = "O"


class _PyBuffer(ctypes.Structure):
    """Python's own `Py_buffer`."""

    _fields_ = (
        ("buf", c_void_p),
        ("obj", c_void_p),
        ("len", c_ssize_t),
        ("itemsize", c_ssize_t),
        ("readonly", c_int),
        ("ndim", c_int),
        ("format", c_char_p),
        ("shape", c_void_p),
        ("strides", c_void_p),
        ("suboffsets", c_void_p),
        ("internal", c_void_p),
    )


def python_function(name: str, *signature: Any) -> Callable[..., Any]:
    """A function of Python's C API. It is not an attribute of `pythonapi`, whose types other packages may set."""
    return ctypes.PYFUNCTYPE(*signature)((name, ctypes.pythonapi))


_get_buffer = python_function("PyObject_GetBuffer", c_int, py_object, ctypes.POINTER(_PyBuffer), c_int)
_release_buffer = python_function("PyBuffer_Release", None, ctypes.POINTER(_PyBuffer))
_new_bytes = python_function("PyBytes_FromStringAndSize", py_object, c_void_p, c_ssize_t)


def unfilled_bytes(size: int) -> bytes:
    """A new `bytes` for C to fill before anyone sees it. A ctypes buffer would be cleared first, and copied after."""
    content: bytes = _new_bytes(None, size)
    return content


def address_of(view: memoryview) -> int:
    """Where a contiguous view's bytes are, for as long as the view lives. ctypes tells only for writable ones."""
    description = _PyBuffer()
    _get_buffer(view, description, _PYBUF_SIMPLE)
    address: int = description.buf or 0
    _release_buffer(description)
    return address


def view_of(buffer: Buffer, role: str) -> memoryview:
    """A view of plain, contiguous data, which keeps it from being freed or resized. Errors call it `role`."""
    try:
        view = memoryview(buffer)
    except TypeError:
        kind = type(buffer).__name__
        if isinstance(buffer, numbers.Number):
            advice = "use a NumPy or ctypes scalar, such as numpy.int32(...) or ctypes.c_float(...)"
            raise TypeError(f"{role} is a Python {kind}, whose width is unknown; {advice}") from None
        raise TypeError(f"{role} is a {kind}, which does not have the buffer protocol") from None
    if not view.c_contiguous:
        raise ValueError(f"{role} is not contiguous in C's order")
    if _OBJECT_FORMAT in _FIELD_NAME.sub("", view.format):
        raise TypeError(f"{role} holds Python objects, not plain data")
    return view

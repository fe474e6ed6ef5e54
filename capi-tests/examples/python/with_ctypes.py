"""Picks a GPU's code with nothing but ctypes: with_ctypes.py LIBRARY FILE TARGET."""

import ctypes
import os
import sys
from ctypes import byref, c_size_t

OLK_SUCCESS = 0
OLK_ANY_BUNDLE = c_size_t(-1)

library_path, path, target = sys.argv[1:]
library = ctypes.CDLL(library_path)
library.olk_last_error.restype = ctypes.c_char_p


def check(status: int) -> None:
    """Exits with the library's message if a call failed."""
    if status != OLK_SUCCESS:
        sys.exit(library.olk_last_error().decode())


binary = ctypes.c_uint64()
check(library.olk_open_path(os.fsencode(path), byref(binary)))

index = c_size_t()
check(library.olk_select_entry(binary, OLK_ANY_BUNDLE, target.encode(), byref(index)))

# With no buffer, the call gives the size that is needed.
size = c_size_t()
check(library.olk_read_entry(binary, index, None, byref(size)))
code = ctypes.create_string_buffer(size.value)
check(library.olk_read_entry(binary, index, code, byref(size)))

check(library.olk_close(binary))
print(f"entry {index.value} starts with {code.raw[:4]!r}")

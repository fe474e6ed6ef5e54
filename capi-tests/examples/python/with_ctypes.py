"""Picks a GPU's code with nothing but ctypes: with_ctypes.py LIBRARY FILE TARGET."""

import ctypes
import os
import sys

library = ctypes.CDLL(sys.argv[1])
library.olk_last_error.restype = ctypes.c_char_p
ANY_BUNDLE = ctypes.c_size_t(-1)


def check(status: int) -> None:
    if status != 0:
        sys.exit(library.olk_last_error().decode())


binary, index, size = ctypes.c_uint64(), ctypes.c_size_t(), ctypes.c_size_t()
check(library.olk_open_path(os.fsencode(sys.argv[2]), ctypes.byref(binary)))
check(library.olk_select_entry(binary, ANY_BUNDLE, sys.argv[3].encode(), ctypes.byref(index)))
check(library.olk_read_entry(binary, index, None, ctypes.byref(size)))
code = ctypes.create_string_buffer(size.value)
check(library.olk_read_entry(binary, index, code, ctypes.byref(size)))
check(library.olk_close(binary))
print(f"entry {index.value} starts with {code.raw[:4]!r}")

"""Open binaries and their entries, over the `olk_` API."""

from __future__ import annotations

import ctypes
import json
import os
import weakref
from ctypes import byref, c_char_p, c_size_t
from dataclasses import dataclass, field
from typing import Any

from ._library import Error, check, library

_COMPRESSIONS = {1: "zlib", 2: "zstd"}
_ANY_BUNDLE = -1


class _CEntry(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("bundle", c_size_t),
        ("id", c_char_p),
        ("target", c_char_p),
        ("size", c_size_t),
        ("data", ctypes.c_void_p),
        ("compression", ctypes.c_int),
    )


class _Handle:
    """The library's handle, with the memory that it borrows. Calls in flight keep this object, and so that memory."""

    def __init__(self, source: str | os.PathLike[str] | bytes | bytearray | memoryview) -> None:
        self._number = ctypes.c_uint64()
        if isinstance(source, (bytes, bytearray, memoryview)):
            # A mutable buffer is copied, since the library needs it to stay as it is.
            self._memory = bytes(source)
            check(library.olk_open_memory(self._memory, c_size_t(len(self._memory)), byref(self._number)))
        else:
            check(library.olk_open_path(_c_string(os.fsencode(source)), byref(self._number)))
        self.close = weakref.finalize(self, library.olk_close, self._number)

    def call(self, function: Any, *arguments: object) -> None:
        if not self.close.alive:
            raise Error("the binary is closed")
        check(function(self._number, *arguments))

    def fetch(self, function: Any, index: int) -> bytes:
        size = c_size_t()
        self.call(function, c_size_t(index), None, byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        self.call(function, c_size_t(index), buffer, byref(size))
        return buffer.raw


def _c_string(text: bytes) -> bytes:
    if b"\0" in text:
        raise ValueError("embedded null byte")
    return text


@dataclass(frozen=True)
class Entry:
    """One target's code in one bundle. `size` is what `read` gives, after any decompression."""

    id: str
    target: str
    size: int
    bundle: int
    compression: str | None
    _index: int = field(repr=False)
    _handle: _Handle = field(repr=False)

    def read(self) -> bytes:
        return self._handle.fetch(library.olk_read_entry, self._index)

    def metadata(self) -> dict[str, Any]:
        """An AMDGPU code object's metadata notes, merged."""
        metadata: dict[str, Any] = json.loads(self._handle.fetch(library.olk_entry_metadata, self._index)[:-1])
        return metadata


class Binary:
    """A file's entries, in its own order. Close it, or use it in a `with` block."""

    def __init__(self, source: str | os.PathLike[str] | bytes | bytearray | memoryview) -> None:
        self._handle = _Handle(source)
        count = c_size_t()
        self._handle.call(library.olk_entry_count, byref(count))
        self.entries: tuple[Entry, ...] = tuple(self._describe(index) for index in range(count.value))

    def select(self, target: str, bundle: int | None = None) -> Entry:
        """The entry that a runtime would load on `target`, from one bundle or from any."""
        if bundle is not None and bundle < 0:
            raise ValueError("bundles are numbered from 0")
        index, among = c_size_t(), c_size_t(_ANY_BUNDLE if bundle is None else bundle)
        self._handle.call(library.olk_select_entry, among, _c_string(target.encode()), byref(index))
        return self.entries[index.value]

    def close(self) -> None:
        self._handle.close()

    def __enter__(self) -> Binary:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _describe(self, index: int) -> Entry:
        entry = _CEntry(struct_size=ctypes.sizeof(_CEntry))
        self._handle.call(library.olk_get_entry, c_size_t(index), byref(entry))
        entry_id, target = (text.decode(errors="replace") for text in (entry.id, entry.target))
        return Entry(
            entry_id, target, entry.size, entry.bundle, _COMPRESSIONS.get(entry.compression), index, self._handle
        )


def open(source: str | os.PathLike[str] | bytes | bytearray | memoryview) -> Binary:
    """Opens a library, executable, object, archive or bundle, given its path or its content as bytes."""
    return Binary(source)

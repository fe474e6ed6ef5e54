"""Open binaries and their entries, over the `olk_` API."""

from __future__ import annotations

import ctypes
import json
import os
import weakref
from collections.abc import Callable
from ctypes import byref, c_char_p, c_size_t
from dataclasses import dataclass, field
from typing import Any, Union

from ._library import Error, check, decode, library

# A file's path, or its content.
Source = Union[str, "os.PathLike[str]", bytes, bytearray, memoryview]

# Our names for the values of olk_compression_t. A plain bundle has none.
_COMPRESSIONS = {1: "zlib", 2: "zstd", 3: "lz4"}
_OLK_ANY_BUNDLE = c_size_t(-1)


class _CEntry(ctypes.Structure):
    """olk_entry_t."""

    _fields_ = (
        ("struct_size", c_size_t),
        ("bundle", c_size_t),
        ("id", c_char_p),
        ("target", c_char_p),
        ("size", c_size_t),
        ("data", ctypes.c_void_p),
        ("compression", ctypes.c_int),
        ("kpack_key", c_char_p),
    )


class _Handle:
    """The library's handle, with the memory that it borrows.

    A binary and its entries share one. It is closed when the last of them goes, if not before. A call that is still
    running on another thread refers to this object, and so keeps the memory that it reads.
    """

    def __init__(self, source: Source) -> None:
        self._number = ctypes.c_uint64()
        if isinstance(source, (bytes, bytearray, memoryview)):
            # A mutable buffer is copied, since the library needs it to stay as it is.
            self._memory = bytes(source)
            size = c_size_t(len(self._memory))
            check(library.olk_open_memory(self._memory, size, byref(self._number)))
        else:
            path = _c_string(os.fsencode(source))
            check(library.olk_open_path(path, byref(self._number)))
        self._finalizer = weakref.finalize(self, library.olk_close, self._number)

    def close(self) -> None:
        """Closes the handle, unless that is already done."""
        self._finalizer()

    def call(self, function: Callable[..., int], *arguments: object) -> None:
        """Makes an `olk_` call whose first argument is this handle, and raises its error."""
        if not self._finalizer.alive:
            raise Error("the binary is closed")
        check(function(self._number, *arguments))

    def fetch(self, function: Callable[..., int], index: int) -> bytes:
        """Makes a call that fills a buffer about one entry: first for the size, and then for the bytes."""
        size = c_size_t()
        self.call(function, c_size_t(index), None, byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        self.call(function, c_size_t(index), buffer, byref(size))
        return buffer.raw


def _c_string(text: bytes) -> bytes:
    """Refuses text that C would read only in part."""
    if b"\0" in text:
        raise ValueError("embedded null byte")
    return text


@dataclass(frozen=True)
class Entry:
    """One target's code in one bundle.

    Attributes:
        id: As stored, such as "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-".
        target: Such as "gfx90a:xnack-", or "host".
        size: How many bytes `read` gives.
        bundle: Which of the binary's bundles holds it, counted from 0.
        compression: "zlib", "zstd", "lz4" or None.
        kpack_key: Its key in a kpack archive, such as "lib/libdemo.so#0", or None.
    """

    id: str
    target: str
    size: int
    bundle: int
    compression: str | None
    kpack_key: str | None
    _index: int = field(repr=False)
    _handle: _Handle = field(repr=False)

    def read(self) -> bytes:
        """The entry's bytes, decompressed."""
        return self._handle.fetch(library.olk_read_entry, self._index)

    def metadata(self) -> dict[str, Any]:
        """An AMDGPU code object's metadata notes, merged."""
        text = self._handle.fetch(library.olk_entry_metadata, self._index)
        metadata: dict[str, Any] = json.loads(text.removesuffix(b"\0"))
        return metadata


class Binary:
    """An open file. Close it, or use it in a `with` block.

    Attributes:
        entries: The entries of all its bundles, in the file's own order.
    """

    def __init__(self, source: Source) -> None:
        """Does the same as `offloadkit.open`."""
        self._handle = _Handle(source)
        count = c_size_t()
        self._handle.call(library.olk_entry_count, byref(count))
        self.entries: tuple[Entry, ...] = tuple(self._describe(index) for index in range(count.value))

    def select(self, target: str, bundle: int | None = None) -> Entry:
        """The entry that a runtime would load on `target`, from one bundle or from any.

        Raises `NotFoundError` if there is none.
        """
        if bundle is not None and bundle < 0:
            raise ValueError("bundles are numbered from 0")
        c_bundle = _OLK_ANY_BUNDLE if bundle is None else c_size_t(bundle)
        c_target = _c_string(target.encode())
        index = c_size_t()
        self._handle.call(library.olk_select_entry, c_bundle, c_target, byref(index))
        return self.entries[index.value]

    def close(self) -> None:
        """Lets go of the file. Its entries keep their attributes, but can no longer be read."""
        self._handle.close()

    def __enter__(self) -> Binary:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def _describe(self, index: int) -> Entry:
        """Copies what the library says of an entry."""
        entry = _CEntry(struct_size=ctypes.sizeof(_CEntry))
        self._handle.call(library.olk_get_entry, c_size_t(index), byref(entry))
        return Entry(
            id=decode(entry.id),
            target=decode(entry.target),
            size=entry.size,
            bundle=entry.bundle,
            compression=_COMPRESSIONS.get(entry.compression),
            kpack_key=None if entry.kpack_key is None else decode(entry.kpack_key),
            _index=index,
            _handle=self._handle,
        )


def open(source: Source) -> Binary:
    """Opens a library, executable, object, archive or bundle, given its path or its content as bytes."""
    return Binary(source)

"""Open binaries and their entries, over the `olk_` API."""

from __future__ import annotations

import ctypes
import json
import os
from collections.abc import Callable
from ctypes import byref, c_size_t
from dataclasses import dataclass, field
from typing import Any, Union

from . import _abi
from ._buffers import Buffer, address_of, unfilled_bytes
from ._handles import when_unused
from ._library import Error, c_string, check_status, decode, library, require_existing

# A file's path, or its content.
Source = Union[str, "os.PathLike[str]", Buffer]

_COMPRESSIONS = {
    _abi.OLK_COMPRESSION_ZLIB: "zlib",
    _abi.OLK_COMPRESSION_ZSTD: "zstd",
    _abi.OLK_COMPRESSION_LZ4: "lz4",
    _abi.OLK_COMPRESSION_XZ: "xz",
}


class _Handle:
    """The library's handle, with the memory that it borrows.

    A binary and its entries share one. It is closed when the last of them goes, if not before. A view of the memory
    stays in no variable that a traceback could keep, since an `mmap` cannot be closed while it has one.
    """

    def __init__(self, source: Source) -> None:
        self._number = ctypes.c_uint64()
        self._memory: memoryview | None = None
        if isinstance(source, (str, os.PathLike)):
            status = library.olk_open_path(c_string(os.fsencode(source)), byref(self._number))
            if status == _abi.OLK_IO_ERROR:
                require_existing(source)
        else:
            self._memory = _unchanging_view(source)
            status = library.olk_open_memory(address_of(self._memory), self._memory.nbytes, byref(self._number))
        self._is_open = status == _abi.OLK_SUCCESS
        if not self._is_open:
            self._memory = None
        check_status(status)
        when_unused(self, library.olk_close, self._number)

    def close(self) -> None:
        """Closes the handle, unless that is already done."""
        if self._is_open:
            self._is_open = False
            library.olk_close(self._number)
            self._memory = None

    def call(self, function: Callable[..., int], *arguments: object) -> None:
        """Makes an `olk_` call whose first argument is this handle, and raises its error."""
        # The memory must outlast the call, even if another thread closes the binary.
        memory = self._memory
        try:
            if not self._is_open:
                raise Error("the binary is closed")
            check_status(function(self._number, *arguments))
        finally:
            del memory


def _unchanging_view(buffer: Buffer) -> memoryview:
    """The library needs the bytes to stay as they are, so those that Python could change are copied."""
    try:
        view = memoryview(buffer)
    except TypeError:
        raise TypeError(f"expected a path or a buffer, not a {type(buffer).__name__}") from None
    # A read-only memoryview may show memory that its owner goes on to write.
    if view.readonly and view.c_contiguous and not isinstance(buffer, memoryview):
        return view
    return memoryview(view.tobytes())


@dataclass(frozen=True)
class Entry:
    """One target's code in one bundle.

    Attributes:
        id: As stored, such as "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-".
        target: Such as "gfx90a:xnack-", or "host".
        size: How many bytes `read` gives.
        bundle: Which of the binary's bundles holds it, counted from 0.
        compression: "zlib", "zstd", "lz4", "xz" or None.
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
        """The entry's bytes, decompressed. Other threads run meanwhile."""
        content = unfilled_bytes(self.size)
        self._handle.call(library.olk_read_entry, self._index, content, byref(c_size_t(self.size)))
        return content

    def metadata(self) -> dict[str, Any]:
        """An AMDGPU code object's metadata notes, merged."""
        size = c_size_t()
        self._handle.call(library.olk_entry_metadata, self._index, None, byref(size))
        text = ctypes.create_string_buffer(size.value)
        self._handle.call(library.olk_entry_metadata, self._index, text, byref(size))
        metadata: dict[str, Any] = json.loads(text.value)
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
        c_bundle = _abi.OLK_ANY_BUNDLE if bundle is None else bundle
        c_target = c_string(target.encode())
        index = c_size_t()
        self._handle.call(library.olk_select_entry, c_bundle, c_target, byref(index))
        return self.entries[index.value]

    def select_all(self, target: str) -> list[Entry]:
        """All the code that a runtime would load on `target`. A library has an entry for each source file.

        Raises `NotFoundError` if there is none.
        """
        indices = (c_size_t * len(self.entries))()
        count = c_size_t(len(indices))
        self._handle.call(library.olk_select_all, c_string(target.encode()), indices, byref(count))
        return [self.entries[index] for index in indices[: count.value]]

    def close(self) -> None:
        """Lets go of the file. Its entries keep their attributes, but can no longer be read."""
        self._handle.close()

    def __enter__(self) -> Binary:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def _describe(self, index: int) -> Entry:
        """Copies what the library says of an entry."""
        entry = _abi.olk_entry_t(struct_size=ctypes.sizeof(_abi.olk_entry_t))
        self._handle.call(library.olk_get_entry, index, byref(entry))
        key = ctypes.c_char_p()
        self._handle.call(library.olk_entry_kpack_key, index, byref(key))
        return Entry(
            id=decode(entry.id),
            target=decode(entry.target),
            size=entry.size,
            bundle=entry.bundle,
            compression=_COMPRESSIONS.get(entry.compression),
            kpack_key=None if key.value is None else decode(key.value),
            _index=index,
            _handle=self._handle,
        )


def open(source: Source) -> Binary:
    """Opens a library, executable, object, archive or bundle, given its path or its content in any buffer."""
    return Binary(source)

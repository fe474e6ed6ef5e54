"""DLPack's structs, and the capsules in which Python passes them."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from ctypes import (
    POINTER,
    c_char_p,
    c_int,
    c_int32,
    c_int64,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
    py_object,
)
from typing import NamedTuple

from ._buffers import python_function
from ._items import ItemType
from ._library import library

VERSION = (1, 0)
# DLPack's number for the memory of each back end.
DEVICE_TYPES = {"host": 1, "cuda": 2, "amdgpu": 10}
# Also for pinned memory of both vendors, and for CUDA's managed memory.
BACKENDS = {**{number: name for name, number in DEVICE_TYPES.items()}, 3: "host", 11: "host", 13: "cuda"}

_NAME = b"dltensor"
_VERSIONED_NAME = b"dltensor_versioned"
_READ_ONLY_FLAG = 1
_BITS_IN_BYTE = 8


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _Managed(ctypes.Structure):
    _fields_ = (("tensor", _Tensor), ("context", c_void_p), ("deleter", c_void_p))


class _ManagedVersioned(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("context", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


_new_capsule = python_function("PyCapsule_New", py_object, c_void_p, c_void_p, c_void_p)
_is_capsule_named = python_function("PyCapsule_IsValid", c_int, py_object, c_char_p)
_content_of_capsule = python_function("PyCapsule_GetPointer", c_void_p, py_object, c_char_p)
_add_reference = python_function("Py_IncRef", None, py_object)

# A capsule only points to its name, and may outlast this module.
_add_reference(_NAME)
_add_reference(_VERSIONED_NAME)


class Layout(NamedTuple):
    """Where an array's items lie. `strides` count bytes, and are `None` for C's order."""

    address: int
    item_size: int
    shape: Sequence[int]
    strides: Sequence[int] | None
    is_read_only: bool


def read(capsule: object) -> Layout:
    """Describes the tensor in a capsule. It is left there, and so lasts exactly as long as the capsule."""
    is_read_only = False
    if _is_capsule_named(capsule, _VERSIONED_NAME):
        versioned = _ManagedVersioned.from_address(_content_of_capsule(capsule, _VERSIONED_NAME))
        if versioned.major != VERSION[0]:
            raise BufferError(f"version {versioned.major} of DLPack is not known")
        tensor = versioned.tensor
        is_read_only = bool(versioned.flags & _READ_ONLY_FLAG)
    else:
        tensor = _Managed.from_address(_content_of_capsule(capsule, _NAME)).tensor

    item_size, spare_bits = divmod(tensor.bits * tensor.lanes, _BITS_IN_BYTE)
    if spare_bits:
        raise BufferError("the array's items are not whole bytes; view it as uint8")
    axes = range(tensor.ndim)
    strides = [tensor.strides[axis] * item_size for axis in axes] if tensor.strides else None
    address = (tensor.data or 0) + tensor.byte_offset
    return Layout(address, item_size, [tensor.shape[axis] for axis in axes], strides, is_read_only)


def new_capsule(layout: Layout, item: ItemType, device: tuple[int, int], owner: object, is_versioned: bool) -> object:
    """A capsule whose tensor keeps `owner` alive. The layout is in C's order."""
    shape = (c_int64 * len(layout.shape))(*layout.shape)
    strides = (c_int64 * len(shape))(*steps_of(layout.shape, 1))
    bits = item.size * _BITS_IN_BYTE
    tensor = _Tensor(layout.address, *device, len(shape), item.dlpack_code, bits, 1, shape, strides)

    managed: ctypes.Structure
    if is_versioned:
        flags = _READ_ONLY_FLAG if layout.is_read_only else 0
        managed = _ManagedVersioned(*VERSION, flags=flags, tensor=tensor)
        name, deleter = _VERSIONED_NAME, library.offloadkit_private_delete_versioned_tensor
    elif layout.is_read_only:
        raise BufferError("the memory is read-only, which DLPack can say only from version 1 on")
    else:
        managed = _Managed(tensor)
        name, deleter = _NAME, library.offloadkit_private_delete_tensor

    # The deleter drops this reference.
    context = (managed, shape, strides, owner)
    _add_reference(context)
    managed.context = id(context)
    managed.deleter = ctypes.cast(deleter, c_void_p)
    return _new_capsule(ctypes.addressof(managed), name, library.offloadkit_private_destroy_capsule)


def steps_of(shape: Sequence[int], item_size: int) -> list[int]:
    """The strides of an array in C's order, with no gaps."""
    steps: list[int] = []
    step = item_size
    for length in reversed(shape):
        steps.insert(0, step)
        step *= length
    return steps

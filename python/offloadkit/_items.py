"""The types that an array's items may have, as each protocol names them."""

from __future__ import annotations

import sys
from typing import NamedTuple

_BITS_IN_BYTE = 8
# Each family's code in DLPack, its letter in the array interface, and its sizes in bytes.
_FAMILIES = {
    "int": (0, "i", (1, 2, 4, 8)),
    "uint": (1, "u", (1, 2, 4, 8)),
    "float": (2, "f", (2, 4, 8)),
    "bfloat": (4, "V", (2,)),
    "complex": (5, "c", (8, 16)),
}
_BOOL_CODE = 6


class ItemType(NamedTuple):
    """A type of number."""

    name: str
    size: int
    dlpack_code: int
    letter: str

    @property
    def typestr(self) -> str:
        """Such as "<f4"."""
        order = "|" if self.size == 1 else {"little": "<", "big": ">"}[sys.byteorder]
        return f"{order}{self.letter}{self.size}"


_TYPES = [
    ItemType(f"{family}{size * _BITS_IN_BYTE}", size, code, letter)
    for family, (code, letter, sizes) in _FAMILIES.items()
    for size in sizes
]
_TYPES.append(ItemType("bool", 1, _BOOL_CODE, "b"))


def item_type(dtype: object) -> ItemType:
    """The type with this name, or the one that a NumPy, PyTorch or JAX type stands for."""
    name = str(getattr(dtype, "__name__", dtype)).removeprefix("torch.").removesuffix("_")
    for known in _TYPES:
        if known.name == name:
            return known
    raise TypeError(f"the type must be one of {', '.join(known.name for known in _TYPES)}, and is {name}")


BYTE = item_type("uint8")

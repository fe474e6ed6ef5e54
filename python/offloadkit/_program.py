"""Code that is loaded on a device, with its kernels and variables."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from . import _abi
from ._handles import Handle, Slot
from ._library import TAKE_NAME, c_string, check_result, create, decode, library, runtime
from ._memory import Memory

if TYPE_CHECKING:
    from ._devices import Device


class Kernel:
    """What `Queue.launch` runs, from `Program.kernel`. It keeps its program loaded until that is closed.

    Attributes:
        device: Where it is loaded.
        name: Its symbol's name.
    """

    def __init__(self, device: Device, name: str, program: Slot[Handle], symbol: int) -> None:
        self.device = device
        self.name = name
        self._program = program
        self._symbol = symbol

    def __repr__(self) -> str:
        return f"<Kernel {self.name} on {self.device.target}>"


class Program:
    """Loaded code, from `Device.load`. Close it, or use it in a `with` block.

    Attributes:
        device: Where it is loaded.
    """

    def __init__(self, device: Device, handle: Handle) -> None:
        self.device = device
        self._slot = Slot("program", handle)

    def kernel_names(self) -> list[str]:
        """The symbol name of each kernel, in order. On the host, any exported function is one."""
        program = self._slot.get()
        return _names_from(library.offloadkit_private_list_kernels, program.value)

    def kernel(self, name: str) -> Kernel:
        """The kernel with this symbol name or demangled name. Raises `NotFoundError` if there is none.

        "scale<float>(float*, float)" is also found as "scale<float>" or "scale", if no other kernel is.
        """
        program = self._slot.get()
        (symbol_name,) = _names_from(library.offloadkit_private_find_kernel, program.value, c_string(name.encode()))
        symbol = _find(program, symbol_name, _abi.OL_SYMBOL_KIND_KERNEL)
        return Kernel(self.device, symbol_name, self._slot, symbol)

    def variable(self, name: str) -> Memory:
        """The memory of a global variable. Raises `NotFoundError` if there is none."""
        program = self._slot.get()
        symbol = _find(program, name, _abi.OL_SYMBOL_KIND_GLOBAL_VARIABLE)
        address = _word(symbol, _abi.OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS)
        size = _word(symbol, _abi.OL_SYMBOL_INFO_GLOBAL_VARIABLE_SIZE)
        return Memory(self.device, self._slot, address, size, is_owner=False)

    def close(self) -> None:
        """Ends its kernels and variables. Work that is already queued still runs, and then it is unloaded."""
        self._slot.take()

    def __enter__(self) -> Program:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()


def _names_from(function: Callable[..., Any], *arguments: object) -> list[str]:
    """Makes a call whose last parameter is given names, and gives those."""
    names: list[str] = []
    take = TAKE_NAME(lambda start, length: names.append(decode(ctypes.string_at(start, length))))
    check_result(function(*arguments, take))
    return names


def _find(program: Handle, name: str, kind: int) -> int:
    """The handle of a symbol, which lasts as long as the program."""
    return create(runtime.olGetSymbol, program.value, c_string(name.encode()), kind)


def _word(symbol: int, name: int) -> int:
    """A symbol's property that is a pointer or a size."""
    value = ctypes.c_size_t()
    check_result(runtime.olGetSymbolInfo(symbol, name, ctypes.sizeof(value), ctypes.byref(value)))
    return value.value

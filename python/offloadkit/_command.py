"""Runs the wheel's own command, and turns its JSON into the classes of `reports`."""

from __future__ import annotations

import dataclasses
import json
import os
import subprocess
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

from ._library import BUILD, PACKAGE, Error, decode, file_error

AnyPath = Union[str, "os.PathLike[str]"]
Report = TypeVar("Report")

_NAME = "offloadkit"
# Yes, and no. Both come with a whole report.
_ANSWERS = (0, 1)
_ERROR_PREFIX = f"{_NAME}: error: "
_WARNING_PREFIX = f"{_NAME}: warning: "
# Past `run`, and past the public function that calls it.
_USERS_FRAME = 3

_field_types: Callable[[type], dict[str, Any]] = cache(get_type_hints)


@cache
def _command_path() -> Path:
    """Never one from `PATH`, which may be of another release."""
    if BUILD is not None:
        return BUILD / _NAME
    # `pip install --target` moves the scripts after it has recorded them.
    in_target = PACKAGE.parent / "bin" / _NAME
    if in_target.exists():
        return in_target
    for file in metadata.files(_NAME) or ():
        if file.name == _NAME:
            return Path(file.locate())
    raise Error(f"the {_NAME} command was not installed with the package")


def operand(path: AnyPath) -> str:
    """A path as the command must be given it, for which `-` is a stream."""
    text = os.fsdecode(path)
    return "./-" if text == "-" else text


def run(subcommand: str, flags: Sequence[str], inputs: Sequence[AnyPath]) -> Any:
    """Gives a subcommand's JSON. Its errors are raised, and its warnings become Python's."""
    operands = [operand(path) for path in inputs]
    command = [str(_command_path()), subcommand, "--json", *flags, "--", *operands]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            report, remarks = process.communicate()
        except BaseException:
            # Unlike the kill of `subprocess.run`, this lets `prune` remove what it has begun.
            process.terminate()
            process.wait()
            raise

    other_lines = []
    for line in decode(remarks).splitlines():
        if line.startswith(_WARNING_PREFIX):
            warnings.warn(line.removeprefix(_WARNING_PREFIX), stacklevel=_USERS_FRAME)
        else:
            other_lines.append(line.removeprefix(_ERROR_PREFIX))
    # Where the program ignores SIGCHLD, the status is always 0.
    has_failed = not report or _ERROR_PREFIX.encode() in remarks
    if process.returncode in _ANSWERS and not has_failed:
        return json.loads(report)

    _raise_if_missing(inputs)
    raise Error("\n".join(other_lines) or f"{_NAME} {subcommand} ended with status {process.returncode}")


def _raise_if_missing(inputs: Sequence[AnyPath]) -> None:
    for path in inputs:
        try:
            os.stat(path)
        except FileNotFoundError as cause:
            raise file_error(path, cause) from None
        except OSError:
            # It may name a wheel's member. If not, the command has said what is wrong.
            continue


def typed(kind: type[Report], fields: dict[str, Any]) -> Report:
    """A report made of those of a JSON object's fields that its class has."""
    types = _field_types(kind)
    return kind(**{name: _converted(types[name], value) for name, value in fields.items() if name in types})


def _converted(kind: Any, value: Any) -> Any:
    if not isinstance(value, (list, dict)):
        return value
    if get_origin(kind) is Union:
        # It is an `Optional`, whose value is there.
        return _converted(get_args(kind)[0], value)
    if isinstance(value, list):
        (item_kind,) = get_args(kind)
        return [_converted(item_kind, item) for item in value]
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return typed(kind, value)
    return value

"""The command's whole jobs, as functions. Each path may be a file, a folder or a package.

`include` and `exclude` are patterns that choose among the files of a folder or a package.
"""

from __future__ import annotations

import site
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Union

from ._command import AnyPath, operand, run, typed
from .reports import CheckReport, DiffReport, DoctorReport, Inventory, KernelReport, PruneReport

# Several names, or just one.
Names = Union[str, Iterable[str]]


def inventory(
    path: AnyPath, *more_paths: AnyPath, by: Names | None = None, include: Names = (), exclude: Names = ()
) -> Inventory:
    """What each target costs, and every entry. The breakdown is `by` any of "file", "target" and "kernel"."""
    flags = _repeated("--by", by, "by") + _patterns(include, exclude)
    return typed(Inventory, run("list", flags, [path, *more_paths]))


def check(
    path: AnyPath,
    *more_paths: AnyPath,
    targets: Names,
    driver: str | int | None = None,
    accept: AnyPath | None = None,
    include: Names = (),
    exclude: Names = (),
) -> CheckReport:
    """Whether every kernel has code for each of these GPUs. "native" stands for those of this machine.

    `driver` is NVIDIA's, such as 535 or "12.2". `accept` is a file of the gaps that do not count.
    """
    flags = _repeated("--target", targets, "targets")
    flags += _options(driver=driver, accept=None if accept is None else operand(accept))
    return typed(CheckReport, run("check", flags + _patterns(include, exclude), [path, *more_paths]))


def doctor(*paths: AnyPath, targets: Names | None = None, driver: str | int | None = None) -> DoctorReport:
    """Which packages cannot run, and what to do. By default, those of this Python, on this machine."""
    flags = _repeated("--target", targets, "targets") + _options(driver=driver)
    return typed(DoctorReport, run("doctor", flags, paths or _package_folders()))


def kernels(
    path: AnyPath,
    *more_paths: AnyPath,
    targets: Names | None = None,
    name: str | None = None,
    spilling: bool = False,
    details: bool = False,
    include: Names = (),
    exclude: Names = (),
) -> list[KernelReport]:
    """What each kernel takes of each target, in the order of their names.

    `name` leaves those whose name contains it, and `spilling` those that spill. `details` adds their arguments.
    """
    flags = _repeated("--target", targets, "targets")
    flags += _switches(spilling=spilling, details=details)
    flags += _options(name=name)
    report = run("kernels", flags + _patterns(include, exclude), [path, *more_paths])
    return [typed(KernelReport, kernel) for kernel in report["kernels"]]


def diff(
    old: AnyPath,
    new: AnyPath,
    *,
    targets: Names | None = None,
    fail_on: Names | None = None,
    size_threshold: str | int | None = None,
    include: Names = (),
    exclude: Names = (),
) -> DiffReport:
    """How two builds differ. A change of a kind in `fail_on`, such as "spills", makes `passes` false."""
    flags = _repeated("--target", targets, "targets") + _repeated("--fail-on", fail_on, "fail_on")
    flags += _options(size_threshold=size_threshold)
    return typed(DiffReport, run("diff", flags + _patterns(include, exclude), [old, new]))


def prune(
    path: AnyPath,
    *,
    keep: Names | None = None,
    output: AnyPath | None = None,
    in_place: bool = False,
    dry_run: bool = False,
    compress: bool = False,
    level: int | None = None,
    driver: str | int | None = None,
    max_size: str | int | None = None,
    best_only: bool = False,
    drop_ptx: bool = False,
    drop_signature: bool = False,
    allow_empty: bool = False,
    for_other_comgr: bool = False,
    include: Names = (),
    exclude: Names = (),
) -> PruneReport:
    """Keeps the code for the GPUs in `keep`. It needs one of `output`, `in_place` and `dry_run`."""
    if output is None and not in_place and not dry_run:
        raise ValueError("prune needs an output, or in_place=True, or dry_run=True")
    if output is not None and in_place:
        raise ValueError("prune takes an output or in_place=True, but not both")
    if keep is None and not compress and max_size is None:
        raise ValueError("prune needs GPUs to keep, or compress=True, or a max_size")

    flags = _repeated("--keep", keep, "keep")
    flags += _switches(in_place=in_place, dry_run=dry_run, compress=compress, allow_empty=allow_empty)
    flags += _switches(
        for_other_comgr=for_other_comgr, best_only=best_only, drop_ptx=drop_ptx, drop_signature=drop_signature
    )
    flags += _options(driver=driver, max_size=max_size)
    flags += _options(output=None if output is None else operand(output), level=level)
    return typed(PruneReport, run("prune", flags + _patterns(include, exclude), [path]))


def _repeated(flag: str, values: Names | None, parameter: str) -> list[str]:
    """The flag once for each value. An empty list is refused, since leaving the flag out would mean all."""
    if values is None:
        return []
    listed = _listed(values)
    if not listed:
        raise ValueError(f"{parameter} is empty")
    return [f"{flag}={value}" for value in listed]


def _listed(values: Names) -> list[str]:
    return [values] if isinstance(values, str) else list(values)


def _patterns(include: Names, exclude: Names) -> list[str]:
    included = [f"--include={pattern}" for pattern in _listed(include)]
    return included + [f"--exclude={pattern}" for pattern in _listed(exclude)]


def _package_folders() -> list[AnyPath]:
    """conda puts its packages' libraries above Python's own folder."""
    prefix = Path(sys.prefix)
    if (prefix / "conda-meta").is_dir():
        return [prefix / "lib"]
    users_own = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    return [folder for folder in site.getsitepackages() + users_own if Path(folder).is_dir()]


def _options(**values: object) -> list[str]:
    """The flags of the values that were given."""
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items() if value is not None]


def _switches(**settings: bool) -> list[str]:
    """The flags of the settings that are on."""
    return ["--" + name.replace("_", "-") for name, is_on in settings.items() if is_on]

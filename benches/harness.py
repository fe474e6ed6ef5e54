"""Paths, and the running and timing of commands."""

import os
import shutil
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "target/bench"
LIBRARY = ROOT / "target/release/liboffloadkit.so"
COMMAND = ROOT / "target/release/offloadkit"
STAND_IN = ROOT / "target/release/stand-in"
PEERS = Path(subprocess.check_output([ROOT / "scripts/peers", "dir"], text=True).strip())
SID = PEERS / "sid/usr/lib/x86_64-linux-gnu"
ROCM_7 = PEERS / "rocm7/usr/lib/x86_64-linux-gnu"
LLVM_22 = Path("/usr/lib/llvm-22")
LLVM_23 = PEERS / "sid/usr/lib/llvm-23"
BUNDLER_22 = LLVM_22 / "bin/clang-offload-bundler"
ENTRY_ID = "hipv4-amdgcn-amd-amdhsa--"
ROUNDS = int(os.environ.get("ROUNDS", "7"))

Command = Sequence[str | Path]
Figures = dict[str, float]
# Variables to set. None removes one.
Environment = Mapping[str, str | None]


def with_caches(name: str) -> Environment:
    """The settings that users have, with OffloadKit's cache and AMD's in a new, empty folder."""
    folder = WORK / "caches" / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return {
        "AMD_COMGR_CACHE": None,
        "OFFLOADKIT_VENDOR_COMGR": None,
        "AMD_COMGR_CACHE_DIR": str(folder / "comgr"),
        "OFFLOADKIT_CACHE_DIR": str(folder / "offloadkit"),
    }


def output(command: Command, environment: Environment | None = None) -> str:
    # Caches are off unless a row asks for them: with its own on, COMGR 7.0.2 mixes up compressed bundles.
    wanted = {**os.environ, "AMD_COMGR_CACHE": "0", "OFFLOADKIT_VENDOR_COMGR": "", **(environment or {})}
    settings = {name: value for name, value in wanted.items() if value is not None}
    return subprocess.run(command, env=settings, check=True, stdout=subprocess.PIPE, text=True).stdout


def under_sid(command: Command, first: Path = SID) -> Command:
    """Debian unstable's libraries need its loader, so both sides of a comparison with them run under it."""
    folders = [first, SID, LLVM_23 / "lib"]
    return [SID / "ld-linux-x86-64.so.2", "--library-path", ":".join(map(str, folders)), *command]


def figures(command: Command, environment: Environment | None = None) -> Figures:
    return {name: float(value) for name, value in map(str.split, output(command, environment).splitlines())}


def whole_process(command: Command, environment: Mapping[str, str] | None = None) -> Figures:
    settings = {**os.environ, **(environment or {})}
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    _, status = os.waitpid(os.posix_spawnp(command[0], tuple(command), settings, file_actions=quiet), 0)
    seconds = time.perf_counter() - start
    if status != 0:
        raise RuntimeError(f"{command[0]} failed")
    return {"seconds": seconds}


def side_by_side(*contenders: Callable[[], Figures], repeat: int = 1) -> list[Figures]:
    """The least of each figure. A side's runs follow one another, so that neither starts on memory left cold."""
    sides = [[run() for _ in range(ROUNDS * repeat)] for run in contenders]
    return [{name: min(run[name] for run in side) for name in side[0]} for side in sides]


def require_same(ours: object, theirs: object) -> None:
    if ours != theirs:
        raise RuntimeError("the two sides gave different results")


def duration(seconds: float) -> str:
    scale, unit = next((pair for pair in ((1.0, "s"), (1e-3, "ms"), (1e-6, "us")) if seconds >= pair[0]), (1e-9, "ns"))
    return f"{seconds / scale:.3g} {unit}"


def speed_row(job: str, reference: str, sides: list[Figures], figure: str = "seconds") -> None:
    ours, theirs = (side[figure] for side in sides)
    row(job, duration(ours), f"{duration(theirs)} ({reference})", f"{theirs / ours:.1f}x")


def size_row(job: str, reference: str, ours: float, theirs: float) -> None:
    row(job, f"{ours / 1e6:.4g} MB", f"{theirs / 1e6:.4g} MB ({reference})", f"{ours / theirs:.1%}")


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


@cache
def client(source: str, *flags: str | Path) -> Path:
    program = WORK / Path(source).stem
    compiler = ["cc"] if source.endswith(".c") else ["c++", "-std=c++17"]
    output([*compiler, "-O2", f"-I{ROOT}/include", ROOT / source, "-o", program, *flags])
    return program

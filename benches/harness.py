"""Builds clients, runs commands, and times them."""

import os
import shutil
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from paths import LLVM_23, ROOT, SID, WORK

ROUNDS = int(os.environ.get("ROUNDS", "7"))
STDOUT = 1

Command = Sequence[str | Path]
# Variables to set. None removes one.
Environment = Mapping[str, str | None]
# What one run measured, by name. Most runs give "seconds", and "peak" for their most memory in bytes.
Figures = dict[str, float]
# Does a job once.
Job = Callable[[], Figures]

# Caches are off unless a row asks for them: with its own on, COMGR 7.0.2 mixes up compressed bundles.
CACHES_OFF: Environment = {"AMD_COMGR_CACHE": "0", "OFFLOADKIT_VENDOR_COMGR": ""}


class Comparison(NamedTuple):
    """The figures of OffloadKit and of a reference, for the same job."""

    ours: Figures
    theirs: Figures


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
    """Runs a command that must succeed, and gives what it printed."""
    wanted = {**os.environ, **CACHES_OFF, **(environment or {})}
    settings = {name: value for name, value in wanted.items() if value is not None}
    finished = subprocess.run(command, env=settings, check=True, stdout=subprocess.PIPE, text=True)
    return finished.stdout


@cache
def client(source: str, *flags: str | Path) -> Path:
    """Compiles a C or C++ file of the repository, once, and gives the program."""
    program = WORK / Path(source).stem
    compiler = ["cc"] if source.endswith(".c") else ["c++", "-std=c++17"]
    output([*compiler, "-O2", f"-I{ROOT}/include", ROOT / source, "-o", program, *flags])
    return program


def under_sid(command: Command, first: Path = SID) -> Command:
    """The command under Debian unstable's loader, which looks for libraries in `first` before its own.

    That release's libraries need its loader, so both sides of a comparison with them run under it.
    """
    folders = [first, SID, LLVM_23 / "lib"]
    search_path = ":".join(map(str, folders))
    return [SID / "ld-linux-x86-64.so.2", "--library-path", search_path, *command]


def figures(command: Command, environment: Environment | None = None) -> Figures:
    """Runs a client that measures itself, and reads its "name value" lines."""
    measured = {}
    for line in output(command, environment).splitlines():
        name, value = line.split()
        measured[name] = float(value)
    return measured


def usage(command: Command, environment: Environment | None = None) -> Figures:
    """A whole process's time and peak memory."""
    return figures([client("benches/clients/usage.cpp"), *command], environment)


def whole_process(command: Command, environment: Mapping[str, str] | None = None) -> Figures:
    """Times a process from its start to its end. `subprocess` would add too much to the shortest ones."""
    settings = {**os.environ, **(environment or {})}
    discard_output = [(os.POSIX_SPAWN_OPEN, STDOUT, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    process = os.posix_spawnp(command[0], tuple(command), settings, file_actions=discard_output)
    _, status = os.waitpid(process, 0)
    seconds = time.perf_counter() - start
    if status != 0:
        raise RuntimeError(f"{command[0]} failed")
    return {"seconds": seconds}


def best_of(job: Job, repeat: int = 1) -> Figures:
    """The least of each figure, over `repeat` times ROUNDS runs."""
    runs = [job() for _ in range(ROUNDS * repeat)]
    return {name: min(run[name] for run in runs) for name in runs[0]}


def compare(ours: Job, theirs: Job, repeat: int = 1) -> Comparison:
    """Measures one side and then the other. Taking turns would start each run on memory left cold."""
    our_figures = best_of(ours, repeat)
    their_figures = best_of(theirs, repeat)
    return Comparison(our_figures, their_figures)


def compare_processes(ours: Command, theirs: Command, repeat: int = 1) -> Comparison:
    """Times two commands, each as a whole process."""
    return compare(partial(whole_process, ours), partial(whole_process, theirs), repeat)


def require_same(ours: object, theirs: object) -> None:
    """Stops the benchmark unless the two sides agree, since a wrong answer's speed means nothing."""
    if ours != theirs:
        raise RuntimeError("the two sides gave different results")

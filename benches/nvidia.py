"""The command beside NVIDIA's cuobjdump, on bitsandbytes' CUDA libraries.

cuobjdump takes one file, so each side gets a process for each library. A row has their total time and highest peak.
"""

import contextlib
import hashlib
import json
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import inputs
from harness import Command, Comparison, Figures, compare, output, require_same, usage
from paths import BITSANDBYTES, COMMAND, CUOBJDUMP, WORK
from table import speed_and_memory_rows

LIBRARIES = sorted(BITSANDBYTES.glob("libbitsandbytes_cuda*.so"))
SUBJECT = f"bitsandbytes' {len(LIBRARIES)} CUDA libraries"
OUR_FOLDER = WORK / "our-cubins"
THEIR_FOLDER = WORK / "their-cubins"
# cuobjdump lists every function. Only a kernel has this bank, which holds its parameters.
KERNELS_BANK = "CONSTANT[0]:"


def nvidia() -> None:
    """Listing, extracting, and reporting on every kernel."""
    speed_and_memory_rows(f"`list --entries` on {SUBJECT}", "cuobjdump", on_every_library(listing))
    speed_and_memory_rows("`extract` their cubins and PTX", "cuobjdump", on_every_library(extracting))
    speed_and_memory_rows("`kernels` on them", "cuobjdump", on_every_library(kernels))


def listing(library: Path) -> Comparison:
    """A line for each cubin and each PTX module, in both sections."""
    ours: Command = [COMMAND, "list", "--entries", library]
    theirs: Command = [CUOBJDUMP, "-all", "-lelf", "-lptx", library]

    require_same(len(inputs.list_entries(library)), len(output(theirs).splitlines()))
    return compare(partial(usage, ours), partial(usage, theirs))


def extracting(library: Path) -> Comparison:
    """A file for each of those."""
    ours: Command = [COMMAND, "extract", library, "-o", "."]
    theirs: Command = [CUOBJDUMP, "-all", "-xelf", "all", "-xptx", "all", library]
    sides = compare(partial(in_empty_folder, OUR_FOLDER, ours), partial(in_empty_folder, THEIR_FOLDER, theirs))

    require_same(digests(OUR_FOLDER), digests(THEIR_FOLDER))
    return sides


def kernels(library: Path) -> Comparison:
    """The resources of every kernel, for every GPU."""
    ours: Command = [COMMAND, "kernels", library]
    theirs: Command = [CUOBJDUMP, "-res-usage", library]

    our_report = json.loads(output([*ours, "--json"]))
    require_same(len(our_report["kernels"]), output(theirs).count(KERNELS_BANK))
    return compare(partial(usage, ours), partial(usage, theirs))


def on_every_library(job: Callable[[Path], Comparison]) -> Comparison:
    """Each side's figures for all the libraries together."""
    comparisons = [job(library) for library in LIBRARIES]
    ours = together([sides.ours for sides in comparisons])
    theirs = together([sides.theirs for sides in comparisons])
    return Comparison(ours, theirs)


def together(runs: list[Figures]) -> Figures:
    """The figures of processes that run one after another."""
    return {"seconds": sum(run["seconds"] for run in runs), "peak": max(run["peak"] for run in runs)}


def in_empty_folder(folder: Path, command: Command) -> Figures:
    """Measures a command that writes into its working folder, without the time to free its last files."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    with contextlib.chdir(folder):
        return usage(command)


def digests(folder: Path) -> list[bytes]:
    """The sorted hashes of a folder's files, whose names differ between the two sides."""
    return sorted(hashlib.sha256(file.read_bytes()).digest() for file in folder.iterdir())

"""The benchmark's real inputs, made once from Debian's rocBLAS and hipBLASLt."""

import json
import os
from functools import cache
from pathlib import Path
from typing import Any

from harness import Command, output
from paths import BUNDLER_22, COMMAND, HIPBLASLT, ROCBLAS, WORK

# An object in the command's JSON.
Report = dict[str, Any]
# A bundle taken apart: a file for each entry ID.
EntryFiles = dict[str, Path]


def entry_id(target: str) -> str:
    """The ID under which HIP stores a GPU's code."""
    return f"hipv4-amdgcn-amd-amdhsa--{target}"


def list_files(*paths: Path) -> list[Report]:
    """What `offloadkit list` says of each file."""
    report = json.loads(output([COMMAND, "list", "--json", *paths]))
    files: list[Report] = report["files"]
    return files


def list_bundles(*paths: Path) -> list[Report]:
    """What it says of every bundle in those files."""
    return [bundle for file in list_files(*paths) for bundle in file["bundles"]]


def list_entries(*paths: Path) -> list[Report]:
    """What it says of every entry in those files."""
    return [entry for bundle in list_bundles(*paths) for entry in bundle["entries"]]


def largest_entry_size(files: list[Path], target: str) -> int:
    """The most bytes that any of these files has in one entry for the target."""
    entries = list_entries(*files)
    return max(int(entry["bytes"]) for entry in entries if entry["target"].startswith(target))


def bundler_flags(entries: EntryFiles, bundle: Path) -> Command:
    """The flags that make either bundler compress these entries into a bundle."""
    targets = ",".join(entries)
    inputs = [f"-input={file}" for file in entries.values()]
    return ["-type=o", "-compress", "-bundle-align=4096", f"-targets={targets}", *inputs, f"-output={bundle}"]


@cache
def rocblas_sets() -> list[EntryFiles]:
    """Each of librocblas's bundles, taken apart."""
    folder = WORK / "rocblas"
    if not folder.exists():
        output([COMMAND, "extract", ROCBLAS, "-o", folder])
    # `extract` puts each entry's address in its file's name, after the first dash.
    by_address = {file.name.split("-")[1]: file for file in folder.iterdir()}
    # It writes no file for the host's empty entry.
    empty = Path(os.devnull)

    sets = []
    for bundle in list_bundles(ROCBLAS):
        sets.append({entry["id"]: by_address.get(entry["address"], empty) for entry in bundle["entries"]})
    return sets


def rocblas_code(target: str) -> list[Path]:
    """One target's code object from each of librocblas's bundles."""
    files = []
    for entries in rocblas_sets():
        files += [file for stored_id, file in entries.items() if stored_id.endswith(target)]
    return files


def compressed_rocblas() -> list[Path]:
    """Each of librocblas's bundles, compressed by LLVM's bundler."""
    bundles = []
    for index, entries in enumerate(rocblas_sets()):
        bundle = WORK / f"rocblas-{index}.ccob"
        if not bundle.exists():
            output([BUNDLER_22, *bundler_flags(entries, bundle)])
        bundles.append(bundle)
    return bundles


def compressed_rocblas_install() -> Path:
    """A folder with rocBLAS for all its ten GPUs, with its bundles compressed as newer ROCm releases ship them."""
    folder = WORK / "compressed-install"
    library = folder / ROCBLAS.name
    if library.exists():
        return folder

    # rocBLAS looks for more kernels in a folder beside the library.
    folder.mkdir(exist_ok=True)
    kernels = folder / "rocblas"
    kernels.unlink(missing_ok=True)
    kernels.symlink_to(ROCBLAS.parent / "rocblas")

    first_bundle = list_bundles(ROCBLAS)[0]
    gpus = [entry["target"] for entry in first_bundle["entries"] if entry["target"].startswith("gfx")]
    output([COMMAND, "prune", ROCBLAS, "--keep", ",".join(gpus), "--compress", "--for-other-comgr", "-o", library])
    return folder


def compressed_hipblaslt() -> list[Path]:
    """Those of hipBLASLt's gfx90a files that are compressed."""
    candidates = sorted(HIPBLASLT.rglob("*gfx90a*.co"))
    return [Path(file["path"]) for file in list_files(*candidates) if file["bundles"][0]["compression"]]

"""The benchmark's inputs, made once from Debian's rocBLAS and hipBLASLt."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from harness import BUNDLER_22, COMMAND, PEERS, WORK, Command, output

ROCBLAS = PEERS / "corpus/librocblas4/librocblas.so.4"
HIPBLASLT = PEERS / "corpus/libhipblaslt1"


def listing(*paths: Path) -> Any:
    return json.loads(output([COMMAND, "list", "--json", *paths]))["files"]


@cache
def rocblas_sets() -> list[dict[str, Path]]:
    """Each of librocblas's bundles, as a file for each entry ID."""
    folder = WORK / "rocblas"
    if not folder.exists():
        output([COMMAND, "extract", ROCBLAS, "-o", folder])
    files = {file.name.split("-")[1]: file for file in folder.iterdir()}
    bundles = listing(ROCBLAS)[0]["bundles"]
    return [{it["id"]: files.get(it["address"], Path("/dev/null")) for it in bundle["entries"]} for bundle in bundles]


def bundling(entries: dict[str, Path], to: Path) -> Command:
    inputs = [f"-input={file}" for file in entries.values()]
    return ["-type=o", "-compress", "-bundle-align=4096", "-targets=" + ",".join(entries), *inputs, f"-output={to}"]


def compressed_rocblas() -> list[Path]:
    """The same bundles, compressed by LLVM's bundler."""
    files = [WORK / f"rocblas-{index}.ccob" for index in range(len(rocblas_sets()))]
    for entries, file in zip(rocblas_sets(), files, strict=True):
        if not file.exists():
            output([BUNDLER_22, *bundling(entries, file)])
    return files


def compressed_rocblas_install() -> Path:
    """A folder with rocBLAS for all its ten GPUs, with its bundles compressed as newer ROCm releases ship them."""
    folder = WORK / "compressed-install"
    library = folder / ROCBLAS.name
    if not library.exists():
        folder.mkdir(exist_ok=True)
        (folder / "rocblas").unlink(missing_ok=True)
        (folder / "rocblas").symlink_to(ROCBLAS.parent / "rocblas")
        entries = listing(ROCBLAS)[0]["bundles"][0]["entries"]
        targets = [entry["target"] for entry in entries if entry["target"].startswith("gfx")]
        output([COMMAND, "prune", ROCBLAS, "--keep", ",".join(targets), "--compress", "-o", library])
    return folder


def rocblas_code(target: str) -> list[Path]:
    return [file for entries in rocblas_sets() for entry_id, file in entries.items() if entry_id.endswith(target)]


def compressed_hipblaslt() -> list[Path]:
    """The compressed gfx90a files."""
    files = listing(*sorted(HIPBLASLT.rglob("*gfx90a*.co")))
    return [Path(file["path"]) for file in files if file["bundles"][0]["compression"]]


def largest_entry(files: list[Path], target: str) -> int:
    entries = (entry for file in listing(*files) for bundle in file["bundles"] for entry in bundle["entries"])
    return max(int(entry["bytes"]) for entry in entries if entry["target"].startswith(target))

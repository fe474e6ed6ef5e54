"""The command beside LLVM's tools, and beside `cp`. Each is timed as a whole process."""

import json
import shutil
import subprocess
from functools import partial
from pathlib import Path

import inputs
from harness import Command, Figures, compare, compare_processes, output, require_same, under_sid, whole_process
from paths import BUNDLER_22, COMMAND, LLVM_22, LLVM_23, ROCBLAS, WORK
from table import size_row, speed_row

OUR_OUTPUT = WORK / "ours"
THEIR_OUTPUT = WORK / "theirs"
COMPRESS = ["--compress", "--for-other-comgr"]
# Where a compressed bundle's header has the size and the hash of its content.
CONTENT_SIZE_AND_HASH = slice(16, 32)
KIBIBYTE = 1024


def listing() -> None:
    """Listing compressed bundles that lie end to end, as they do in a library."""
    joined = WORK / "joined.ccob"
    joined.write_bytes(b"".join(file.read_bytes() for file in inputs.compressed_rocblas()))
    ours: Command = [COMMAND, "list", joined]
    theirs = under_sid([LLVM_23 / "bin/clang-offload-bundler", "-type=o", "-list", f"-input={joined}"])

    our_ids = [entry["id"] for entry in inputs.list_entries(joined)]
    their_ids = output(theirs).split()
    require_same(sorted(our_ids), sorted(their_ids))
    speed_row("`list` on the 66, concatenated", "LLVM 23's bundler", compare_processes(ours, theirs))


def bundler() -> None:
    """The stand-in for clang-offload-bundler."""
    unbundle_small_file()
    bundle_largest_set()


def kernels() -> None:
    """Reporting on every kernel of one target."""
    ours: Command = [COMMAND, "kernels", ROCBLAS, "--target", "gfx90a"]
    theirs: Command = [LLVM_22 / "bin/llvm-readelf", "--notes", *inputs.rocblas_code("gfx90a")]

    our_report = json.loads(output([*ours, "--json"]))
    # llvm-readelf prints this key once for each kernel.
    their_count = output(theirs).count(".vgpr_count:")
    require_same(len(our_report["kernels"]), their_count)
    speed_row("`kernels` on rocBLAS's gfx90a code", "llvm-readelf", compare_processes(ours, theirs))


def prune() -> None:
    """Cutting rocBLAS down to one GPU: the time, the memory and the size of the result."""
    pruned = WORK / "pruned.so"
    copy = WORK / "copy.so"
    pruning: Command = [COMMAND, "prune", ROCBLAS, "--keep", "gfx90a", "-o", pruned]
    copying: Command = ["cp", ROCBLAS, copy]
    sides = compare(partial(write_afresh, pruning, pruned), partial(write_afresh, copying, copy))
    copy.unlink()
    speed_row("`prune` rocBLAS to gfx90a", "cp", sides)

    largest_bundle = max(bundle["stored_bytes"] for bundle in inputs.list_bundles(ROCBLAS))
    for flags in ([], COMPRESS):
        label = " with `--compress`" if flags else ""
        memory = private_memory([*pruning, *flags])
        size_row(f"Its private memory{label}", "the largest bundle", memory, largest_bundle)
        size_row(f"Its output{label}", "the input", file_size(pruned), file_size(ROCBLAS))


def prune_folder() -> None:
    """Cutting rocBLAS's whole folder down to one GPU."""
    whole = ROCBLAS.parent
    result = WORK / "folder"
    pruning: Command = [COMMAND, "prune", whole, "--keep", "gfx90a", "-o", result]
    # `prune` has the disk write a new folder before that gets its name.
    copying: Command = ["sh", "-c", 'cp -a "$0" "$1" && sync -f "$1"', whole, result]
    for flags in ([], COMPRESS):
        label = " with `--compress`" if flags else ""
        sides = compare(partial(make_folder, [*pruning, *flags], result), partial(make_folder, copying, result))
        speed_row(f"`prune` rocBLAS's folder to gfx90a{label}", "cp -a, and sync", sides)
        report = json.loads(output([*pruning, *flags, "--dry-run", "--json"]))
        size_row("Its output", "the input", report["bytes_after"], report["bytes_before"])


def make_folder(command: Command, folder: Path) -> Figures:
    """Times a command that makes a folder, and then removes that."""
    figures = whole_process(command)
    shutil.rmtree(folder)
    return figures


def unbundle_small_file() -> None:
    """A job so small that a process's start is most of it."""
    smallest = min(inputs.compressed_hipblaslt(), key=file_size)
    flags = ["-type=o", "-unbundle", f"-input={smallest}", f"-targets={inputs.entry_id('gfx90a')}"]
    ours: Command = [COMMAND, "bundler", *flags, f"-output={OUR_OUTPUT}"]
    theirs: Command = [BUNDLER_22, *flags, f"-output={THEIR_OUTPUT}"]
    sides = compare_processes(ours, theirs, repeat=20)

    require_same(OUR_OUTPUT.read_bytes(), THEIR_OUTPUT.read_bytes())
    speed_row("Unbundle a small hipBLASLt file, whole process", "LLVM 22's bundler", sides)


def bundle_largest_set() -> None:
    """A job that is mostly compression."""
    entries = max(inputs.rocblas_sets(), key=total_size)
    ours: Command = [COMMAND, "bundler", *inputs.bundler_flags(entries, OUR_OUTPUT)]
    theirs: Command = [BUNDLER_22, *inputs.bundler_flags(entries, THEIR_OUTPUT)]
    sides = compare_processes(ours, theirs)

    # The two streams differ, so the headers are compared, and ours is checked against its stream.
    require_same(OUR_OUTPUT.read_bytes()[CONTENT_SIZE_AND_HASH], THEIR_OUTPUT.read_bytes()[CONTENT_SIZE_AND_HASH])
    output([COMMAND, "verify", OUR_OUTPUT])
    speed_row("Bundle rocBLAS's largest set with `-compress`", "LLVM 22's bundler", sides)
    size_row("Its output", "LLVM 22's bundler", file_size(OUR_OUTPUT), file_size(THEIR_OUTPUT))


def write_afresh(command: Command, written: Path) -> Figures:
    """Times a command that writes a file, without the time to free that file's last version."""
    written.unlink(missing_ok=True)
    return whole_process(command)


def private_memory(command: Command) -> int:
    """The most anonymous memory seen while polling, in bytes. The usual peak would count the mapped input too."""
    most = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        status = Path(f"/proc/{process.pid}/status")
        while process.poll() is None:
            for line in status.read_text().splitlines():
                if line.startswith("RssAnon"):
                    _name, kibibytes, _unit = line.split()
                    most = max(most, int(kibibytes) * KIBIBYTE)
    return most


def file_size(file: Path) -> int:
    """In bytes."""
    return file.stat().st_size


def total_size(entries: inputs.EntryFiles) -> int:
    """The bytes in all of a bundle's entries."""
    return sum(file_size(file) for file in entries.values())

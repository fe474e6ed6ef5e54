"""Measures OffloadKit beside the tools that it replaces, and prints a table: python3 benches/run.py [GROUP...]."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import inputs
from harness import (
    BUNDLER_22,
    COMMAND,
    ENTRY_ID,
    LIBRARY,
    LLVM_22,
    LLVM_23,
    ROCM_7,
    ROOT,
    SID,
    STAND_IN,
    WORK,
    Command,
    Figures,
    client,
    duration,
    figures,
    output,
    require_same,
    row,
    side_by_side,
    size_row,
    speed_row,
    under_sid,
    whole_process,
    with_caches,
)
from hip import first_kernel, first_sgemm
from scaling import huge, scaling


def through_comgr(job: str, arguments: Command, output_size: int, is_cached_by_amd: bool) -> None:
    program = client("benches/clients/comgr.cpp", SID / "libamd_comgr.so.3", "-Wl,--allow-shlib-undefined")
    settings = {"OUTPUT_SIZE": str(output_size)}
    on_ours, on_amds = (under_sid([program, *arguments], folder) for folder in (STAND_IN, ROCM_7))
    references = {"COMGR 7.2.4": partial(figures, on_amds, settings)}
    if is_cached_by_amd:
        # The first round fills the cache, and the least of the rounds counts.
        references = {
            "COMGR 7.2.4, cache off": partial(figures, on_amds, settings),
            "COMGR 7.2.4, warm": partial(figures, on_amds, {**settings, **with_caches("unbundle")}),
        }
    ours, *others = side_by_side(partial(figures, on_ours, settings), *references.values())
    for name, theirs in zip(references, others, strict=True):
        require_same(ours["hash"], theirs["hash"])
        speed_row(job, name, [ours, theirs])
        size_row("Its peak memory", name, ours["peak"], theirs["peak"])


def processes(ours: Command, theirs: Command, repeat: int = 1) -> list[Figures]:
    return side_by_side(partial(whole_process, ours), partial(whole_process, theirs), repeat=repeat)


def unbundle() -> None:
    for name, target, files in (
        ("rocBLAS's 66 bundles", "gfx1100", inputs.compressed_rocblas()),
        ("rocBLAS's 66 bundles", "gfx90a", inputs.compressed_rocblas()),
        ("hipBLASLt's compressed files", "gfx90a", inputs.compressed_hipblaslt()),
    ):
        size = inputs.largest_entry(files, target)
        arguments: Command = ["unbundle", ENTRY_ID + target, *files]
        through_comgr(f"UNBUNDLE {target} from {name}", arguments, size, is_cached_by_amd=True)


def metadata() -> None:
    files = inputs.rocblas_code("gfx90a")
    through_comgr(
        "Visit all metadata of rocBLAS's gfx90a code", ["metadata", "-", *files], 8 << 20, is_cached_by_amd=False
    )


def loading() -> None:
    program = client("benches/clients/load.cpp")
    libraries = [folder / "libamd_comgr.so.3" for folder in (STAND_IN, ROCM_7)]
    ours, theirs = (partial(figures, under_sid([program, it])) for it in libraries)
    speed_row("dlopen", "COMGR 7.2.4", side_by_side(ours, theirs, repeat=10))
    output(["strip", LIBRARY, "-o", WORK / "stripped.so"])
    with_llvm = (ROCM_7 / "libamd_comgr.so.3", Path("/usr/lib/x86_64-linux-gnu/libLLVM.so.22.1"))
    theirs_size = sum(file.stat().st_size for file in with_llvm)
    size_row("The stripped library", "COMGR 7.2.4 with its LLVM", (WORK / "stripped.so").stat().st_size, theirs_size)


def listing() -> None:
    joined = WORK / "joined.ccob"
    joined.write_bytes(b"".join(file.read_bytes() for file in inputs.compressed_rocblas()))
    theirs = under_sid([LLVM_23 / "bin/clang-offload-bundler", "-type=o", "-list", f"-input={joined}"])
    ids = [entry["id"] for bundle in inputs.listing(joined)[0]["bundles"] for entry in bundle["entries"]]
    require_same(sorted(ids), sorted(output(theirs).split()))
    speed_row("`list` on the 66, concatenated", "LLVM 23's bundler", processes([COMMAND, "list", joined], theirs))


def bundler() -> None:
    small = min(inputs.compressed_hipblaslt(), key=lambda file: file.stat().st_size)
    flags = ["-type=o", "-unbundle", f"-input={small}", f"-targets={ENTRY_ID}gfx90a"]
    ours, theirs = WORK / "ours", WORK / "theirs"
    sides = processes([COMMAND, "bundler", *flags, f"-output={ours}"], [BUNDLER_22, *flags, f"-output={theirs}"], 20)
    require_same(ours.read_bytes(), theirs.read_bytes())
    speed_row("Unbundle a small hipBLASLt file, whole process", "LLVM 22's bundler", sides)

    entries = max(inputs.rocblas_sets(), key=lambda files: sum(file.stat().st_size for file in files.values()))
    sides = processes(
        [COMMAND, "bundler", *inputs.bundling(entries, ours)], [BUNDLER_22, *inputs.bundling(entries, theirs)]
    )
    # The uncompressed size and its hash.
    require_same(ours.read_bytes()[16:32], theirs.read_bytes()[16:32])
    output([COMMAND, "verify", ours])
    speed_row("Bundle rocBLAS's largest set with `-compress`", "LLVM 22's bundler", sides)
    size_row("Its output", "LLVM 22's bundler", ours.stat().st_size, theirs.stat().st_size)


def host_device() -> None:
    flags = (f"-L{LLVM_22}/lib", "-lLLVMOffload")
    ours, theirs = {"LD_LIBRARY_PATH": str(STAND_IN)}, {"LD_LIBRARY_PATH": f"{LLVM_22}/lib"}
    start = [client("benches/clients/start.c", *flags)]
    sides = side_by_side(partial(whole_process, start, ours), partial(whole_process, start, theirs), repeat=20)
    speed_row("Start, find the host and shut down, whole process", "LLVM 22", sides)
    host = client("benches/clients/host.cpp", *flags)
    sides = side_by_side(partial(figures, [host], ours), partial(figures, [host], theirs))
    speed_row("`olGetDeviceInfoSize`", "LLVM 22", sides, "query")
    kernel = client("capi-tests/examples/grid/kernel.c", "-shared", "-fPIC")
    two, one = (partial(figures, ["taskset", "-c", cores, host, kernel], ours) for cores in ("0,1", "0"))
    sides = side_by_side(two, one)
    speed_row("A grid kernel on two cores", "one core", sides, "grid")
    row("Enqueue a fill", duration(sides[0]["enqueue"]), "", "")
    row("Sync an empty queue", duration(sides[0]["sync"]), "", "")


def kernels() -> None:
    ours: Command = [COMMAND, "kernels", inputs.ROCBLAS, "--target", "gfx90a"]
    theirs: Command = [LLVM_22 / "bin/llvm-readelf", "--notes", *inputs.rocblas_code("gfx90a")]
    require_same(len(json.loads(output([*ours, "--json"]))["kernels"]), output(theirs).count(".vgpr_count:"))
    speed_row("`kernels` on rocBLAS's gfx90a code", "llvm-readelf", processes(ours, theirs))


def private_memory(command: Command) -> float:
    """The most anonymous memory seen while polling."""
    most = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
            most = max([most, *(int(line.split()[1]) for line in lines if line.startswith("RssAnon"))])
    return most * 1024.0


def prune() -> None:
    pruned, copy = WORK / "pruned.so", WORK / "copy.so"
    command: Command = [COMMAND, "prune", inputs.ROCBLAS, "--keep", "gfx90a", "-o", pruned]

    def afresh(command: Command) -> Figures:
        Path(command[-1]).unlink(missing_ok=True)
        return whole_process(command)

    sides = side_by_side(partial(afresh, command), partial(afresh, ["cp", inputs.ROCBLAS, copy]))
    copy.unlink()
    speed_row("`prune` rocBLAS to gfx90a", "cp", sides)
    largest = max(bundle["stored_bytes"] for bundle in inputs.listing(inputs.ROCBLAS)[0]["bundles"])
    for label, flags in (("", []), (" with `--compress`", ["--compress"])):
        size_row(f"Its private memory{label}", "the largest bundle", private_memory([*command, *flags]), largest)
        size_row(f"Its output{label}", "the input", pruned.stat().st_size, inputs.ROCBLAS.stat().st_size)


GROUPS = [
    first_kernel,
    first_sgemm,
    unbundle,
    metadata,
    loading,
    listing,
    bundler,
    host_device,
    kernels,
    prune,
    scaling,
    huge,
]


def main() -> None:
    by_name = {group.__name__: group for group in GROUPS}
    if not set(sys.argv[1:]) <= set(by_name):
        sys.exit("the groups are: " + " ".join(by_name))
    subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=ROOT, check=True)
    WORK.mkdir(exist_ok=True)
    row("Job", "OffloadKit", "Reference", "Ratio")
    row(*["---"] * 4)
    for name in sys.argv[1:] or by_name:
        by_name[name]()


if __name__ == "__main__":
    main()

"""How soon a program on AMD's real HIP runtime, and a simulated GPU, has finished its first work."""

import os
import sys
from functools import cache, partial
from pathlib import Path

import inputs
from harness import (
    PEERS,
    ROOT,
    SID,
    STAND_IN,
    WORK,
    Command,
    Figures,
    client,
    figures,
    output,
    require_same,
    side_by_side,
    size_row,
    speed_row,
    with_caches,
)

GPU = "gfx90a"
SIMULATOR = ROOT / "capi-tests/simulator/run.py"
COMGR_NAMES = {"7.0": "COMGR 7.0.2", "7.2": "COMGR 7.2.4"}


@cache
def hip_flags() -> tuple[str | Path, ...]:
    """Builds against HIP 6.4. The simulator can put HIP 7.2 in its place."""
    # The headers lie among Debian unstable's system headers, which must not be found.
    headers = WORK / "amd-headers"
    headers.mkdir(exist_ok=True)
    if not (headers / "hip").exists():
        os.symlink(PEERS / "sid/usr/include/hip", headers / "hip")
    return ("-D__HIP_PLATFORM_AMD__", f"-isystem{headers}", SID / "libamdhip64.so.6", "-Wl,--allow-shlib-undefined")


def warm_starts(program: Path, hip: str, comgr: str, folders: list[Path]) -> list[Figures]:
    """Runs the program on OffloadKit and on AMD's COMGR, each with its own cache on and warm."""
    runs = []
    dispatches = []
    for side, search in (("ours", [STAND_IN, *folders]), ("theirs", folders)):
        simulator: Command = [sys.executable, SIMULATOR, "--gpus", GPU, "--hip", hip, "--comgr", comgr]
        simulator = [*simulator, *(f"--search={folder}" for folder in search)]
        environment = with_caches(f"{program.name}-{hip}-{side}")
        log = WORK / "dispatches.txt"
        output([*simulator, "--dispatches", log, program], environment)
        dispatches.append(log.read_text())
        runs.append(partial(figures, [*simulator, program], environment))
    require_same(dispatches[0], dispatches[1])
    return side_by_side(runs[0], runs[1])


def start_rows(job: str, comgr: str, sides: list[Figures]) -> None:
    reference = f"{COMGR_NAMES[comgr]}, warm"
    speed_row(job, reference, sides)
    size_row("Its peak memory", reference, sides[0]["peak"], sides[1]["peak"])


def first_kernel() -> None:
    kernels = WORK / "kernels.o"
    hip_compiler = ["clang-22", "-x", "hip", "-nogpuinc", "-nogpulib", "-O2", "-fPIC", f"--offload-arch={GPU}"]
    output([*hip_compiler, "-c", ROOT / "capi-tests/hip/kernels.hip", "-o", kernels])
    program = client("benches/clients/first_kernel.cpp", kernels, *hip_flags())
    for hip, comgr in (("6.4", "7.0"), ("7.2", "7.2")):
        start_rows(f"Start to first kernel, HIP {hip}", comgr, warm_starts(program, hip, comgr, []))


def first_sgemm() -> None:
    program = client("benches/clients/first_sgemm.cpp", inputs.ROCBLAS, *hip_flags())
    sides = warm_starts(program, "6.4", "7.2", [inputs.compressed_rocblas_install()])
    start_rows("Start to first SGEMM, compressed rocBLAS, HIP 6.4", "7.2", sides)

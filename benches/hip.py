"""How soon a program on AMD's real HIP runtime, and a simulated GPU, has finished its first work."""

import sys
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import inputs
from harness import Command, Job, client, compare, figures, output, require_same, with_caches
from paths import PEERS, ROCBLAS, ROOT, SID, STAND_IN, WORK
from table import speed_and_memory_rows

GPU = "gfx90a"
SIMULATOR = ROOT / "capi-tests/simulator/run.py"
COMGR_NAMES = {"7.0": "COMGR 7.0.2", "7.2": "COMGR 7.2.4"}


class Releases(NamedTuple):
    """Which of AMD's libraries the simulator loads."""

    hip: str
    comgr: str


class WarmSide(NamedTuple):
    """One side of a comparison, after the run that filled its cache."""

    job: Job
    # The simulator's log of the kernels that were launched.
    dispatches: str


def first_kernel() -> None:
    """A HIP program's start, up to its first kernel."""
    kernels = WORK / "kernels.o"
    hip_compiler = ["clang-22", "-x", "hip", "-nogpuinc", "-nogpulib", "-O2", "-fPIC", f"--offload-arch={GPU}"]
    output([*hip_compiler, "-c", ROOT / "capi-tests/hip/kernels.hip", "-o", kernels])
    program = client("benches/clients/first_kernel.cpp", kernels, *hip_flags())
    for releases in (Releases(hip="6.4", comgr="7.0"), Releases(hip="7.2", comgr="7.2")):
        compare_starts(f"Start to first kernel, HIP {releases.hip}", program, releases, folders=[])


def first_sgemm() -> None:
    """A rocBLAS program's start, up to its first matrix product."""
    program = client("benches/clients/first_sgemm.cpp", ROCBLAS, *hip_flags())
    releases = Releases(hip="6.4", comgr="7.2")
    folders = [inputs.compressed_rocblas_install()]
    compare_starts("Start to first SGEMM, compressed rocBLAS, HIP 6.4", program, releases, folders)


@cache
def hip_flags() -> Command:
    """The flags that build against HIP 6.4. The simulator can put HIP 7.2 in its place."""
    # The headers lie among Debian unstable's system headers, which must not be found.
    headers = WORK / "amd-headers"
    headers.mkdir(exist_ok=True)
    link = headers / "hip"
    if not link.exists():
        link.symlink_to(PEERS / "sid/usr/include/hip")
    return ("-D__HIP_PLATFORM_AMD__", f"-isystem{headers}", SID / "libamdhip64.so.6", "-Wl,--allow-shlib-undefined")


def compare_starts(job: str, program: Path, releases: Releases, folders: list[Path]) -> None:
    """Runs the program on OffloadKit and on AMD's COMGR, each with its own cache on and warm."""
    ours = warm_up("ours", program, releases, [STAND_IN, *folders])
    theirs = warm_up("theirs", program, releases, folders)
    require_same(ours.dispatches, theirs.dispatches)
    reference = f"{COMGR_NAMES[releases.comgr]}, warm"
    speed_and_memory_rows(job, reference, compare(ours.job, theirs.job))


def warm_up(side: str, program: Path, releases: Releases, folders: list[Path]) -> WarmSide:
    """Runs the program once on empty caches. Libraries are looked for in `folders` first."""
    simulator: list[str | Path] = [sys.executable, SIMULATOR, "--gpus", GPU]
    simulator += ["--hip", releases.hip, "--comgr", releases.comgr]
    simulator += [f"--search={folder}" for folder in folders]
    environment = with_caches(f"{program.name}-{releases.hip}-{side}")
    log = WORK / "dispatches.txt"
    output([*simulator, "--dispatches", log, program], environment)
    return WarmSide(job=partial(figures, [*simulator, program], environment), dispatches=log.read_text())

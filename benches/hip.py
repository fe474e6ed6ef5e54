"""How soon a program on AMD's real HIP runtime, and a simulated GPU, has finished its first work."""

import sys
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import inputs
from harness import (
    Command,
    Environment,
    Job,
    client,
    compare,
    figures,
    output,
    require_same,
    whole_process,
    with_caches,
)
from paths import COMMAND, PEERS, ROCBLAS, ROCM_7, ROOT, SID, STAND_IN, WORK
from table import speed_and_memory_rows, speed_row

START_GPU = "gfx942"
# The last of the GPUs in rocBLAS's bundles.
SGEMM_GPU = "gfx90a"
SIMULATOR = ROOT / "capi-tests/simulator/run.py"
COMGR_PATHS = {"7.0": SID / "libamd_comgr.so.3", "7.2": ROCM_7 / "libamd_comgr.so.3"}
COMGR_NAMES = {"7.0": "COMGR 7.0.2", "7.2": "COMGR 7.2.4"}


class Machine(NamedTuple):
    """Which GPU the simulator presents, and which of AMD's libraries it loads."""

    gpu: str
    hip: str
    comgr: str


class WarmSide(NamedTuple):
    """One side of a comparison, after the run that filled its cache."""

    job: Job
    # The simulator's log of the kernels that were launched.
    dispatches: str


@cache
def first_kernel_program() -> Path:
    """A HIP program that launches one kernel."""
    kernels = WORK / "kernels.o"
    hip_compiler = ["clang-22", "-x", "hip", "-nogpuinc", "-nogpulib", "-O2", "-fPIC", f"--offload-arch={START_GPU}"]
    output([*hip_compiler, "-c", ROOT / "capi-tests/hip/kernels.hip", "-o", kernels])
    opener = ROOT / "capi-tests/hip/by_full_path.cpp"
    return client("benches/clients/first_kernel.cpp", kernels, opener, *hip_flags())


def first_kernel() -> None:
    """A HIP program's start, up to its first kernel."""
    program = first_kernel_program()
    for machine in (Machine(START_GPU, hip="6.4", comgr="7.0"), Machine(START_GPU, hip="7.2", comgr="7.2")):
        job = f"Start to first kernel, HIP {machine.hip}"
        compare_starts(job, program, machine, [], {})
        by_full_path = {"COMGR_TO_OPEN": str(COMGR_PATHS[machine.comgr])}
        compare_starts(f"{job}, COMGR opened by its full path", program, machine, [], by_full_path)


def first_sgemm() -> None:
    """A rocBLAS program's start, up to its first matrix product."""
    program = client("benches/clients/first_sgemm.cpp", ROCBLAS, *hip_flags())
    machine = Machine(SGEMM_GPU, hip="6.4", comgr="7.2")
    folders = [inputs.compressed_rocblas_install()]
    compare_starts("Start to first SGEMM, compressed rocBLAS, HIP 6.4", program, machine, folders, {})


def cost_of_run() -> None:
    """What the auditor costs a program that has no use for it."""
    audited = {"LD_AUDIT": str(STAND_IN / "liboffloadkit_auditor.so")}
    calls = client("benches/clients/library_calls.cpp", "-fno-builtin", "-Wl,-z,lazy")
    sides = compare(partial(figures, [COMMAND, "run", calls]), partial(figures, [calls]), repeat=3)
    speed_row("A call into another library, under `run`", "without", sides)
    sides = compare(partial(whole_process, ["true"], audited), partial(whole_process, ["true"]), repeat=30)
    speed_row("A child that does nothing, under `run`", "without", sides)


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


def compare_starts(job: str, program: Path, machine: Machine, folders: list[Path], variables: Environment) -> None:
    """Runs the program with and without `offloadkit run`, each with its own cache on and warm.

    Libraries are looked for in `folders` first.
    """
    simulator: list[str | Path] = [sys.executable, SIMULATOR, "--gpus", machine.gpu]
    simulator += ["--hip", machine.hip, "--comgr", machine.comgr]
    simulator += [f"--search={folder}" for folder in folders]
    ours = warm_up([COMMAND, "run", *simulator], program, {**with_caches("ours"), **variables})
    theirs = warm_up(simulator, program, {**with_caches("theirs"), **variables})
    require_same(ours.dispatches, theirs.dispatches)
    reference = f"{COMGR_NAMES[machine.comgr]}, warm"
    speed_and_memory_rows(job, reference, compare(ours.job, theirs.job, repeat=2))


def warm_up(simulator: Command, program: Path, environment: Environment) -> WarmSide:
    """Runs the program once on empty caches."""
    log = WORK / "dispatches.txt"
    output([*simulator, "--dispatches", log, program], environment)
    return WarmSide(job=partial(figures, [*simulator, program], environment), dispatches=log.read_text())

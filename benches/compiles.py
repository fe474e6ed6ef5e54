"""Compiles in our workers, beside the same compiles in AMD's own libraries."""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from harness import Command, Comparison, Environment, Figures, client, compare, figures, with_caches
from hip import COMGR_NAMES, SIMULATOR, START_GPU, first_kernel_program, hip_flags
from paths import COMMAND, PEERS, ROCM_7, SID
from table import MEGABYTE, row, size_row, speed_row

SOURCE = "benches/clients/compiles.cpp"
FFT_LENGTHS = ["8192", "10000", "65536", "100000"]
# rocFFT would otherwise start helper processes of its own, and use the kernels that it comes with.
ROCFFT_SETTINGS = {"ROCFFT_RTC_PROCESS": "0", "ROCFFT_RTC_CACHE_READ_DISABLE": "1"}


def threads() -> None:
    """Sixteen different programs, from one thread and from two."""
    libraries = [
        ("hipRTC 6.4", "6.4", (SID / "libhiprtc.so.6",)),
        ("hipRTC 7.2", "7.2", (ROCM_7 / "libhiprtc.so.7",)),
        (COMGR_NAMES["7.2"], "7.2", ("-DDIRECT", ROCM_7 / "libamd_comgr.so.3")),
    ]
    for name, hip, flags in libraries:
        program = client(SOURCE, "-pthread", "-Wl,--as-needed", *flags, *hip_flags())
        two, one = (first_runs(hip, [program, count]) for count in ("2", "1"))
        speed_row(f"16 compiles on two threads, {name}", "AMD's", two, digits=2)
        speed_row("The same on one thread", "AMD's", one, digits=2)
        size_row("The caller's peak memory", "AMD's", two.ours["peak"], two.theirs["peak"])
        peak, private = (two.ours[figure] / MEGABYTE for figure in ("worker_peak", "worker_private"))
        row("Each worker's peak memory", f"{peak:.0f} MB, of which {private:.0f} MB are its own")


def first_starts() -> None:
    """Whole processes on empty caches: a HIP program's start, and rocFFT's first plans."""
    for hip in ("6.4", "7.2"):
        sides = first_runs(hip, ["--time", first_kernel_program()])
        speed_row(f"First start with empty caches, HIP {hip}", "AMD's", sides, digits=2)

    folders = [PEERS / "corpus" / package for package in ("librocfft0", "libsqlite3-0")]
    program = client("capi-tests/hip/fft.cpp", folders[0] / "librocfft.so.0", *hip_flags())
    command: Command = ["--time", *(f"--search={folder}" for folder in folders), program, *FFT_LENGTHS]
    sides = first_runs("6.4", command, ROCFFT_SETTINGS)
    speed_row("rocFFT's first run of four transforms, HIP 6.4", "AMD's", sides, digits=2)


def first_runs(hip: str, command: Command, settings: Environment | None = None) -> Comparison:
    """Runs a command on the simulator with and without `offloadkit run`, on new caches each time."""

    def run(starter: Sequence[str | Path]) -> Figures:
        simulator: Command = [*starter, sys.executable, SIMULATOR, "--gpus", START_GPU, "--hip", hip]
        environment = {**with_caches("first"), **(settings or {})}
        return figures([*simulator, *command], environment)

    return compare(partial(run, [COMMAND, "run"]), partial(run, []))

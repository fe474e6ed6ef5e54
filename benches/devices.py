"""OffloadKit's host device beside that of LLVM's liboffload, with one client running on each."""

from functools import partial
from pathlib import Path

from harness import client, compare, figures, whole_process
from paths import LLVM_22, STAND_IN
from table import duration, row, speed_row

LINK_FLAGS = (f"-L{LLVM_22}/lib", "-lLLVMOffload")
ON_OURS = {"LD_LIBRARY_PATH": str(STAND_IN)}
ON_LLVMS = {"LD_LIBRARY_PATH": f"{LLVM_22}/lib"}


def host_device() -> None:
    """Starting the runtime, a query, and the host's queues and kernels."""
    start = client("benches/clients/start.c", *LINK_FLAGS)
    sides = compare(partial(whole_process, [start], ON_OURS), partial(whole_process, [start], ON_LLVMS), repeat=20)
    speed_row("Start, list the devices and shut down, whole process", "LLVM 22", sides)

    host = client("benches/clients/host.cpp", *LINK_FLAGS)
    sides = compare(partial(figures, [host], ON_OURS), partial(figures, [host], ON_LLVMS))
    speed_row("`olGetDeviceInfoSize`", "LLVM 22", sides, figure="query")

    queues_and_kernels(host)


def queues_and_kernels(host: Path) -> None:
    """Rows with no counterpart in LLVM. The kernel's reference is our own library on one core."""
    kernel = client("capi-tests/examples/grid/kernel.c", "-shared", "-fPIC")
    two_cores = partial(figures, ["taskset", "-c", "0,1", host, kernel], ON_OURS)
    one_core = partial(figures, ["taskset", "-c", "0", host, kernel], ON_OURS)
    sides = compare(two_cores, one_core)
    speed_row("A grid kernel on two cores", "one core", sides, figure="grid")
    row("Enqueue a fill", duration(sides.ours["enqueue"]))
    row("Sync an empty queue", duration(sides.ours["sync"]))

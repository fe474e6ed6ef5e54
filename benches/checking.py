"""`check` and `doctor`, beside reading the same bytes in other ways."""

import os
import shutil
import subprocess
import time
from functools import partial
from pathlib import Path

from harness import Command, Figures, compare, compare_processes, output, whole_process
from paths import COMMAND, PEERS, ROCBLAS, WORK, XGBOOST
from table import speed_row

ENVIRONMENT_PACKAGES = ("librocblas4", "libhipblaslt1", "librocrand1", "bitsandbytes")
GIGABYTE = 1e9


def check() -> None:
    """Judging every kernel of a CUDA wheel, and of a ROCm library."""
    sides = compare_processes([COMMAND, "check", XGBOOST, "--target", "sm_90"], ["unzip", "-tqq", XGBOOST])
    speed_row("`check` xgboost's wheel", "unzip -t", sides)
    sides = compare_processes([COMMAND, "check", ROCBLAS, "--target", "gfx90a"], [COMMAND, "kernels", ROCBLAS])
    speed_row("`check` rocBLAS's library", "our `kernels`", sides)


def doctor() -> None:
    """A machine with a GPU of each vendor, and an environment of real packages for both."""
    folder = environment()
    size = sum(file.stat().st_size for file in folder.rglob("*") if not file.is_symlink())
    ours: Command = [COMMAND, "doctor", folder, "--target", "gfx90a,sm_90"]
    theirs: Command = ["find", folder, "-type", "f", "-exec", "cat", "{}", "+"]
    sides = compare(partial(with_any_answer, ours), partial(whole_process, theirs))
    speed_row(f"`doctor` on {size / GIGABYTE:.1f} GB of packages", "cat", sides)


def environment() -> Path:
    """A folder with hard links to several packages' files, and xgboost unpacked."""
    folder = WORK / "environment"
    shutil.rmtree(folder, ignore_errors=True)
    for name in ENVIRONMENT_PACKAGES:
        shutil.copytree(PEERS / "corpus" / name, folder / name, symlinks=True, copy_function=os.link)
    output(["unzip", "-q", XGBOOST, "-d", folder])
    return folder


def with_any_answer(command: Command) -> Figures:
    """Times a command that may answer yes or no."""
    start = time.perf_counter()
    status = subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode
    if status not in (0, 1):
        raise RuntimeError(f"{command[0]} failed")
    return {"seconds": time.perf_counter() - start}

"""The Python package beside the C API that it calls."""

import sys
from functools import partial
from pathlib import Path

import inputs
from harness import Job, client, compare, figures, require_same
from paths import LIBRARY, ROCBLAS, ROOT
from table import duration, row, speed_row

TARGET = "gfx90a:sramecc+:xnack-"


def reading() -> None:
    """Reading one GPU's entries. A second thread helps only if the GIL is released."""
    compressed = inputs.compressed_rocblas_install() / ROCBLAS.name
    program = client("benches/clients/read_entries.cpp", LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}")
    for name, library in {"rocBLAS": ROCBLAS, "compressed rocBLAS": compressed}.items():
        sides = compare(in_python(library, threads=1), partial(figures, [program, library, TARGET]), repeat=3)
        require_same(sides.ours["bytes"], sides.theirs["bytes"])
        speed_row(f"Read gfx90a's code of {name} from Python", "from C", sides)

    sides = compare(in_python(compressed, threads=2), in_python(compressed, threads=1))
    speed_row("The same on two Python threads", "one", sides)


def launching() -> None:
    """A launch with two memories and two numbers, on the host and on the double of NVIDIA's driver."""
    program = client("benches/clients/launches.cpp", LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}")
    host_kernels = client("capi-tests/ol/host_kernels.c", "-shared", "-fPIC")
    double = client("capi-tests/drivers/cuda_double.cpp", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1")
    script = [sys.executable, str(ROOT / "benches/clients/launches.py")]
    for place, operands, settings in [
        ("the host", ["host", str(host_kernels)], {}),
        ("a double", ["cuda", str(ROOT / "capi-tests/fixtures/kernels.ptx")], {"LD_PRELOAD": str(double)}),
    ]:
        ours = partial(figures, [*script, *operands], {**on_release_build(), **settings})
        sides = compare(ours, partial(figures, [program, *operands], settings))
        from_c = sides.theirs["seconds"]
        jobs = {"seconds": f"A launch from Python, on {place}", "with_arrays": "The same with two buffers"}
        for figure in sides.ours:
            taken = sides.ours[figure]
            row(jobs[figure], duration(taken), f"{duration(from_c)} (from C)", f"{duration(taken - from_c)} more")


def on_release_build() -> dict[str, str]:
    """The settings for the checkout's package, which takes the newer of cargo's builds."""
    LIBRARY.touch()
    return {"PYTHONPATH": str(ROOT / "python")}


def in_python(library: Path, threads: int) -> Job:
    """The job of clients/read_entries.py, with the checkout's package on the release build."""
    command = [sys.executable, str(ROOT / "benches/clients/read_entries.py"), str(library), TARGET, str(threads)]
    return partial(figures, command, on_release_build())

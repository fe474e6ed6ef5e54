"""The Python package beside the C API that it calls."""

import sys
from functools import partial
from pathlib import Path

import inputs
from harness import Job, client, compare, figures, require_same
from paths import LIBRARY, ROCBLAS, ROOT
from table import speed_row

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


def in_python(library: Path, threads: int) -> Job:
    """The job of clients/read_entries.py, with the checkout's package on the release build."""
    # The package takes the newer of cargo's builds.
    LIBRARY.touch()
    command = [sys.executable, str(ROOT / "benches/clients/read_entries.py"), str(library), TARGET, str(threads)]
    return partial(figures, command, {"PYTHONPATH": str(ROOT / "python")})

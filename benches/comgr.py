"""OffloadKit's library beside AMD's COMGR, with one client running on each."""

from functools import partial
from pathlib import Path

import inputs
from harness import (
    Command,
    Comparison,
    Environment,
    best_of,
    client,
    compare,
    figures,
    output,
    require_same,
    under_sid,
    with_caches,
)
from paths import LIBLLVM_22, LIBRARY, ROCM_7, SID, STAND_IN, WORK
from table import size_row, speed_and_memory_rows, speed_row

SONAME = "libamd_comgr.so.3"
REFERENCE = "COMGR 7.2.4"
# Room for all the strings in the metadata of one of rocBLAS's code objects.
METADATA_TEXT_SIZE = 8 << 20


def unbundle() -> None:
    """The UNBUNDLE action. gfx1100 comes early in rocBLAS's bundles, and gfx90a last."""
    rocblas = inputs.compressed_rocblas()
    hipblaslt = inputs.compressed_hipblaslt()
    unbundle_rows("gfx1100", "rocBLAS's 66 bundles", rocblas)
    unbundle_rows("gfx90a", "rocBLAS's 66 bundles", rocblas)
    unbundle_rows("gfx90a", "hipBLASLt's compressed files", hipblaslt)


def metadata() -> None:
    """Visiting every node of many code objects' metadata."""
    arguments: Command = ["metadata", "-", *inputs.rocblas_code("gfx90a")]
    compare_libraries("Visit all metadata of rocBLAS's gfx90a code", arguments, METADATA_TEXT_SIZE, {REFERENCE: {}})


def loading() -> None:
    """How long the library takes to load, and how large it is."""
    program = client("benches/clients/load.cpp")
    ours = partial(figures, under_sid([program, STAND_IN / SONAME]))
    theirs = partial(figures, under_sid([program, ROCM_7 / SONAME]))
    speed_row("dlopen", REFERENCE, compare(ours, theirs, repeat=10))

    stripped = WORK / "stripped.so"
    output(["strip", LIBRARY, "-o", stripped])
    their_size = (ROCM_7 / SONAME).stat().st_size + LIBLLVM_22.stat().st_size
    size_row("The stripped library", f"{REFERENCE} with its LLVM", stripped.stat().st_size, their_size)


def unbundle_rows(target: str, files_name: str, files: list[Path]) -> None:
    """Takes one target out of each file. AMD's COMGR caches this action, so it runs with and without that."""
    output_size = inputs.largest_entry_size(files, target)
    arguments: Command = ["unbundle", inputs.entry_id(target), *files]
    references: dict[str, Environment] = {
        f"{REFERENCE}, cache off": {},
        # The first round fills the cache, and the least of the rounds counts.
        f"{REFERENCE}, warm": with_caches("unbundle"),
    }
    compare_libraries(f"UNBUNDLE {target} from {files_name}", arguments, output_size, references)


def compare_libraries(job: str, arguments: Command, output_size: int, references: dict[str, Environment]) -> None:
    """Runs clients/comgr.cpp on our library, and then on AMD's under each of the named settings."""
    program = client("benches/clients/comgr.cpp", SID / SONAME, "-Wl,--allow-shlib-undefined")
    settings = {"OUTPUT_SIZE": str(output_size)}
    on_ours = under_sid([program, *arguments], first=STAND_IN)
    on_amds = under_sid([program, *arguments], first=ROCM_7)

    ours = best_of(partial(figures, on_ours, settings))
    for reference, their_settings in references.items():
        theirs = best_of(partial(figures, on_amds, {**settings, **their_settings}))
        require_same(ours["hash"], theirs["hash"])
        speed_and_memory_rows(job, reference, Comparison(ours, theirs))

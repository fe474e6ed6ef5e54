"""How time and memory grow with made-up inputs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import made_up
from harness import Command, Figures, best_of, client, compare, output, require_same, usage
from inputs import entry_id
from paths import BUNDLER_22, COMMAND, LIBRARY, WORK
from table import MEGABYTE, duration, row, speed_and_memory_rows

# More than 32 bits can count.
HUGE_ENTRY_SIZE = 4_500_000_000


def scaling() -> None:
    """Each job at one size and at a tenth of it. Growth far above ten times is a fault."""
    prune_flags = ("--keep", "gfx1100", "--dry-run")
    growth_on_file(made_up.bundles, 20_000, "verify")
    growth_on_file(made_up.bundles, 20_000, "check", "--target", "gfx1100")
    growth_on_file(made_up.bundles, 20_000, "prune", *prune_flags)
    growth_on_file(made_up.entries, 200_000, "list")
    growth_on_file(made_up.entries, 200_000, "prune", *prune_flags)
    growth_on_file(made_up.notes, 200_000, "kernels")
    growth_on_file(made_up.kernels, 200_000, "kernels")

    handles = client("benches/clients/handles.cpp", LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}")
    handle_count = 1_000_000
    growth(f"{handle_count:,} live data handles", handle_count, lambda count: [handles, str(count)])


def huge() -> None:
    """Unbundling an entry that starts beyond 4 GiB, from a version 3 bundle that we write."""
    bundle = write_huge_bundle()
    our_output = WORK / "ours"
    their_output = WORK / "theirs"
    flags = ["-type=bc", "-unbundle", f"-input={bundle}", f"-targets={entry_id('gfx90a')}"]
    ours = partial(usage, [COMMAND, "bundler", *flags, f"-output={our_output}"])
    theirs = partial(usage, [BUNDLER_22, *flags, f"-output={their_output}"])
    sides = compare(ours, theirs)

    for written in (our_output, their_output):
        require_same(written.read_bytes(), made_up.SAMPLE.read_bytes())
    speed_and_memory_rows("Unbundle the last entry of 4.5 GB", "LLVM 22's bundler", sides)


def growth_on_file(make: Callable[[int], bytes], count: int, subcommand: str, *flags: str) -> None:
    """Measures a subcommand's growth on the files that `make` gives."""
    things = make.__name__

    def command_for(size: int) -> Command:
        file = WORK / f"{things}-{size}"
        file.write_bytes(make(size))
        return [COMMAND, subcommand, file, *flags]

    growth(f"`{subcommand}` on {count:,} {things}", count, command_for)


def growth(job: str, count: int, command_for: Callable[[int], Command]) -> None:
    """Prints the row of a job at `count` and at a tenth of that."""
    large_command = command_for(count)
    small_command = command_for(count // 10)
    large = best_of(partial(usage, large_command))
    small = best_of(partial(usage, small_command))
    time_ratio = large["seconds"] / small["seconds"]
    memory_ratio = large["peak"] / small["peak"]
    row(job, cell(large), f"{cell(small)} (a tenth)", f"{time_ratio:.1f}, {memory_ratio:.1f} times")


def cell(measured: Figures) -> str:
    """A time and a peak memory, as one cell of the table."""
    return f"{duration(measured['seconds'])}, {measured['peak'] / MEGABYTE:.0f} MB"


def write_huge_bundle() -> Path:
    """A compressed bundle with a huge entry of zeros for gfx906, and then the sample's bytes for gfx90a."""
    filler = WORK / "filler"
    with filler.open("wb") as sparse:
        sparse.truncate(HUGE_ENTRY_SIZE)

    bundle = WORK / "huge.ccob"
    targets = f"-targets={entry_id('gfx906')},{entry_id('gfx90a')}"
    files = [f"-input={filler}", f"-input={made_up.SAMPLE}", f"-output={bundle}"]
    output([COMMAND, "bundler", "-type=bc", "-compress", targets, *files])
    filler.unlink()
    output([COMMAND, "verify", bundle])
    return bundle

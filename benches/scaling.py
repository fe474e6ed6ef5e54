"""How time and memory grow with made-up inputs."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

import made_up
from harness import Command, Figures, Job, best_of, client, compare, output, require_same, usage
from inputs import entry_id
from paths import BUNDLER_22, COMMAND, LIBRARY, WORK
from table import MEGABYTE, duration, row, speed_and_memory_rows

# More than 32 bits can count.
HUGE_ENTRY_SIZE = 4_500_000_000

# Ten times a usual size: that of rocBLAS's folder, of a large CUDA library, and of a full cache.
FILE_COUNT = 20_000
FATBIN_COUNT = 10_000
CACHE_ENTRY_COUNT = 40_960

PRUNED = WORK / "pruned-made-up"
# The private memory that each job here may have. Mapped input does not count.
MEMORY_CAP = 512 * 2**20
CAPPED: Command = ["prlimit", f"--data={MEMORY_CAP}", COMMAND]

# The flags of each subcommand.
Jobs = dict[str, Command]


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
    growth_on_file(made_up.tar_members, FILE_COUNT, "check", "--target", "gfx1100")
    growth_on_file(made_up.aks2_images, 20_000, "check", "--target", "gfx1100")
    growth_on_file(made_up.arrays, FATBIN_COUNT, "check", "--target", "sm_86")
    growth_on_file(made_up.ptx_lines, 2_000_000, "check", "--target", "sm_86")

    handles = client("benches/clients/handles.cpp", LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}")
    handle_count = 1_000_000
    growth(f"{handle_count:,} live data handles", handle_count, lambda count: partial(usage, [handles, str(count)]))


def many_files() -> None:
    """How the jobs on a whole install grow with its files, in a folder and in a wheel."""
    jobs = usual_jobs("gfx1100")
    folder_jobs = {**jobs, "doctor": ["--target", "gfx1100"]}
    growth_of_jobs("files in a folder", FILE_COUNT, partial(write_folder, made_up.files), folder_jobs)
    wheel_jobs: Jobs = {**jobs, "split": ["--group", "old=gfx906", "--group", "new=gfx1100", "-o", PRUNED]}
    growth_of_jobs("members of a wheel", FILE_COUNT, write_wheel, wheel_jobs)


def many_fatbins() -> None:
    """How the jobs on a linked library grow with its fatbins."""
    jobs: Jobs = {**usual_jobs("sm_86"), "prune --compress --level 3": ["-o", PRUNED / "new"]}
    growth_of_jobs("fatbins in a library", FATBIN_COUNT, partial(write_file, made_up.fatbins), jobs)


def many_cache_entries() -> None:
    """How counting and clearing grow with the cache's entries."""

    def on_new_cache(count: int, *flags: str) -> Figures:
        folder = write_folder(made_up.cache_entries, count)
        return usage([*CAPPED, "cache", *flags], {"OFFLOADKIT_CACHE_DIR": str(folder)})

    things = f"{CACHE_ENTRY_COUNT:,} cache entries"
    growth(f"`cache` on {things}", CACHE_ENTRY_COUNT, lambda count: partial(on_new_cache, count))
    growth(f"`cache --clear` on {things}", CACHE_ENTRY_COUNT, lambda count: partial(on_new_cache, count, "--clear"))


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

    def job_for(size: int) -> Job:
        return partial(usage, [*CAPPED, subcommand, write_file(make, size), *flags])

    growth(f"`{subcommand}` on {count:,} {make.__name__.replace('_', ' ')}", count, job_for)


def usual_jobs(gpu: str) -> Jobs:
    """The flags of `list`, `check` and `prune` for one GPU."""
    return {"list": [], "check": ["--target", gpu], "prune": ["--keep", gpu, "-o", PRUNED / "new"]}


def growth_of_jobs(things: str, count: int, write: Callable[[int], Path], jobs: Jobs) -> None:
    """Measures the growth of each subcommand, with its flags, on the inputs that `write` makes."""
    written = {size: write(size) for size in (count, count // 10)}

    def job_for(subcommand: str, flags: Command, size: int) -> Job:
        return partial(usage_without_old_output, [*CAPPED, *subcommand.split(), written[size], *flags])

    for subcommand, flags in jobs.items():
        growth(f"`{subcommand}` on {count:,} {things}", count, partial(job_for, subcommand, flags))


def usage_without_old_output(command: Command) -> Figures:
    """Measures a command that may write under PRUNED, without the time to free what is there."""
    shutil.rmtree(PRUNED, ignore_errors=True)
    return usage(command)


def write_file(make: Callable[[int], bytes], count: int) -> Path:
    """Writes the file that `make` gives."""
    file = WORK / f"{make.__name__}-{count}"
    file.write_bytes(make(count))
    return file


def write_wheel(count: int) -> Path:
    """Writes a wheel of `count` members, under a name that `split` can read."""
    wheel = WORK / f"demo-1-{count}-py3-none-any.whl"
    wheel.write_bytes(made_up.members(count))
    return wheel


def write_folder(make: Callable[[int], dict[str, bytes]], count: int) -> Path:
    """Makes a new folder of the files that `make` gives. It is private, as the cache's must be."""
    folder = WORK / f"{make.__name__}-{count}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700)
    for name, content in make(count).items():
        file = folder / name
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(content)
    return folder


def growth(job: str, count: int, job_for: Callable[[int], Job]) -> None:
    """Prints the row of a job at `count` and at a tenth of that."""
    large = best_of(job_for(count))
    small = best_of(job_for(count // 10))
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

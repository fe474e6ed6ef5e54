"""Prints the results as a Markdown table, a row at a time."""

from harness import Comparison

MEGABYTE = 1e6
# In seconds, longest first.
TIME_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6}
NANOSECOND = 1e-9


def duration(seconds: float) -> str:
    """A time to three digits, in the longest unit that it fills."""
    for unit, length in TIME_UNITS.items():
        if seconds >= length:
            return f"{seconds / length:.3g} {unit}"
    return f"{seconds / NANOSECOND:.3g} ns"


def row(job: str, ours: str, reference: str = "", ratio: str = "") -> None:
    """Prints a row at once, since the next may take minutes."""
    print(f"| {job} | {ours} | {reference} | {ratio} |", flush=True)


def heading() -> None:
    """Prints the names of the columns."""
    row("Job", "OffloadKit", "Reference", "Ratio")
    row("---", "---", "---", "---")


def speed_row(job: str, reference: str, sides: Comparison, figure: str = "seconds") -> None:
    """Prints two times, and how many times as fast we are."""
    ours = sides.ours[figure]
    theirs = sides.theirs[figure]
    row(job, duration(ours), f"{duration(theirs)} ({reference})", f"{theirs / ours:.1f}x")


def size_row(job: str, reference: str, ours: float, theirs: float) -> None:
    """Prints two sizes, given in bytes, and ours as a share of theirs."""
    row(job, f"{ours / MEGABYTE:.4g} MB", f"{theirs / MEGABYTE:.4g} MB ({reference})", f"{ours / theirs:.1%}")


def speed_and_memory_rows(job: str, reference: str, sides: Comparison) -> None:
    """Prints a job's time, and under it the job's peak memory."""
    speed_row(job, reference, sides)
    size_row("Its peak memory", reference, sides.ours["peak"], sides.theirs["peak"])

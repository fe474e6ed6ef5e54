"""Prints the results as a Markdown table, a row at a time."""

from typing import NamedTuple

from harness import Comparison

MEGABYTE = 1e6
# In seconds, longest first.
TIME_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6}
NANOSECOND = 1e-9


class Speed(NamedTuple):
    """The two sides' times for one job, in seconds."""

    ours: float
    theirs: float

    @property
    def ratio(self) -> float:
        """How many times as fast we are."""
        return self.theirs / self.ours


# Each row of times so far, by its job and its reference.
measured_speeds: dict[tuple[str, str], Speed] = {}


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


def speed_row(job: str, reference: str, sides: Comparison, figure: str = "seconds", digits: int = 1) -> None:
    """Prints two times, and how many times as fast we are."""
    speed = Speed(sides.ours[figure], sides.theirs[figure])
    measured_speeds[job, reference] = speed
    row(job, duration(speed.ours), f"{duration(speed.theirs)} ({reference})", f"{speed.ratio:.{digits}f}x")


def size_row(job: str, reference: str, ours: float, theirs: float) -> None:
    """Prints two sizes, given in bytes, and ours as a share of theirs."""
    row(job, f"{ours / MEGABYTE:.4g} MB", f"{theirs / MEGABYTE:.4g} MB ({reference})", f"{ours / theirs:.1%}")


def speed_and_memory_rows(job: str, reference: str, sides: Comparison) -> None:
    """Prints a job's time, and under it the job's peak memory."""
    speed_row(job, reference, sides)
    size_row("Its peak memory", reference, sides.ours["peak"], sides.theirs["peak"])

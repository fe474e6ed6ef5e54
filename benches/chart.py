"""Draws the headline rows as the README's bar chart."""

from html import escape
from typing import NamedTuple

from paths import ROOT
from table import duration, measured_speeds

CHART = ROOT / "docs/speed.svg"


class Headline(NamedTuple):
    """A bar's label, and the row that it shows."""

    label: str
    job: str
    reference: str


HEADLINES = [
    Headline("Start a HIP 6.4 program", "Start to first kernel, HIP 6.4", "COMGR 7.0.2, warm"),
    Headline("Start a HIP 7.2 program", "Start to first kernel, HIP 7.2", "COMGR 7.2.4, warm"),
    Headline("Start rocBLAS", "Start to first SGEMM, compressed rocBLAS, HIP 6.4", "COMGR 7.2.4, warm"),
    Headline("Unbundle rocBLAS for gfx1100", "UNBUNDLE gfx1100 from rocBLAS's 66 bundles", "COMGR 7.2.4, warm"),
    Headline("Unbundle rocBLAS for gfx90a", "UNBUNDLE gfx90a from rocBLAS's 66 bundles", "COMGR 7.2.4, warm"),
    Headline("Read all kernel metadata", "Visit all metadata of rocBLAS's gfx90a code", "COMGR 7.2.4"),
    Headline("Report on rocBLAS's kernels", "`kernels` on rocBLAS's gfx90a code", "llvm-readelf"),
    Headline("Shrink rocBLAS's folder", "`prune` rocBLAS's folder to gfx90a", "cp -a, and sync"),
]

# In pixels.
WIDTH = 860
MARGIN = 16
GAP = 8
ROW_HEIGHT = 28
BAR_HEIGHT = 18
BARS_LEFT = 220
LONGEST_BAR = 270
TEXT_BASELINE = 14

BAR_COLOUR = "#2f6fb5"
LINE_COLOUR = "#999"


def draw_if_measured() -> None:
    """Writes the chart, if this run has measured all its rows."""
    if not all((headline.job, headline.reference) in measured_speeds for headline in HEADLINES):
        return
    speeds = [measured_speeds[headline.job, headline.reference] for headline in HEADLINES]
    pixels_per_time = LONGEST_BAR / max(speed.ratio for speed in speeds)
    first_top = MARGIN + ROW_HEIGHT
    bottom = first_top + len(HEADLINES) * ROW_HEIGHT

    shapes = [
        '<rect width="100%" height="100%" fill="white"/>',
        text(MARGIN, MARGIN, "How many times as fast as the reference. The line marks equal speed."),
    ]
    for index, (headline, speed) in enumerate(zip(HEADLINES, speeds)):
        top = first_top + index * ROW_HEIGHT
        length = round(speed.ratio * pixels_per_time)
        times = f"{duration(speed.ours)}, against {duration(speed.theirs)}"
        shapes.append(text(MARGIN, top, headline.label))
        shapes.append(f'<rect x="{BARS_LEFT}" y="{top}" width="{length}" height="{BAR_HEIGHT}" fill="{BAR_COLOUR}"/>')
        shapes.append(text(BARS_LEFT + length + GAP, top, f"{speed.ratio:.1f}x: {times} ({headline.reference})"))
    equal = BARS_LEFT + round(pixels_per_time)
    shapes.append(f'<path d="M{equal} {first_top - GAP}V{bottom}" stroke="{LINE_COLOUR}"/>')

    size = f'viewBox="0 0 {WIDTH} {bottom + MARGIN}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    CHART.write_text("\n".join([opening, *shapes, "</svg>\n"]))


def text(left: int, top: int, words: str) -> str:
    """A line of text, level with a bar that has the same top."""
    return f'<text x="{left}" y="{top + TEXT_BASELINE}">{escape(words)}</text>'

"""Shrinking real wheels."""

import json
import shutil

from commands import file_size
from harness import Command, Comparison, Figures, output, whole_process
from paths import COMMAND, PEERS, WORK, XGBOOST
from table import size_row, speed_row

RESULTS = WORK / "wheels"
BITSANDBYTES_PLATFORMS = {"AArch64": "manylinux_2_24_aarch64", "Windows": "win_amd64"}


def wheels() -> None:
    """Each job takes many seconds, so it runs once."""
    repack = 'unzip -q "$0" -d "$1/tree" && cd "$1/tree" && zip -qr ../again.zip .'
    theirs = afresh(["sh", "-c", repack, XGBOOST, RESULTS])
    for flags in ("--compress --driver 550", "--compress"):
        ours = afresh([COMMAND, "prune", XGBOOST, *flags.split(), "-o", RESULTS])
        speed_row(f"`prune {flags}` xgboost's wheel", "unzip and zip", Comparison(ours, theirs))
        size_row("Its output", "the input", file_size(RESULTS / XGBOOST.name), file_size(XGBOOST))

    for host, platform in BITSANDBYTES_PLATFORMS.items():
        wheel = PEERS / f"corpus/bitsandbytes-0.51.0-py3-none-{platform}.whl"
        report = json.loads(output([COMMAND, "prune", wheel, "--keep", "sm_90", "--dry-run", "--json"]))
        job = f"bitsandbytes' wheel for {host}, pruned to sm_90"
        size_row(job, "the input", report["bytes_after"], report["bytes_before"])


def afresh(command: Command) -> Figures:
    """Times a command that writes into an empty folder."""
    shutil.rmtree(RESULTS, ignore_errors=True)
    RESULTS.mkdir()
    return whole_process(command)

"""Measures OffloadKit beside the tools that it replaces, and prints a table: python3 benches/run.py [GROUP...].

docs/benchmarks.md has the results and the method.
"""

import subprocess
import sys

import chart
import checking
import commands
import compiles
import devices
import from_python
import hip
import nvidia
import scaling
import table
import wheels
from paths import ROOT, WORK

import comgr

# Each group prints a few rows. With no arguments, all of them run in this order.
GROUPS = {
    "first_kernel": hip.first_kernel,
    "first_sgemm": hip.first_sgemm,
    "cost_of_run": hip.cost_of_run,
    "threads": compiles.threads,
    "first_starts": compiles.first_starts,
    "unbundle": comgr.unbundle,
    "metadata": comgr.metadata,
    "loading": comgr.loading,
    "listing": commands.listing,
    "bundler": commands.bundler,
    "host_device": devices.host_device,
    "kernels": commands.kernels,
    "check": checking.check,
    "doctor": checking.doctor,
    "prune": commands.prune,
    "prune_folder": commands.prune_folder,
    "wheels": wheels.wheels,
    "nvidia": nvidia.nvidia,
    "python": from_python.reading,
    "launches": from_python.launching,
    "scaling": scaling.scaling,
    "many_files": scaling.many_files,
    "many_fatbins": scaling.many_fatbins,
    "many_cache_entries": scaling.many_cache_entries,
    "huge": scaling.huge,
}


def main() -> None:
    """Makes a release build, and runs the groups that the arguments name."""
    names = sys.argv[1:] or list(GROUPS)
    if any(name not in GROUPS for name in names):
        sys.exit("the groups are: " + " ".join(GROUPS))

    subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=ROOT, check=True)
    WORK.mkdir(exist_ok=True)
    table.heading()
    for name in names:
        GROUPS[name]()
    chart.draw_if_measured()


if __name__ == "__main__":
    main()

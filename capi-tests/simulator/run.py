#!/usr/bin/env python3
"""Runs a program on AMD's real HIP runtime and simulated GPUs. No GPU instruction is executed.

Needs `scripts/peers install` and `scripts/peers unpack`. See docs/hardware.md.
"""

import argparse
import hashlib
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from topology import write_topology

SOURCES = Path(__file__).resolve().parent
ROOT = SOURCES.parent.parent
PEERS = Path(subprocess.check_output([ROOT / "scripts/peers", "dir"], text=True).strip())
SID = PEERS / "sid/usr/lib/x86_64-linux-gnu"
ROCM_7 = PEERS / "rocm7/usr/lib/x86_64-linux-gnu"
ROCM_5 = PEERS / "rocm5/usr/lib/x86_64-linux-gnu"
EXTRAS = PEERS / "extras/usr/lib/x86_64-linux-gnu"

COMGR = {"5.2": ROCM_5 / "libamd_comgr.so.2", "7.0": SID / "libamd_comgr.so.3", "7.2": ROCM_7 / "libamd_comgr.so.3"}
USUAL_COMGR = {"5.2": "5.2", "6.4": "7.0", "7.2": "7.2"}
# The links that put each HIP release ahead of Debian unstable's own, which is 6.4. HIP 7.2 takes the older name too,
# since Debian's rocBLAS asks for that one.
HIP_LINKS = {
    "5.2": {
        name: ROCM_5 / name
        for name in ("libamdhip64.so.5", "libhsa-runtime64.so.1", "libhsakmt.so.1", "libLLVM-15.so.1")
    },
    "6.4": {},
    "7.2": {
        "libamdhip64.so.6": ROCM_7 / "libamdhip64.so.7",
        "libamdhip64.so.7": ROCM_7 / "libamdhip64.so.7",
        "libamdhip64.so": ROCM_7 / "libamdhip64.so.7",
        "libhiprtc.so.7": ROCM_7 / "libhiprtc.so.7",
        "libhsa-runtime64.so.1": ROCM_7 / "libhsa-runtime64.so.1",
    },
}
# A shell reports death by signal N as this plus N.
SIGNAL_EXIT_BASE = 128


def processor_list(text: str) -> list[str]:
    processors = text.split(",")
    for processor in processors:
        if not re.fullmatch(r"gfx\d{1,2}[0-9a-f]{2}", processor):
            raise argparse.ArgumentTypeError(f"{processor!r} is not a processor's name, such as gfx90a")
    return processors


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--gpus", type=processor_list, default="gfx90a", help="processors, separated by commas (default: gfx90a)")
    add("--hip", choices=HIP_LINKS, default="7.2", help="HIP's release (default: 7.2)")
    add("--comgr", choices=COMGR, help="the release of AMD's COMGR (default: 7.0 for HIP 6.4, else HIP's own)")
    add("--search", action="append", default=[], metavar="FOLDER", help="look here first for libraries")
    add("--preload", action="append", default=[], metavar="LIBRARY", help="preload this too")
    add("--dispatches", type=Path, metavar="FILE", help="write a line here for each kernel launched")
    add("--libraries", type=Path, metavar="FILE", help="write a line here for each library loaded")
    add("--time", action="store_true", help="end the output with the seconds that the program took")
    add("program", help="the program's path")
    add("arguments", nargs=argparse.REMAINDER)
    return parser.parse_args()


def build_simulator() -> Path:
    """Compiles the simulator, unless these very sources have been compiled before."""
    digest = hashlib.sha256()
    for source in sorted(SOURCES.glob("*.[ch]")):
        digest.update(source.read_bytes())
    library = ROOT / f"target/simulator/libsimulator-{digest.hexdigest()[:16]}.so"
    if library.exists():
        return library

    library.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=library.parent) as name:
        work = Path(name)
        # Only these come from Debian unstable, whose C library headers do not suit this system's.
        for headers in ("hsa", "drm", "linux"):
            (work / headers).symlink_to(PEERS / "sid/usr/include" / headers)
        language = ["-std=gnu23", "-D_GNU_SOURCE", "-Wall", "-Werror", f"-isystem{work}"]
        output = ["-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-o", str(work / library.name)]
        subprocess.run(["clang-22", *language, *output, *sorted(SOURCES.glob("*.c"))], check=True)
        # A rename, since other launchers may be building it too.
        (work / library.name).rename(library)
    return library


def loaded_libraries(traces: list[Path]) -> list[Path]:
    """The real path of each library in ld.so's traces, even one that was unloaded again."""
    text = "".join(trace.read_text() for trace in traces)
    return [Path(name).resolve() for name in re.findall(r"calling init: (.+)", text)]


def simulate(options: argparse.Namespace, work: Path) -> int:
    write_topology(work / "topology", options.gpus)
    comgr = COMGR[options.comgr or USUAL_COMGR[options.hip]]
    links = work / "lib"
    links.mkdir()
    (links / comgr.name).symlink_to(comgr)
    for name, library in HIP_LINKS[options.hip].items():
        (links / name).symlink_to(library)

    environment = dict(os.environ, SIMULATOR_TOPOLOGY=str(work / "topology"))
    if options.comgr:
        # The stand-in would otherwise take the one that lies beside HIP.
        environment.setdefault("OFFLOADKIT_VENDOR_COMGR", str(comgr))
    if options.dispatches:
        options.dispatches.write_text("")
        environment["SIMULATOR_DISPATCHES"] = str(options.dispatches.resolve())
    if options.libraries:
        environment["LD_DEBUG"] = "files"
        environment["LD_DEBUG_OUTPUT"] = str(work / "trace")

    # The runtimes need Debian unstable's C library, and so its loader. A sanitizer has to be the first preload.
    folders = [*map(os.path.abspath, options.search), links, SID, EXTRAS]
    preloads = [*options.preload, build_simulator()]
    if options.hip == "5.2":
        # Otherwise a program that looks for the newest HIP would find Debian unstable's.
        preloads.append(links / "libamdhip64.so.5")
    loader = [str(SID / "ld-linux-x86-64.so.2")]
    loader += ["--library-path", ":".join(map(str, folders))]
    loader += ["--preload", ":".join(map(str, preloads))]
    # In a child, so that the program's CPU time does not include this script's.
    start = time.perf_counter()
    status = subprocess.call([*loader, os.path.abspath(options.program), *options.arguments], env=environment)
    if options.time:
        print("seconds", time.perf_counter() - start)

    if options.libraries:
        libraries = loaded_libraries(sorted(work.glob("trace.*")))
        options.libraries.write_text("".join(f"{library}\n" for library in libraries))
    return status if status >= 0 else SIGNAL_EXIT_BASE - status


def main() -> int:
    options = parse_arguments()
    for folder in (SID, ROCM_5, ROCM_7, EXTRAS):
        if not folder.is_dir():
            sys.exit(f"{folder} is missing: run scripts/peers unpack")
    with tempfile.TemporaryDirectory(prefix="simulator-") as work:
        return simulate(options, Path(work))


if __name__ == "__main__":
    sys.exit(main())

"""How time and memory grow with made-up inputs, each at one size and at ten times that."""

import filecmp
import struct
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import (
    BUNDLER_22,
    COMMAND,
    ENTRY_ID,
    LIBRARY,
    ROOT,
    WORK,
    Command,
    Figures,
    client,
    duration,
    figures,
    output,
    require_same,
    row,
    side_by_side,
    size_row,
    speed_row,
)

SAMPLE = ROOT / "capi-tests/fixtures/sample.hipfb"


def usage(command: Command) -> Figures:
    return figures([client("benches/clients/usage.cpp"), *command])


def bundles(count: int) -> bytes:
    return SAMPLE.read_bytes() * count


def entries(count: int) -> bytes:
    ids = [f"{ENTRY_ID}gfx{number}".encode() for number in range(count)]
    payload = 32 + sum(24 + len(name) for name in ids)
    table = b"".join(struct.pack("<3Q", payload, 1, len(name)) + name for name in ids)
    return b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", count) + table + b"x"


def note(numbers: range) -> bytes:
    """MessagePack for a kernel and a printf format for each number."""

    def text(value: str) -> bytes:
        return bytes([0xA0 + len(value)]) + value.encode()

    listed = struct.pack(">BI", 0xDD, len(numbers))
    kernels = b"".join(b"\x82" + text(".name") + text(f"_Z7k{n:06}v") + text(".vgpr_count") + b"\x08" for n in numbers)
    formats = b"".join(text(f"{n}:0:text") for n in numbers)
    content = b"\x83" + text("amdhsa.kernels") + listed + kernels + text("amdhsa.printf") + listed + formats
    content += text("amdhsa.version") + b"\x92\x01\x02"
    return struct.pack("<3I", 7, len(content), 32) + b"AMDGPU\0\0" + content + bytes(-len(content) % 4)


def code_object(notes: bytes) -> bytes:
    """For gfx906, with nothing but a note segment."""
    header = struct.pack("<16s2HI3QI6H", b"\x7fELF\2\1\1\x40\3", 3, 224, 1, 0, 64, 0, 0x2F, 64, 56, 1, 64, 0, 0)
    return header + struct.pack("<2I6Q", 4, 4, 120, 0, 0, len(notes), 0, 4) + notes


def notes(count: int) -> bytes:
    return code_object(b"".join(note(range(number, number + 1)) for number in range(count)))


def kernels(count: int) -> bytes:
    return code_object(note(range(count)))


def growth(job: str, count: int, command: Callable[[int], Command]) -> None:
    large, small = side_by_side(partial(usage, command(count * 10)), partial(usage, command(count)))
    cells = (f"{duration(side['seconds'])}, {side['peak'] / 1e6:.0f} MB" for side in (large, small))
    ratios = (large[name] / small[name] for name in ("seconds", "peak"))
    row(job.format(f"{count * 10:,}"), next(cells), f"{next(cells)} (a tenth)", "{:.1f}, {:.1f} times".format(*ratios))


def on_file(make: Callable[[int], bytes], arguments: list[str], count: int) -> Command:
    path = WORK / f"{make.__name__}-{count}"
    path.write_bytes(make(count))
    return [COMMAND, arguments[0], path, *arguments[1:]]


def scaling() -> None:
    prune = ["prune", "--keep", "gfx1100", "--dry-run"]
    for make, count, jobs in (
        (bundles, 2_000, [["verify"], ["check", "--target", "gfx1100"], prune]),
        (entries, 20_000, [["list"], prune]),
        (notes, 20_000, [["kernels"]]),
        (kernels, 20_000, [["kernels"]]),
    ):
        for arguments in jobs:
            growth(f"`{arguments[0]}` on {{}} {make.__name__}", count, partial(on_file, make, arguments))
    handles = client("benches/clients/handles.cpp", LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}")
    growth("{} live data handles", 100_000, lambda count: [handles, str(count)])


def huge() -> None:
    """A version 3 bundle that we write, with an entry that starts beyond 4 GiB."""
    filler, bundle, ours, theirs = (WORK / name for name in ("filler", "huge.ccob", "ours", "theirs"))
    with filler.open("wb") as sparse:
        sparse.truncate(4_500_000_000)
    flags = [f"-targets={ENTRY_ID}gfx906,{ENTRY_ID}gfx90a", f"-input={filler}", f"-input={SAMPLE}", f"-output={bundle}"]
    output([COMMAND, "bundler", "-type=bc", "-compress", *flags])
    filler.unlink()
    output([COMMAND, "verify", bundle])

    def unbundle(tool: Command, to: Path) -> Figures:
        return usage(
            [*tool, "-type=bc", "-unbundle", f"-input={bundle}", f"-targets={ENTRY_ID}gfx90a", f"-output={to}"]
        )

    sides = side_by_side(partial(unbundle, [COMMAND, "bundler"], ours), partial(unbundle, [BUNDLER_22], theirs))
    require_same([filecmp.cmp(SAMPLE, file, shallow=False) for file in (ours, theirs)], [True, True])
    speed_row("Unbundle the last entry of 4.5 GB", "LLVM 22's bundler", sides)
    size_row("Its peak memory", "LLVM 22's bundler", sides[0]["peak"], sides[1]["peak"])

"""Writes a target's first inputs into the current folder: seeds.py TARGET.

These are the targets whose inputs no fixture is like. `fuzz/run` and the replay tests both start from them.
"""

import io
import lzma
import struct
import sys
import tarfile
import zipfile
from pathlib import Path

FIXTURES = Path(__file__).resolve().parent.parent / "capi-tests/fixtures"

# src/cache_entry.rs has these too.
CONTENT = b"bitcode"
DIGEST_MARK = b"<the digest of the content here>"
ANY_DIGEST = bytes(32)

# MessagePack's markers. The first two hold a short length in their low bits.
FIXMAP = 0x80
FIXARRAY = 0x90
STRING_8 = 0xD9

# src/tensile.rs has the files of these.
STEMS = ["TensileLibrary_SS_gfx1100", "TensileLibrary_HH_fallback"]

Files = dict[str, bytes]


def cache_entry() -> Files:
    """The tables of an entry with nothing in it, and of one with a library and each kind of output."""
    request_and_compiler = ANY_DIGEST + ANY_DIGEST
    libraries = number(1) + text(b"/lib/libLLVM.so") + ANY_DIGEST
    passed_on = text(b"") + number(1)
    new = text(b"BC") + text(b"k.bc") + number(len(CONTENT)) + DIGEST_MARK
    return {
        "empty": request_and_compiler + number(0) + number(0),
        "full": request_and_compiler + libraries + number(3) + passed_on + new + new,
    }


def tensile() -> Files:
    """An index whose files are all there, and one that names another."""
    return {"complete": index(STEMS), "incomplete": index([*STEMS, "TensileLibrary_ZZ_gfx1100"])}


def wheel() -> Files:
    """Small wheels, which between them have each thing that pruning treats in a way of its own."""
    bundle = {"demo/": b"", "demo/kernels.hipfb": fixture("sample.hipfb"), "demo-1.dist-info/RECORD.jws": b"{}"}
    tensile_folder = {
        "library/TensileLibrary_lazy_gfx906.dat": index(["TensileLibrary_SS_gfx906"]),
        "library/TensileLibrary_SS_gfx906.dat": index([]),
        "library/TensileLibrary_SS_gfx906.co": fixture("gfx906.o"),
        "library/TensileLibrary_SS_gfx1100.co": fixture("gfx1100.co"),
    }
    split_library = {name: fixture(f"kpack/{name}") for name in ("lib/libtwo.so", ".kpack/demo_gfx1100.kpack")}
    return {
        "stored": wheel_of(bundle),
        "deflated": wheel_of(bundle, zipfile.ZIP_DEFLATED),
        "tensile": wheel_of(tensile_folder),
        "kpack": wheel_of({"demo.o": fixture("tiny.o"), **bundle, **split_library}),
        "nested": wheel_of({"inner.whl": wheel_of(bundle), **bundle}),
    }


def tar() -> Files:
    """A tar file with code, a link to it and a long name, plain and compressed."""
    code = fixture("sample.hipfb")
    link = tarfile.TarInfo("lib/link.so")
    link.type = tarfile.SYMTYPE
    link.linkname = "demo.so"
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        archive.addfile(link)
        for name in ("lib/demo.so", "long/" * 30 + "demo.so"):
            member = tarfile.TarInfo(name)
            member.size = len(code)
            archive.addfile(member, io.BytesIO(code))
    return {"plain": file.getvalue(), "xz": lzma.compress(file.getvalue(), preset=0)}


def aks2() -> Files:
    """The counts in the fixture's header, and then what its stream holds."""
    file = fixture("gfx1100.aks2")
    return {"expanded": file[8:16] + lzma.decompress(file[16:])}


def embedded() -> Files:
    """Each kind of code that a host's data may hold."""
    names = ("sample.hipfb", "gfx1100.co", "nvidia/zstd.fatbin", "nvidia/sm_86.cubin")
    return {Path(name).name: b"before" + fixture(name) + b"after" for name in names}


def fixture(name: str) -> bytes:
    """The bytes of one of the tests' files."""
    return (FIXTURES / name).read_bytes()


def number(value: int) -> bytes:
    """A number in a cache entry."""
    return struct.pack("<Q", value)


def text(value: bytes) -> bytes:
    """A text in a cache entry."""
    return number(len(value)) + value


def strings(*values: str) -> bytes:
    """MessagePack strings, end to end."""
    return b"".join(bytes([STRING_8, len(value)]) + value.encode() for value in values)


def index(stems: list[str]) -> bytes:
    """MessagePack for {"rows": [{"type": "Placeholder", "value": STEM}, ...]}."""
    rows = [bytes([FIXMAP + 2]) + strings("type", "Placeholder", "value", stem) for stem in stems]
    return bytes([FIXMAP + 1]) + strings("rows") + bytes([FIXARRAY + len(rows)]) + b"".join(rows)


def wheel_of(members: Files, method: int = zipfile.ZIP_STORED) -> bytes:
    """A wheel with these members and a RECORD. Pruning copies that file's digests without checking them."""
    record = "".join(f"{name},sha256=any,{len(content)}\n" for name, content in members.items())
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in {**members, "demo-1.dist-info/RECORD": record.encode()}.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return file.getvalue()


if __name__ == "__main__":
    targets = {make.__name__: make for make in (aks2, cache_entry, embedded, tar, tensile, wheel)}
    for seed_name, seed in targets[sys.argv[1]]().items():
        Path(seed_name).write_bytes(seed)

"""Made-up files of any size. Each public function gives one with `count` of the things in its name."""

import io
import struct
import subprocess
import sys
import tarfile
import zipfile

from harness import output
from inputs import entry_id
from paths import ROOT, WORK

SAMPLE = ROOT / "capi-tests/fixtures/sample.hipfb"
GFX1100_CODE = ROOT / "capi-tests/fixtures/gfx1100.co"
FATBIN = ROOT / "capi-tests/fixtures/nvidia/zstd.fatbin"
PTX = ROOT / "capi-tests/fixtures/kernels.ptx"
FATBIN_WRAPPER_MAGIC = 0x466243B1

# A library, and a Tensile data file and code file for each of two GPUs.
FILES_IN_GROUP = 5

BUNDLE_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
ENTRY_COUNT = struct.Struct("<Q")
# An entry's offset, its size, and the length of the ID that follows.
ENTRY_HEADER = struct.Struct("<3Q")

# MessagePack's markers. The first three hold a short length in their low bits.
FIXMAP = 0x80
FIXARRAY = 0x90
FIXSTR = 0xA0
STRING_8 = 0xD9
ARRAY_32 = 0xDD
LONGEST_FIXSTR = 31

# The magic; 64 bits, little-endian, version 1; the HSA ABI, in the version of code object 5.
ELF_IDENT = b"\x7fELF\x02\x01\x01\x40\x03"
FILE_HEADER = struct.Struct("<16s2HI3QI6H")
PROGRAM_HEADER = struct.Struct("<2I6Q")
SECTION_HEADER_SIZE = 64
ET_DYN = 3
EM_AMDGPU = 224
EV_CURRENT = 1
EF_AMDGPU_MACH_AMDGCN_GFX906 = 0x2F
PT_NOTE = 4
PF_R = 4
NT_AMDGPU_METADATA = 32
NOTE_OWNER = b"AMDGPU\0"
NOTE_ALIGNMENT = 4


def bundles(count: int) -> bytes:
    """Compressed bundles, end to end."""
    return SAMPLE.read_bytes() * count


def entries(count: int) -> bytes:
    """A plain bundle whose entries all have the same byte as their payload."""
    payload = b"x"
    ids = [entry_id(f"gfx{number}").encode() for number in range(count)]
    header = BUNDLE_MAGIC + ENTRY_COUNT.pack(count)
    payload_offset = len(header) + sum(ENTRY_HEADER.size + len(name) for name in ids)
    table = b"".join(ENTRY_HEADER.pack(payload_offset, len(payload), len(name)) + name for name in ids)
    return header + table + payload


def notes(count: int) -> bytes:
    """A code object with a note for each kernel, so that the reader must merge them."""
    return _code_object(b"".join(_note([number]) for number in range(count)))


def kernels(count: int) -> bytes:
    """A code object with all its kernels in one note."""
    return _code_object(_note(list(range(count))))


def files(count: int) -> dict[str, bytes]:
    """An install like rocBLAS's, by path. Keeping gfx1100 prunes a fifth of it, and removes two fifths."""
    groups = range(count // FILES_IN_GROUP)
    library = SAMPLE.read_bytes()
    install = {f"lib/kernels{number}.hipfb": library for number in groups}
    for gpu, code in {"gfx1100": GFX1100_CODE.read_bytes(), "gfx906": kernels(1)}.items():
        stems = [f"TensileLibrary_{number}_{gpu}" for number in groups]
        install[f"library/TensileLibrary_lazy_{gpu}.dat"] = _tensile_index(stems)
        for stem in stems:
            install[f"library/{stem}.dat"] = _tensile_index([])
            install[f"library/{stem}.co"] = code
    return install


def members(count: int) -> bytes:
    """A wheel of that install. Pruning copies the digests of its RECORD without checking them."""
    install = files(count)
    record = "".join(f"{name},sha256=any,{len(content)}\n" for name, content in install.items())
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, content in install.items():
            wheel.writestr(name, content)
        wheel.writestr("demo-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: demo\nVersion: 1\n")
        wheel.writestr("demo-1.dist-info/RECORD", record)
    return file.getvalue()


def tar_members(count: int) -> bytes:
    """That install as a compressed tar file."""
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        for name, content in files(count).items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


def aks2_images(count: int) -> bytes:
    """An AKS2 file."""
    script = ROOT / "capi-tests/fixtures/aks2.py"
    command = [sys.executable, str(script), *[GFX1100_CODE.name] * count]
    return subprocess.check_output(command, cwd=GFX1100_CODE.parent)


def ptx_lines(count: int) -> bytes:
    """Loose PTX, with comments before its first directive."""
    return b"// A comment.\n" * count + PTX.read_bytes()


def arrays(count: int) -> bytes:
    """A shared library with fatbins among its constants."""
    return _library(f"""
        .section .rodata
        .rept {count}
        .incbin "{FATBIN}"
        .endr
    """)


def fatbins(count: int) -> bytes:
    """A shared library in which each fatbin has its wrapper, as nvcc gives each source file."""
    return _library(f"""
        .rept {count}
        .section .nv_fatbin,"a"
        .balign 8
    1:  .incbin "{FATBIN}"
        .section .nvFatBinSegment,"aw"
        .balign 8
        .long {FATBIN_WRAPPER_MAGIC}, 1
        .quad 1b, 0
        .endr
    """)


def cache_entries(count: int) -> dict[str, bytes]:
    """Entries of the compile cache, by name. They answer no request, so nothing reads their content."""
    return {f"{number:024x}-{0:024x}.offloadkit-entry": b"entry" for number in range(count)}


def _library(assembly: str) -> bytes:
    """The shared library that some assembly makes."""
    source = WORK / "library.s"
    source.write_text(assembly + '.section .note.GNU-stack,""\n')
    library = WORK / "library.so"
    output(["cc", "-shared", source, "-o", library])
    return library.read_bytes()


def _tensile_index(stems: list[str]) -> bytes:
    """An index that names these stems."""
    rows = [_map({"type": _string("Placeholder"), "value": _string(stem)}) for stem in stems]
    return _map({"rows": _array(rows)})


def _string(text: str) -> bytes:
    """A MessagePack string of under 256 bytes."""
    header = [FIXSTR + len(text)] if len(text) <= LONGEST_FIXSTR else [STRING_8, len(text)]
    return bytes(header) + text.encode()


def _array(items: list[bytes]) -> bytes:
    """A MessagePack array of any length, of items that are already encoded."""
    return struct.pack(">BI", ARRAY_32, len(items)) + b"".join(items)


def _map(pairs: dict[str, bytes]) -> bytes:
    """A MessagePack map of under 16 pairs, whose values are already encoded."""
    return bytes([FIXMAP + len(pairs)]) + b"".join(_string(key) + value for key, value in pairs.items())


def _kernel(number: int) -> bytes:
    """A kernel's metadata. MessagePack writes a small number as that byte."""
    return _map({".name": _string(f"_Z7k{number:06}v"), ".vgpr_count": bytes([8])})


def _padded(part: bytes) -> bytes:
    """A note's name or content, with the zeros that align what follows."""
    return part + bytes(-len(part) % NOTE_ALIGNMENT)


def _note(numbers: list[int]) -> bytes:
    """A metadata note with a kernel and a printf format for each number."""
    content = _map(
        {
            "amdhsa.kernels": _array([_kernel(number) for number in numbers]),
            "amdhsa.printf": _array([_string(f"{number}:0:text") for number in numbers]),
            "amdhsa.version": bytes([FIXARRAY + 2, 1, 2]),  # [1, 2]
        }
    )
    header = struct.pack("<3I", len(NOTE_OWNER), len(content), NT_AMDGPU_METADATA)
    return header + _padded(NOTE_OWNER) + _padded(content)


def _code_object(segment: bytes) -> bytes:
    """A code object for gfx906, with nothing but this segment of notes."""
    file_header = FILE_HEADER.pack(
        ELF_IDENT,
        ET_DYN,
        EM_AMDGPU,
        EV_CURRENT,
        0,  # e_entry
        FILE_HEADER.size,  # e_phoff
        0,  # e_shoff
        EF_AMDGPU_MACH_AMDGCN_GFX906,
        FILE_HEADER.size,
        PROGRAM_HEADER.size,
        1,  # e_phnum
        SECTION_HEADER_SIZE,
        0,  # e_shnum
        0,  # e_shstrndx
    )
    program_header = PROGRAM_HEADER.pack(
        PT_NOTE,
        PF_R,
        FILE_HEADER.size + PROGRAM_HEADER.size,  # p_offset
        0,  # p_vaddr
        0,  # p_paddr
        len(segment),  # p_filesz
        0,  # p_memsz
        NOTE_ALIGNMENT,
    )
    return file_header + program_header + segment

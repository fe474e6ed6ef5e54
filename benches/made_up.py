"""Made-up files of any size. The four public functions each give one with `count` of the things in its name."""

import struct

from inputs import entry_id
from paths import ROOT

SAMPLE = ROOT / "capi-tests/fixtures/sample.hipfb"

BUNDLE_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
ENTRY_COUNT = struct.Struct("<Q")
# An entry's offset, its size, and the length of the ID that follows.
ENTRY_HEADER = struct.Struct("<3Q")

# MessagePack's markers. The first three hold a short length in their low bits.
FIXMAP = 0x80
FIXARRAY = 0x90
FIXSTR = 0xA0
ARRAY_32 = 0xDD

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


def _string(text: str) -> bytes:
    """A MessagePack string of under 32 bytes."""
    return bytes([FIXSTR + len(text)]) + text.encode()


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

"""Opening files and reading their entries."""

import array
import ctypes
import gc
import mmap
import pickle
import sys
import threading
from collections.abc import Callable
from pathlib import Path

import numpy
import offloadkit
import pytest
from inputs import FIXTURES, GFX1100_CODE, PLAIN, SAMPLE

SOURCES: dict[str, Callable[[Path], object]] = {
    "path": lambda path: path,
    "str": str,
    "bytes": Path.read_bytes,
    "bytearray": lambda path: bytearray(path.read_bytes()),
    "memoryview": lambda path: memoryview(path.read_bytes()),
    "array": lambda path: array.array("B", path.read_bytes()),
    "numpy": lambda path: numpy.frombuffer(path.read_bytes(), numpy.uint8),
    "strided": lambda path: numpy.fromfile(path, numpy.uint8).repeat(2)[::2],
}


def map_file(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


@pytest.mark.parametrize("kind", SOURCES)
def test_every_kind_of_source_gives_the_same_entries(kind: str) -> None:
    with offloadkit.open(SOURCES[kind](SAMPLE)) as binary:
        host, first_gpu = binary.entries[:2]
        assert host.target == "host"
        assert host.read() == b""
        assert first_gpu.target == "gfx1100"

        selected = binary.select("gfx1100")
        assert selected.size == len(GFX1100_CODE)
        assert selected.compression == "zstd"
        assert selected.read() == GFX1100_CODE


def test_a_mapping_is_held_until_the_binary_is_closed() -> None:
    mapping = map_file(PLAIN)
    with offloadkit.open(mapping) as binary:
        with pytest.raises(BufferError):
            mapping.close()
        assert binary.select("gfx1100").read() == GFX1100_CODE
    mapping.close()


def test_an_error_does_not_keep_a_mapping_from_closing() -> None:
    with pytest.raises(offloadkit.NotFoundError), map_file(PLAIN) as mapping, offloadkit.open(mapping) as binary:
        binary.select("gfx1201")
    with pytest.raises(offloadkit.Error), map_file(Path(__file__)) as mapping:
        offloadkit.open(mapping)


def test_a_writable_buffer_may_change_after_it_is_opened() -> None:
    content = bytearray(PLAIN.read_bytes())
    with offloadkit.open(content) as binary:
        content.clear()
        assert binary.select("gfx1100").read() == GFX1100_CODE


def test_all_of_a_gpus_code_is_selected_at_once() -> None:
    other_source_file = (FIXTURES / "nvidia/plain.fatbin").read_bytes()
    with offloadkit.open(SAMPLE.read_bytes() + PLAIN.read_bytes()) as binary:
        entries = binary.select_all("gfx1100")
        assert [entry.bundle for entry in entries] == [0, 1]
        assert [entry.read() for entry in entries] == [GFX1100_CODE, GFX1100_CODE]
    with offloadkit.open(other_source_file) as binary:
        assert [entry.target for entry in binary.select_all("sm_89")] == ["sm_86"]


def test_only_an_entry_from_a_kpack_archive_has_a_key() -> None:
    with offloadkit.open(FIXTURES / "kpack/lib/libtwo.so") as binary:
        assert [entry.kpack_key for entry in binary.select_all("gfx1100")] == ["lib/libtwo.so#0", "lib/libtwo.so#1"]
        assert binary.select("gfx1100", bundle=1).kpack_key == "lib/libtwo.so#1"
    with offloadkit.open(SAMPLE) as binary:
        assert binary.select("gfx1100").kpack_key is None


def test_an_entry_keeps_its_binary_alive() -> None:
    binary = offloadkit.open(PLAIN.read_bytes())
    entry = binary.select("gfx90a:xnack-")
    del binary
    gc.collect()
    assert entry.metadata()["amdhsa.target"] == "amdgcn-amd-amdhsa--gfx90a:xnack-"


def test_reading_lets_other_threads_run() -> None:
    most_reads = 100_000
    entry = offloadkit.open(SAMPLE).select("gfx1100")
    gate = threading.Lock()
    other_thread = threading.Thread(target=gate.acquire)
    usual_interval = sys.getswitchinterval()
    # Python now takes the GIL from no thread, so the other one gets past the gate only if a read gives it up.
    sys.setswitchinterval(1000)
    try:
        with gate:
            other_thread.start()
        for _ in range(most_reads):
            entry.read()
            if gate.locked():
                break
        assert gate.locked()
    finally:
        sys.setswitchinterval(usual_interval)
        other_thread.join()


def test_a_missing_file_raises_our_error_and_pythons() -> None:
    with pytest.raises(offloadkit.Error, match="absent.*No such file") as raised:
        offloadkit.open("absent")
    error = pickle.loads(pickle.dumps(raised.value))
    assert isinstance(error, FileNotFoundError)
    assert error.filename == "absent"


def test_what_is_no_file_or_buffer_is_refused(tmp_path: Path) -> None:
    with pytest.raises(TypeError, match="a path or a buffer"):
        offloadkit.open(3)
    with pytest.raises(offloadkit.Error) as raised:
        offloadkit.open(tmp_path)
    assert not isinstance(raised.value, FileNotFoundError)


def test_a_cut_bundle_is_refused() -> None:
    with pytest.raises(offloadkit.Error, match="cut short"):
        offloadkit.open(SAMPLE.read_bytes()[:99])


def test_a_missing_target_is_answered_with_those_that_are_there() -> None:
    with offloadkit.open(SAMPLE) as binary:
        for select in (binary.select, binary.select_all):
            with pytest.raises(offloadkit.NotFoundError, match="has gfx9-generic, "):
                select("gfx1201")


def test_a_closed_binary_says_so() -> None:
    with offloadkit.open(SAMPLE) as binary:
        entry = binary.entries[1]
    with pytest.raises(offloadkit.Error, match="closed"):
        entry.read()
    with pytest.raises(offloadkit.Error, match="closed"):
        binary.select("gfx1100")


def test_the_library_can_be_loaded_by_its_path() -> None:
    library = ctypes.CDLL(offloadkit.library_path())
    library.olk_version.restype = ctypes.c_char_p
    assert library.olk_version().decode() == offloadkit.__version__

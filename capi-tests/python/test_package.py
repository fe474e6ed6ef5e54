"""Tests of the installed package."""

import ctypes
import gc
import unittest
from pathlib import Path

import offloadkit

FIXTURES = Path(__file__).parent.parent / "fixtures"
# A compressed bundle, the same without compression, and the code that both have for gfx1100.
SAMPLE = FIXTURES / "sample.hipfb"
PLAIN = FIXTURES / "plain.hipfb"
CODE = (FIXTURES / "gfx1100.co").read_bytes()


class BinaryTest(unittest.TestCase):
    def test_every_kind_of_source_gives_the_same_entries(self) -> None:
        content = SAMPLE.read_bytes()
        for source in (SAMPLE, str(SAMPLE), content, bytearray(content), memoryview(content)):
            with self.subTest(kind=type(source).__name__), offloadkit.open(source) as binary:
                host, first_gpu = binary.entries[:2]
                self.assertEqual(host.target, "host")
                self.assertEqual(host.read(), b"")
                self.assertEqual(first_gpu.target, "gfx1100")

                selected = binary.select("gfx1100")
                self.assertEqual(selected.size, len(CODE))
                self.assertEqual(selected.compression, "zstd")
                self.assertEqual(selected.read(), CODE)

    def test_only_an_entry_from_a_kpack_archive_has_a_key(self) -> None:
        with offloadkit.open(FIXTURES / "kpack/lib/libtwo.so") as binary:
            self.assertEqual(binary.select("gfx1100", bundle=1).kpack_key, "lib/libtwo.so#1")
        with offloadkit.open(SAMPLE) as binary:
            self.assertIsNone(binary.select("gfx1100").kpack_key)

    def test_an_entry_keeps_its_binary_alive(self) -> None:
        binary = offloadkit.open(PLAIN.read_bytes())
        entry = binary.select("gfx90a:xnack-")
        del binary
        gc.collect()
        self.assertEqual(entry.metadata()["amdhsa.target"], "amdgcn-amd-amdhsa--gfx90a:xnack-")

    def test_a_missing_file_is_named_with_the_reason(self) -> None:
        with self.assertRaisesRegex(offloadkit.Error, "absent.*No such file"):
            offloadkit.open("absent")

    def test_a_cut_bundle_is_refused(self) -> None:
        start = SAMPLE.read_bytes()[:99]
        with self.assertRaisesRegex(offloadkit.Error, "cut short"):
            offloadkit.open(start)

    def test_a_missing_target_is_answered_with_those_that_are_there(self) -> None:
        with offloadkit.open(SAMPLE) as binary, self.assertRaisesRegex(offloadkit.NotFoundError, "has gfx1100, "):
            binary.select("gfx1201")

    def test_a_closed_binary_says_so(self) -> None:
        with offloadkit.open(SAMPLE) as binary:
            entry = binary.entries[1]
        with self.assertRaisesRegex(offloadkit.Error, "closed"):
            entry.read()
        with self.assertRaisesRegex(offloadkit.Error, "closed"):
            binary.select("gfx1100")


class LibraryTest(unittest.TestCase):
    def test_the_host_is_the_last_device(self) -> None:
        host = offloadkit.devices()[-1]
        self.assertEqual(host.backend, "host")
        self.assertEqual(host.uid, "HOST")
        self.assertGreater(host.compute_units, 0)

    def test_the_library_can_be_loaded_by_its_path(self) -> None:
        library = ctypes.CDLL(offloadkit.library_path())
        library.olk_version.restype = ctypes.c_char_p
        self.assertEqual(library.olk_version().decode(), offloadkit.__version__)


if __name__ == "__main__":
    unittest.main()

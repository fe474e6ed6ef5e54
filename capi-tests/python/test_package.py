"""Tests of the installed package."""

import ctypes
import gc
import unittest
from pathlib import Path

import offloadkit

FIXTURES = Path(__file__).parent.parent / "fixtures"
SAMPLE = FIXTURES / "sample.hipfb"
CODE = (FIXTURES / "gfx1100.co").read_bytes()


class PackageTest(unittest.TestCase):
    def test_every_kind_of_source_gives_the_same_code(self):
        content = SAMPLE.read_bytes()
        for source in (SAMPLE, str(SAMPLE), content, bytearray(content), memoryview(content)):
            with offloadkit.open(source) as binary:
                entry = binary.select("gfx1100")
                self.assertEqual((entry.size, entry.compression, entry.read()), (len(CODE), "zstd", CODE))
                self.assertEqual([entry.target for entry in binary.entries][:2], ["host", "gfx1100"])
                self.assertEqual(binary.entries[0].read(), b"")

    def test_an_entry_keeps_its_binary_alive(self):
        entry = offloadkit.open((FIXTURES / "plain.hipfb").read_bytes()).select("gfx90a:xnack-")
        gc.collect()
        self.assertEqual(entry.metadata()["amdhsa.target"], "amdgcn-amd-amdhsa--gfx90a:xnack-")

    def test_errors_carry_the_message(self):
        self.assertRaisesRegex(offloadkit.Error, "absent.*No such file", offloadkit.open, "absent")
        self.assertRaisesRegex(offloadkit.Error, "cut short", offloadkit.open, SAMPLE.read_bytes()[:99])
        with offloadkit.open(SAMPLE) as binary:
            self.assertRaisesRegex(offloadkit.NotFoundError, "has gfx1100, ", binary.select, "gfx1201")
        self.assertRaisesRegex(offloadkit.Error, "closed", binary.entries[1].read)
        self.assertRaisesRegex(offloadkit.Error, "closed", binary.select, "gfx1100")

    def test_the_host_is_the_last_device(self):
        host = offloadkit.devices()[-1]
        self.assertEqual((host.backend, host.uid), ("host", "HOST"))
        self.assertGreater(host.compute_units, 0)

    def test_the_library_can_be_loaded_by_its_path(self):
        version = ctypes.CDLL(offloadkit.library_path()).olk_version
        version.restype = ctypes.c_char_p
        self.assertEqual(version().decode(), offloadkit.__version__)


if __name__ == "__main__":
    unittest.main()

"""Where the tests' inputs are."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent.parent
FIXTURES = ROOT / "capi-tests/fixtures"

# A compressed bundle, the same without compression, and the code that both have for gfx1100.
SAMPLE = FIXTURES / "sample.hipfb"
PLAIN = FIXTURES / "plain.hipfb"
GFX1100_CODE = (FIXTURES / "gfx1100.co").read_bytes()

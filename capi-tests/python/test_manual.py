"""Runs each example of docs/python.md as the page has it, on the device that `--backend` chooses."""

import re
import subprocess
from pathlib import Path

import offloadkit
import pytest
from inputs import ROOT

PAGE = (ROOT / "docs/python.md").read_text()


def code_blocks(language: str) -> list[str]:
    blocks = re.findall(rf"^```{language}\n(.*?)^```$", PAGE, re.MULTILINE | re.DOTALL)
    assert blocks, f"the page has no {language} block"
    return blocks


def build_the_kernel(device: offloadkit.Device) -> None:
    """Each C block starts with a comment that names its file."""
    for source in code_blocks("c"):
        name = source.splitlines()[0].removeprefix("// ")
        Path(name).write_text(source)
    for_the_host, for_a_gpu = code_blocks("sh")
    command = for_the_host if device.backend == "host" else for_a_gpu
    subprocess.run(["bash", "-euc", command], check=True)


@pytest.mark.parametrize("number", range(len(code_blocks("python"))))
def test_an_example_runs(
    number: int, device: offloadkit.Device, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.chdir(tmp_path)
    Path("capi-tests").symlink_to(ROOT / "capi-tests")
    example = code_blocks("python")[number]
    if "kernel.so" in example:
        build_the_kernel(device)
    if device.backend != "host":
        # The one change that the page asks for.
        example = example.replace("devices()[-1]", "devices()[0]")
    # In this process, since a child would not be on the simulator.
    exec(compile(example, f"example {number} of docs/python.md", "exec"), {"__name__": "__main__"})

"""The device that the tests run on, and its kernels."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import offloadkit
import pytest
from inputs import FIXTURES, ROOT

# The device suite's kernels, from fixtures/sources/gpu_kernels.c.
GPU_KERNELS = {"amdgpu": FIXTURES / "kernels.hipfb", "cuda": FIXTURES / "kernels.ptx"}
# These need a GPU or a large package, so they run only where they are named.
collect_ignore = ["on_gpu", "with_libraries"]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--backend", choices=["host", *GPU_KERNELS], default="host", help="use its first device")


@pytest.fixture(autouse=True)
def same_package_in_children(monkeypatch: pytest.MonkeyPatch) -> None:
    """Any Python that a test starts imports the package under test."""
    package = Path(offloadkit.__file__).parent
    monkeypatch.setenv("PYTHONPATH", str(package.parent), prepend=os.pathsep)


@pytest.fixture(scope="session")
def device(pytestconfig: pytest.Config) -> offloadkit.Device:
    backend = pytestconfig.getoption("backend")
    matching = [device for device in offloadkit.devices() if device.backend == backend]
    assert matching, f"there is no {backend} device"
    return matching[0]


@pytest.fixture(scope="session")
def host_kernels(tmp_path_factory: pytest.TempPathFactory) -> Path:
    library = tmp_path_factory.mktemp("kernels") / "host_kernels.so"
    source = ROOT / "capi-tests/ol/host_kernels.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-I", offloadkit.include_path(), source, "-o", library], check=True)
    return library


@pytest.fixture(scope="session")
def kernels(device: offloadkit.Device, host_kernels: Path) -> Path:
    return GPU_KERNELS.get(device.backend, host_kernels)


@pytest.fixture
def program(device: offloadkit.Device, kernels: Path) -> Iterator[offloadkit.Program]:
    with device.load(kernels) as loaded:
        yield loaded


@pytest.fixture
def queue(device: offloadkit.Device) -> Iterator[offloadkit.Queue]:
    with device.queue() as created:
        yield created

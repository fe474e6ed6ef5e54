"""The command's jobs as functions, on files, folders and wheels."""

import dataclasses
import shutil
import signal
import tarfile
import zipfile
from pathlib import Path

import offloadkit
import pytest
from inputs import FIXTURES, PLAIN, SAMPLE
from offloadkit import _command, reports

SPILLS = FIXTURES / "spills.co"
FATBIN = FIXTURES / "nvidia/zstd.fatbin"
SPLIT_LIBRARY = FIXTURES / "kpack/lib/libtwo.so"


@pytest.fixture
def folder(tmp_path):
    install = tmp_path / "install"
    install.mkdir()
    shutil.copy(PLAIN, install / "libdemo.so")
    return install


@pytest.fixture
def wheel(tmp_path):
    path = tmp_path / "demo-1-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(PLAIN, "libdemo.so")
        archive.writestr("demo-1.dist-info/RECORD", "libdemo.so,,\n")
    return path


@pytest.fixture(params=["folder", "wheel"])
def install(request):
    return request.getfixturevalue(request.param)


def test_a_tar_file_is_read_with_patterns(tmp_path):
    package = tmp_path / "demo.tar.bz2"
    with tarfile.open(package, "w:bz2") as archive:
        archive.add(SAMPLE, "lib/libdemo.so")
        archive.add(FIXTURES / "gfx1100.aks2", "lib/attention.aks2")
    assert len(offloadkit.inventory(package).files) == 2
    assert len(offloadkit.inventory(package, exclude="*.aks2").files) == 1
    assert offloadkit.check(package, targets="RX 7900 XTX", include=["*.aks2"])


def test_an_aks2_file_opens():
    with offloadkit.open(FIXTURES / "gfx1100.aks2") as binary:
        first, _ = binary.select_all("gfx1100")
        assert first.compression == "xz"
        assert first.read() == (FIXTURES / "gfx1100.co").read_bytes()


def test_check_knows_drivers():
    (verdict,) = offloadkit.check(FATBIN, targets="sm_86", driver=535).targets
    assert verdict.verdict == "no"
    assert verdict.needs == reports.Need("580", "CUDA 13.0", "cubins from CUDA 13.5")


def test_check_accepts_known_gaps(tmp_path):
    library = tmp_path / "library"
    library.write_bytes(FATBIN.read_bytes() + (FIXTURES / "nvidia/sm_90a.fatbin").read_bytes())
    (verdict,) = offloadkit.check(library, targets="sm_86").targets
    assert verdict.verdict == "partly"
    assert "mirror" in [gap.template for gap in verdict.files[0].gaps]

    gaps = tmp_path / "gaps.txt"
    gaps.write_text("sm_86 library * *")
    assert offloadkit.check(library, targets="sm_86", accept=gaps)


def test_doctor_names_the_package(wheel):
    assert offloadkit.doctor(wheel, targets="gfx1100")
    (problem,) = offloadkit.doctor(wheel, targets="gfx1103").problems
    assert (problem.kind, problem.packages) == ("no_code", ["demo 1"])


def test_doctor_looks_in_this_pythons_packages():
    report = offloadkit.doctor(targets="gfx1100")
    assert any(Path(pytest.__file__).is_relative_to(path) for path in report.paths)


def test_check_says_yes_and_no():
    assert offloadkit.check(SAMPLE, targets=["gfx90a", "gfx1100"]).runs
    report = offloadkit.check(SAMPLE, targets="gfx1103")
    assert not report
    (unserved,) = report.targets[0].files[0].unserved
    assert unserved.bundles == [0]
    assert "gfx1100" in unserved.has


def test_check_describes_fatbins_and_split_libraries():
    fatbin = offloadkit.check(FATBIN, targets="sm_86").targets[0].files[0]
    assert fatbin.nvidia == reports.NvidiaCounts(cubin=1, ptx=0, none=0)
    split = offloadkit.check(SPLIT_LIBRARY, targets="gfx1100").targets[0].files[0]
    assert split.kpack.name == "lib/libtwo.so"


def test_a_kernel_has_its_vendors_figures_alone():
    (amd,) = offloadkit.kernels(SPILLS, spilling=True)
    assert (amd.name, amd.vgpr_spills, amd.occupancy, amd.registers) == ("hoard", 26, 16, None)
    (nvidia,) = offloadkit.kernels(FATBIN, targets="sm_86", name="mirror")
    assert (nvidia.registers, nvidia.shared_bytes, nvidia.vgprs) == (10, 256, None)
    assert offloadkit.kernels(SPILLS, name="--absent") == []


def test_details_add_the_arguments():
    (kernel,) = offloadkit.kernels(SPILLS, name="scale", details=True)
    assert [argument.kind for argument in kernel.arguments] == ["global_buffer", "by_value"]


def test_a_kernels_report_has_every_field_of_the_json():
    known = {field.name for field in dataclasses.fields(reports.KernelReport)}
    for kernel in _command.run("kernels", ["--details", "--target=gfx1100,sm_86"], [SPILLS, FATBIN])["kernels"]:
        assert set(kernel) <= known


def test_diff_finds_a_new_spill():
    assert offloadkit.diff(SAMPLE, SPILLS).passes
    report = offloadkit.diff(SAMPLE, SPILLS, targets="gfx1100", fail_on=["spills"])
    assert not report.passes
    (hoard,) = report.kernels
    assert (hoard.old, hoard.new) == (None, reports.Place(str(SPILLS), "0.0"))
    assert hoard.changes == [reports.FigureChange("vgpr_spills", old=0, new=26, worse=True)]


def test_an_inventory_has_the_entries_that_open_finds():
    inventory = offloadkit.inventory(SAMPLE, PLAIN)
    with offloadkit.open(SAMPLE) as binary:
        expected = [(entry.id, entry.size) for entry in binary.entries]
    assert [(entry.id, entry.bytes) for entry in inventory.files[0].bundles[0].entries] == expected
    assert inventory.total.bytes == sum(target.bytes for target in inventory.targets)


def test_a_file_is_pruned_only_where_asked(tmp_path):
    library = Path(shutil.copy(PLAIN, tmp_path))
    dry = offloadkit.prune(library, keep="gfx1100", dry_run=True)
    assert library.read_bytes() == PLAIN.read_bytes()
    assert offloadkit.prune(library, keep="gfx1100", in_place=True) == dry
    assert library.stat().st_size == dry.bytes_after < dry.bytes_before


def test_a_fatbin_is_made_to_fit(tmp_path):
    limit = 5000
    output = tmp_path / "small.fatbin"
    report = offloadkit.prune(FIXTURES / "nvidia/plain.fatbin", output=output, max_size=limit)
    assert output.stat().st_size <= limit
    assert report.least_driver.after == report.least_driver.before


def test_a_breakdown_accounts_for_every_byte():
    rows = offloadkit.inventory(FATBIN, by=["target", "kernel"]).breakdown
    assert sum(row.stored_bytes for row in rows) == FATBIN.stat().st_size


def test_every_job_takes_a_folder_and_a_wheel(install, tmp_path):
    output = tmp_path / "small" / install.name
    report = offloadkit.prune(install, keep=["gfx1100"], compress=True, level=5, output=output)
    assert [(change.path, change.action) for change in report.changes] == [("libdemo.so", "pruned")]

    assert offloadkit.check(output, targets="gfx1100")
    assert not offloadkit.check(output, targets="gfx90a")
    assert offloadkit.inventory(output).targets[0].target == "gfx1100"
    assert {kernel.target for kernel in offloadkit.kernels(output)} == {"gfx1100"}
    assert offloadkit.diff(install, output, fail_on="lost").failed_on == ["lost"]


@pytest.mark.parametrize("name", ["-", "--json"])
def test_a_path_is_never_a_flag_or_a_stream(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(SAMPLE, name)
    assert offloadkit.check(name, targets="gfx1100")


def test_a_missing_input_is_a_file_not_found_error():
    with pytest.raises(FileNotFoundError, match="absent.so") as raised:
        offloadkit.diff(SAMPLE, "absent.so")
    assert isinstance(raised.value, offloadkit.Error)


def test_what_cannot_be_read_is_an_error_and_never_an_answer(folder):
    (folder / "libcut.so").write_bytes(SAMPLE.read_bytes()[:100])
    with pytest.raises(offloadkit.Error, match="libcut.so"):
        offloadkit.check(folder, targets="gfx1100")


def test_an_error_is_seen_where_exit_statuses_are_lost(folder):
    (folder / "libcut.so").write_bytes(SAMPLE.read_bytes()[:100])
    previous = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        with pytest.raises(offloadkit.Error, match="libcut.so"):
            offloadkit.inventory(folder)
    finally:
        signal.signal(signal.SIGCHLD, previous)


def test_a_mistyped_target_gets_the_commands_advice():
    with pytest.raises(offloadkit.Error, match="gfx1100"):
        offloadkit.check(SAMPLE, targets="gfx1l00")


def test_a_warning_is_pythons():
    with pytest.warns(UserWarning, match="no code for gfx1030") as caught:
        offloadkit.prune(PLAIN, keep=["gfx1100", "gfx1030"], dry_run=True)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    "arguments",
    [
        {"keep": [], "dry_run": True},
        {"dry_run": True},
        {"keep": "gfx1100"},
        {"keep": "gfx1100", "output": "out", "in_place": True},
    ],
)
def test_a_prune_that_makes_no_sense_is_refused(arguments, folder):
    with pytest.raises(ValueError):
        offloadkit.prune(folder, **arguments)

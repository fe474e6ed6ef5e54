//! The Python package: its generated part, and pytest's `capi-tests/python` on an installed wheel.

use crate::support::paths::{client_source, in_repository};
use crate::support::{BUILD_TIME_LIMIT, Hip, ROOT, Scratch, Step};

/// With no configuration, pytest does not put the checkout's package before the installed one.
const PYTEST: &str = "-m pytest -c /dev/null -p no:cacheprovider --rootdir . --basetemp temporary";

#[test]
fn the_committed_declarations_are_the_generated_ones() {
    let generated = concat!(env!("OUT_DIR"), "/_abi.py");
    let committed = in_repository("python/offloadkit/_abi.py");
    let scratch = Scratch::new();
    let difference = scratch
        .command("diff -u")
        .args(&[&committed, generated])
        .run();
    assert!(
        difference.status.success(),
        "{difference}To update it: cp {generated} {committed}"
    );
}

#[test]
#[ignore = "needs micromamba, and fetches PyTorch"]
fn pytorchs_tensors_are_shared_in_both_directions() {
    let scratch = Scratch::new();
    let fetch = scratch.step(&in_repository("scripts/peers")).arg("pytorch");
    let python = fetch.within(BUILD_TIME_LIMIT).stdout();
    scratch
        .step(python.trim())
        .words(PYTEST)
        .arg(client_source("python/with_libraries/test_torch.py"))
        .env("PYTHONPATH", in_repository("python"))
        .succeeds();
}

/// The wheel is slow to build, so one test checks all that it offers.
#[test]
#[ignore = "needs pip, a package index and the reference tools, and makes a release build"]
fn the_wheel_has_the_package_the_library_and_the_command() {
    let scratch = Scratch::with_fixtures(&["sample.hipfb"]);
    let package = install_wheel(&scratch);
    assert!(scratch.exists(&format!("{package}/py.typed")));
    assert!(scratch.exists(&format!("{package}/libLLVMOffload.so.23.1")));
    assert_the_examples_and_the_command_run(&scratch, &package);

    // Only now, so that the examples show that the package needs nothing else.
    installed(&scratch, "pip")
        .words("install pytest numpy --constraint")
        .arg(in_repository("scripts/linters.txt"))
        .succeeds();
    pytest(&scratch, "host", &[""]).succeeds();
    assert_pytest_passes_on_the_doubles(&scratch);
    for hip in Hip::ALL {
        assert_pytest_passes_on_the_simulator(&scratch, hip);
    }
}

/// Prepares to run a program of the virtual environment, without cargo's library path.
fn installed(scratch: &Scratch, name: &str) -> Step {
    let path = scratch.absolute(&format!("env/bin/{name}"));
    scratch.step(&path).without_env("LD_LIBRARY_PATH")
}

/// Builds the wheel and installs it in the virtual environment `env`. Gives the package's folder.
fn install_wheel(scratch: &Scratch) -> String {
    scratch.command("python3 -m venv env").succeeds();
    installed(scratch, "pip")
        .args(&["wheel", "--wheel-dir", "wheels", ROOT])
        .within(BUILD_TIME_LIMIT)
        .succeeds();

    let wheels = scratch.names("wheels");
    let [wheel] = &wheels[..] else {
        panic!("expected one wheel: {wheels:?}");
    };
    assert!(wheel.starts_with("offloadkit-"), "{wheel}");
    assert!(wheel.contains("-py3-none-linux_"), "{wheel}");
    installed(scratch, "pip")
        .args(&["install", &format!("wheels/{wheel}")])
        .succeeds();

    let python_version = &scratch.names("env/lib")[0];
    format!("env/lib/{python_version}/site-packages/offloadkit")
}

fn assert_the_examples_and_the_command_run(scratch: &Scratch, package: &str) {
    installed(scratch, "python")
        .arg(client_source("examples/python/with_package.py"))
        .words("sample.hipfb gfx90a:xnack-")
        .succeeds()
        .with_stdout_containing("\nmirror ");
    scratch
        .step("python3")
        .arg(client_source("examples/python/with_ctypes.py"))
        .arg(format!("{package}/liboffloadkit.so"))
        .words("sample.hipfb gfx1100")
        .succeeds()
        .with_stdout_containing(r"entry 1 starts with b'\x7fELF'");
    installed(scratch, "offloadkit")
        .words("verify sample.hipfb")
        .succeeds()
        .with_stdout_containing("sample.hipfb: ok");
    let client = scratch.client("comgr/which.c").build();
    installed(scratch, "offloadkit")
        .args(&["run", &client, "libamd_comgr.so.3"])
        .succeeds()
        .with_stdout("stand-in with none\n");
}

/// Prepares to run these of the package's tests on the first device of this back end.
fn pytest(scratch: &Scratch, backend: &str, files: &[&str]) -> Step {
    let mut step = installed(scratch, "python").words(PYTEST);
    for file in files {
        step = step.arg(client_source(&format!("python/{file}")));
    }
    step.args(&["--backend", backend])
}

fn assert_pytest_passes_on_the_doubles(scratch: &Scratch) {
    for (backend, source, name) in [
        ("cuda", "drivers/cuda_double.cpp", "libcuda.so.1"),
        ("amdgpu", "drivers/hip_double.cpp", "libamdhip64.so.7"),
    ] {
        scratch.make_folder(backend);
        let double = scratch.client(source).flags(&["-ldl"]);
        double.shared_library(&format!("{backend}/{name}")).build();
        // A double cannot run the manual's kernel.
        pytest(
            scratch,
            backend,
            &["test_devices.py", "on_gpu/test_streams.py"],
        )
        .env("LD_LIBRARY_PATH", scratch.path(backend))
        .succeeds();
    }
}

fn assert_pytest_passes_on_the_simulator(scratch: &Scratch, hip: Hip) {
    let python = scratch.absolute("env/bin/python");
    let tests = [
        "test_devices.py",
        "test_manual.py",
        "on_gpu/test_streams.py",
    ];
    let tests = tests.map(|file| client_source(&format!("python/{file}")));
    let mut command = vec![python.as_str()];
    command.extend(PYTEST.split(' '));
    command.extend(tests.iter().map(String::as_str));
    command.extend(["--backend", "amdgpu"]);
    let simulated = scratch.simulate(hip, &["gfx90a"]).succeeds(&command);
    assert!(simulated.launches("scale ") > 0, "{}", simulated.dispatches);
}

//! The clients of the ol* API, on the host and on doubles of the GPU drivers.

use serde_json::json;

use crate::support::Scratch;

const SUITE: &str =
    r#"c++ -std=c++17 $T/ol/device_suite.cpp -DHOST_TRIPLE="\"$(uname -m)-unknown-linux-gnu\"""#;
const KERNELS: &str = "cc -shared -fPIC -I$ROOT/include $T/ol/host_kernels.c -o kernels.so";
const PASSED: &str = "the device suite passed\n";

#[test]
fn the_host_passes_the_device_suite() {
    let scratch = Scratch::new();
    assert_eq!(
        scratch.ok(format!(
            "{SUITE} $OURS; {KERNELS}; TMPDIR=/absent ./a.out host kernels.so"
        )),
        PASSED
    );
    assert_eq!(
        scratch.ok("c++ -std=c++17 $T/ol/exit_while_busy.cpp $OURS; timeout 60 ./a.out"),
        "leaving with a busy queue\n"
    );
}

#[test]
fn queries_work_and_are_traced() {
    let scratch = Scratch::new();
    let name = scratch.json("offloadkit devices --json")["devices"]
        .as_array()
        .unwrap()
        .last()
        .unwrap()["name"]
        .clone();
    let quiet = scratch.run("c++ -std=c++17 $T/ol/queries.cpp $OURS; ./a.out");
    assert_eq!(
        (quiet.out, quiet.err.as_str()),
        (format!("host device: {}\n", name.as_str().unwrap()), "")
    );
    let trace = scratch.ok("OFFLOAD_TRACE=0 ./a.out 2>&1 | sed -E 's/0x[0-9a-f]+/P/g'");
    let size = name.as_str().unwrap().len() + 1;
    assert!(trace.contains(&format!("---> olGetDeviceInfoSize(.Device = P, .PropName = OL_DEVICE_INFO_NAME, .PropSizeRet = P ({size}))-> OL_SUCCESS\n")));
    assert!(trace.contains(
        "---> olSyncQueue(.Queue = P)-> OL_ERRC_INVALID_NULL_HANDLE\n     *Error Details* "
    ));
}

#[test]
fn the_grid_example_runs() {
    let build = "cc -O2 -shared -fPIC -I$ROOT/include $T/examples/grid/kernel.c -o kernel.so; cc $T/examples/grid/main.c $OURS";
    assert_eq!(
        Scratch::new().ok(format!("{build}; ./a.out kernel.so")),
        "837799 takes 524 steps\n"
    );
}

#[test]
#[ignore = "needs the reference tools"]
fn programs_built_for_llvm_run_unchanged() {
    let scratch = Scratch::new();
    let llvm = "-pthread -I$LLVM/include -L$LLVM/lib -lLLVMOffload -Wl,--enable-new-dtags,-rpath,$LLVM/lib";
    assert_eq!(
        scratch.ok(format!(
            "c++ -std=c++17 $T/ol/queries.cpp -o queries {llvm}; ./queries"
        )),
        "host device: Virtual Host Device\n"
    );
    scratch.ok(format!("{SUITE} {llvm}; {KERNELS}"));
    for (program, expected) in [
        ("./queries", "host device"),
        ("$VALGRIND ./a.out host kernels.so", PASSED),
        ("llvm-offload-device-info-22", "OffloadKit"),
    ] {
        let outcome = scratch.run(format!("LD_LIBRARY_PATH=$LIB {program}"));
        assert_eq!((outcome.code, outcome.err.as_str()), (0, ""));
        assert!(
            outcome.out.contains(expected) && !outcome.out.contains("Virtual"),
            "{}",
            outcome.out
        );
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn both_driver_doubles_pass_the_device_suite() {
    let scratch = Scratch::new();
    scratch.amd_headers();
    scratch.ok(format!("{SUITE} $OURS; {KERNELS}; double='c++ -std=c++17 -shared -fPIC -DVENDOR_HEADERS -Wall -Wmissing-declarations -Werror -isystem amd'
        $double -isystem $CUDA/include $T/drivers/cuda_double.cpp -o libcuda.so.1
        $double -D__HIP_PLATFORM_AMD__ $T/drivers/hip_double.cpp -o libamdhip64.so.7"));
    for arguments in [
        "cuda $F/kernels.ptx",
        "amdgpu $F/kernels.hipfb",
        "host kernels.so",
    ] {
        assert_eq!(
            scratch.ok(format!(
                "LD_LIBRARY_PATH=$PWD $VALGRIND ./a.out {arguments}"
            )),
            PASSED
        );
    }
    for vendor in ["cuda", "amdgpu"] {
        let printed = scratch.ok(format!(
            "LD_LIBRARY_PATH=$PWD $ROOT/scripts/gpu-check {vendor} $LIB/liboffloadkit.so"
        ));
        assert!(
            printed.starts_with(PASSED) && printed.contains("| 64 MiB from the device |"),
            "{printed}"
        );
    }
    let report = scratch.json("LD_LIBRARY_PATH=$PWD offloadkit devices --json");
    for (index, name, version) in [(0, "CUDA double", "12.4"), (2, "gfx90a", "6.4")] {
        let expected = json!({"name": name, "driver_version": version, "compute_units": 80, "clock_mhz": 1500, "memory_clock_mhz": 900,
            "local_memory_bytes": 49152, "max_work_group_size": 1000, "max_work_group_size_per_dimension": [1001, 1002, 1003],
            "max_work_size_per_dimension": [10_010, 100_200, 2_006_000]});
        expected
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(key, value)| assert_eq!(&report["devices"][index][key], value));
    }
    let broken = scratch.ok("DOUBLE_IS_BROKEN=1 LD_LIBRARY_PATH=$PWD offloadkit devices");
    assert!(
        broken.contains("(Host)")
            && broken.contains("No CUDA devices: cannot start the driver: the double's text"),
        "{broken}"
    );
}

#[test]
#[ignore = "needs the reference tools, and a machine with no AMD GPU"]
fn the_real_hip_runtime_without_a_gpu_yields_no_device() {
    let scratch = Scratch::new();
    let trace =
        scratch.ok("c++ -std=c++17 $T/ol/queries.cpp $OURS; OFFLOAD_TRACE=1 EXTRA_LIB=$LIB $PEERS run ./a.out 2>&1");
    assert!(
        trace.contains("no AMDGPU devices: cannot start the driver")
            && trace.contains("host device: "),
        "{trace}"
    );
}

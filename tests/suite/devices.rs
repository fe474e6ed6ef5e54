//! The clients of the ol* API, on the host and on doubles of the GPU drivers.

use serde_json::{Value, json};

use crate::support::paths::{client_source, fixture, in_llvm_23, in_peers, in_repository};
use crate::support::{Client, Scratch, Step};

const SUITE: &str = "ol/device_suite.cpp";
const SUITE_PASSED: &str = "the device suite passed\n";

/// The device suite's image for the host.
#[track_caller]
fn build_host_kernels(scratch: &Scratch) -> String {
    let kernels = scratch.client("ol/host_kernels.c").with_our_headers();
    kernels.shared_library("kernels.so").build()
}

#[track_caller]
fn build_queries(scratch: &Scratch) -> String {
    scratch.client("ol/queries.cpp").with_offloadkit().build()
}

/// The name that the command gives the host device, which comes last in its list.
#[track_caller]
fn host_name(scratch: &Scratch) -> String {
    let report = scratch.offloadkit(&["devices", "--json"]).json();
    let host = report["devices"].as_array().unwrap().last().unwrap();
    host["name"].as_str().unwrap().to_owned()
}

/// Writes each hexadecimal number as `ADDRESS`, since addresses and handles change from run to run.
fn without_addresses(trace: &str) -> String {
    let mut pieces = trace.split("0x");
    let mut result = pieces.next().unwrap().to_owned();
    for piece in pieces {
        result += "ADDRESS";
        result += piece.trim_start_matches(|digit: char| digit.is_ascii_hexdigit());
    }
    result
}

#[test]
fn the_host_passes_the_device_suite() {
    let scratch = Scratch::new();
    let suite = scratch.client(SUITE).with_offloadkit().build();
    scratch
        .step(&suite)
        .args(&["host", &build_host_kernels(&scratch)])
        .env("TMPDIR", "/absent")
        .succeeds()
        .with_stdout(SUITE_PASSED);
}

#[test]
fn queries_work_and_the_library_prints_nothing() {
    let scratch = Scratch::new();
    scratch
        .step(&build_queries(&scratch))
        .succeeds()
        .with_stdout(&format!("host device: {}\n", host_name(&scratch)))
        .with_stderr("");
}

#[test]
fn a_trace_shows_arguments_outputs_and_errors() {
    let scratch = Scratch::new();
    // As in LLVM, any value turns it on.
    let finished = scratch
        .step(&build_queries(&scratch))
        .env("OFFLOAD_TRACE", "0")
        .succeeds();
    let trace = without_addresses(&finished.stderr);

    let name_size = host_name(&scratch).len() + 1;
    let success = format!(
        "---> olGetDeviceInfoSize(.Device = ADDRESS, .PropName = OL_DEVICE_INFO_NAME, \
         .PropSizeRet = ADDRESS ({name_size}))-> OL_SUCCESS\n"
    );
    let failure =
        "---> olSyncQueue(.Queue = ADDRESS)-> OL_ERRC_INVALID_NULL_HANDLE\n     *Error Details* ";
    assert!(trace.contains(&success), "{finished}");
    assert!(trace.contains(failure), "{finished}");
}

#[test]
fn llvm_22_and_23_share_one_runtime() {
    let scratch = Scratch::new();
    let program = scratch.client("ol/both_versions.cpp").with_offloadkit();
    scratch
        .step(&program.flags(&["-ldl"]).build())
        .arg(scratch.liboffload_23())
        .succeeds();
}

#[test]
fn the_grid_example_runs() {
    let scratch = Scratch::new();
    let kernel = scratch
        .client("examples/grid/kernel.c")
        .with_our_headers()
        .flags(&["-O2"])
        .shared_library("kernel.so")
        .build();
    let example = scratch.client("examples/grid/main.c");
    scratch
        .step(&example.with_offloadkit().build())
        .arg(kernel)
        .succeeds()
        .with_stdout("837799 takes 524 steps\n");
}

#[test]
fn an_executable_is_not_a_host_program() {
    let scratch = Scratch::new();
    let reader = scratch.client("ol/read_variable.cpp");
    let reader = reader.flags(&["-fPIE", "-pie"]).with_offloadkit().build();
    scratch
        .step(&reader)
        .args(&[&reader, "absent"])
        .succeeds()
        .with_stdout("the image is an executable, not a shared object\n");
}

#[test]
#[ignore = "needs the reference tools"]
fn the_host_loads_the_image_inside_an_openmp_program_or_library() {
    let scratch = Scratch::new();
    let reader = scratch.client("ol/read_variable.cpp");
    let reader = reader.with_offloadkit().build();
    let target = format!("-fopenmp-targets={}-pc-linux-gnu", std::env::consts::ARCH);
    for kind in ["-pie", "-no-pie", "-shared"] {
        scratch
            .step("clang-22")
            .args(&["-fopenmp", &target, "-fPIC", kind, "-o", "outer"])
            .arg(client_source("ol/openmp_program.c"))
            .succeeds();
        scratch
            .step(&reader)
            .args(&["outer", "in_image"])
            .succeeds()
            .with_stdout("7\n");
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn queries_built_for_llvm_pass_on_both_libraries() {
    let scratch = Scratch::new();
    let queries = scratch.client("ol/queries.cpp");
    let queries = queries.with_llvms_liboffload().build();
    scratch
        .step(&queries)
        .without_env("LD_LIBRARY_PATH")
        .succeeds()
        .with_stdout("host device: Virtual Host Device\n");
    scratch
        .step(&queries)
        .env("LD_LIBRARY_PATH", scratch.links())
        .succeeds()
        .with_stdout(&format!("host device: {}\n", host_name(&scratch)))
        .with_stderr("");
}

#[test]
#[ignore = "needs the reference tools"]
fn the_device_suite_built_for_llvm_passes_valgrind_on_the_stand_in() {
    let scratch = Scratch::new();
    let suite = scratch.client(SUITE).with_llvms_liboffload().build();
    scratch
        .valgrind(&suite)
        .args(&["host", &build_host_kernels(&scratch)])
        .env("LD_LIBRARY_PATH", scratch.links())
        .succeeds()
        .with_stdout(SUITE_PASSED)
        .with_stderr("");
}

#[test]
#[ignore = "needs the reference tools"]
fn llvms_own_device_lister_runs_on_the_stand_in() {
    let scratch = Scratch::new();
    let finished = scratch
        .step("llvm-offload-device-info-22")
        .env("LD_LIBRARY_PATH", scratch.links())
        .succeeds()
        .with_stdout_containing("OffloadKit")
        .with_stdout_containing(&host_name(&scratch))
        .with_stderr("");
    // That is how LLVM's own library names the host.
    assert!(!finished.stdout.contains("Virtual"), "{finished}");
}

#[test]
#[ignore = "needs the reference tools, and a machine with no AMD GPU"]
fn the_real_hip_runtime_without_a_gpu_yields_no_device() {
    let scratch = Scratch::new();
    scratch
        .on_sid(&build_queries(&scratch))
        .env("EXTRA_LIB", scratch.links())
        .env("OFFLOAD_TRACE", "1")
        .succeeds()
        .with_stdout(&format!("host device: {}\n", host_name(&scratch)))
        .with_stderr_containing("no AMDGPU devices: cannot start the driver");
}

/// A scratch folder with doubles of both vendors' drivers, each of which has two GPUs.
struct Doubles {
    scratch: Scratch,
}

impl Doubles {
    /// Builds them from our own declarations, which needs only a compiler.
    #[track_caller]
    fn new() -> Self {
        let scratch = Scratch::new();
        Self::cuda(&scratch).build();
        Self::hip(&scratch).build();
        Self { scratch }
    }

    /// Builds them from the vendors' headers, so that each name, signature and number is theirs.
    #[track_caller]
    fn from_vendor_headers() -> Self {
        // The warning finds a function that the vendor does not declare.
        let flags = ["-DVENDOR_HEADERS", "-Wmissing-declarations"];
        let cuda_headers = in_peers("cuda/nvidia/cuda_runtime/include");

        let scratch = Scratch::new();
        let cuda = Self::cuda(&scratch).flags(&["-isystem", &cuda_headers]);
        cuda.flags(&flags).build();
        let hip = Self::hip(&scratch).with_amd_headers();
        hip.flags(&flags).build();
        Self { scratch }
    }

    fn cuda(scratch: &Scratch) -> Client<'_> {
        let double = scratch.client("drivers/cuda_double.cpp");
        double.shared_library("libcuda.so.1")
    }

    fn hip(scratch: &Scratch) -> Client<'_> {
        let double = scratch.client("drivers/hip_double.cpp");
        double.flags(&["-ldl"]).shared_library("libamdhip64.so.7")
    }

    /// Makes a step find the doubles before any real driver.
    fn drive(&self, step: Step) -> Step {
        step.env("LD_LIBRARY_PATH", self.scratch.path(""))
    }

    /// Runs the device suite on each back end. `start` prepares the step that runs its program.
    #[track_caller]
    fn check_device_suite(&self, start: fn(&Scratch, &str) -> Step) {
        let for_22 = self.scratch.client(SUITE).with_offloadkit();
        let for_23 = self.scratch.client(SUITE).with_our_liboffload_23();
        self.check_one_build(&for_22.build(), start);
        self.check_one_build(&for_23.build(), start);
    }

    #[track_caller]
    fn check_one_build(&self, suite: &str, start: fn(&Scratch, &str) -> Step) {
        for (backend, image) in [
            ("cuda", fixture("kernels.ptx")),
            ("amdgpu", fixture("kernels.hipfb")),
            // Beside GPUs, the host's queues copy to and from them too.
            ("host", build_host_kernels(&self.scratch)),
        ] {
            self.drive(start(&self.scratch, suite))
                .args(&[backend, &image])
                .succeeds()
                .with_stdout(SUITE_PASSED);
        }
    }

    /// Requires the properties of `capi-tests/drivers/model/devices.h` to reach the command.
    #[track_caller]
    fn check_properties(&self) {
        const FIRST_CUDA_GPU: usize = 0;
        const FIRST_AMD_GPU: usize = 2;

        let command = self.scratch.offloadkit(&["devices", "--json"]);
        let report = self.drive(command).json();
        let cuda_gpu = &report["devices"][FIRST_CUDA_GPU];
        let amd_gpu = &report["devices"][FIRST_AMD_GPU];

        assert_has(
            cuda_gpu,
            &json!({"name": "CUDA double", "driver_version": "12.4"}),
        );
        assert_has(amd_gpu, &json!({"name": "gfx90a", "driver_version": "6.4"}));
        let shared = json!({
            "compute_units": 80,
            "clock_mhz": 1500,
            "memory_clock_mhz": 900,
            "max_work_group_size": 1000,
            "max_work_group_size_per_dimension": [1001, 1002, 1003],
            "max_work_size_per_dimension": [1001 * 10, 1002 * 100, 1003 * 2000],
        });
        assert_eq!(cuda_gpu["local_memory_bytes"], 48 * 1024);
        assert_eq!(amd_gpu["local_memory_bytes"], 64 * 1024);
        assert_has(cuda_gpu, &shared);
        assert_has(amd_gpu, &shared);
    }
}

/// Requires a JSON object to have these fields, among others.
#[track_caller]
fn assert_has(object: &Value, fields: &Value) {
    for (key, expected) in fields.as_object().unwrap() {
        assert_eq!(&object[key], expected, "{key} of {object:#}");
    }
}

#[test]
fn both_driver_doubles_pass_the_device_suite() {
    Doubles::new().check_device_suite(Scratch::step);
}

#[test]
fn native_names_the_gpus_that_the_drivers_have() {
    let doubles = Doubles::new();
    doubles.scratch.copy_fixture("kernels.hipfb");
    let check = doubles
        .scratch
        .command("offloadkit check kernels.hipfb -t native");
    let finished = doubles.drive(check).run().with_code(1);
    let headlines = finished
        .stdout
        .lines()
        .filter(|line| !line.starts_with(' '));
    let expected = [
        "sm_86: no, no code for it found",
        "gfx90a:sramecc+:xnack-: yes; needs ROCm 7.1, for compressed bundles of version 3",
        "gfx1100: yes; needs ROCm 7.1, for compressed bundles of version 3",
    ];
    assert_eq!(headlines.collect::<Vec<_>>(), expected);
}

#[test]
fn llvm_23s_calls_check_their_arguments_and_load_only_chosen_drivers() {
    let doubles = Doubles::new();
    let scratch = &doubles.scratch;
    let queries = scratch.client("ol/queries_23.cpp").with_our_liboffload_23();
    doubles
        .drive(scratch.step(&queries.flags(&["-ldl"]).build()))
        .succeeds()
        .with_stdout(&format!("host device: {}\n", host_name(scratch)))
        .with_stderr("");
}

#[test]
fn a_launch_keeps_its_arguments_when_cuda_cannot_describe_them() {
    let doubles = Doubles::new();
    let suite = doubles.scratch.client(SUITE).with_offloadkit().build();
    doubles
        .drive(doubles.scratch.step(&suite))
        .args(&["cuda", &fixture("kernels.ptx")])
        .arg("a_kernel_runs_over_a_grid_with_its_arguments")
        .env("DOUBLE_HIDES_PARAMETERS", "1")
        .succeeds()
        .with_stdout(SUITE_PASSED);
}

#[test]
#[ignore = "needs the reference tools"]
fn programs_built_for_llvm_23_run_on_the_stand_in() {
    let scratch = Scratch::new();
    let on_stand_in = |program: &str| scratch.on_sid(program).env("EXTRA_LIB", scratch.links());

    let queries = scratch.client("ol/queries_23.cpp");
    let queries = queries.with_llvms_liboffload_23().flags(&["-ldl"]).build();
    scratch
        .on_sid(&queries)
        .succeeds()
        .with_stdout("host device: Host Offload Device\n");
    on_stand_in(&queries)
        .succeeds()
        .with_stdout(&format!("host device: {}\n", host_name(&scratch)))
        .with_stderr("");

    let suite = scratch.client(SUITE).with_llvms_liboffload_23().build();
    scratch
        .step(&suite)
        .args(&["host", &build_host_kernels(&scratch)])
        .env("LD_LIBRARY_PATH", scratch.links())
        .succeeds()
        .with_stdout(SUITE_PASSED)
        .with_stderr("");

    on_stand_in(&in_llvm_23("bin/llvm-offload-device-info"))
        .succeeds()
        .with_stdout_containing("OffloadKit")
        .with_stdout_containing(&host_name(&scratch))
        .with_stderr("");
}

#[test]
fn a_gpus_properties_come_from_its_driver() {
    Doubles::new().check_properties();
}

#[test]
fn a_driver_that_cannot_start_leaves_the_host_and_says_why() {
    let doubles = Doubles::new();
    doubles
        .drive(doubles.scratch.offloadkit(&["devices"]))
        .env("DOUBLE_IS_BROKEN", "1")
        .succeeds()
        .with_stdout_containing("(Host)")
        .with_stdout_containing("No CUDA devices: cannot start the driver: the double's text")
        .with_stdout_containing("No AMDGPU devices: cannot start the driver: the double's text");
}

#[test]
#[ignore = "needs the reference tools"]
fn doubles_built_from_the_vendors_headers_pass_too_under_valgrind() {
    let doubles = Doubles::from_vendor_headers();
    doubles.check_properties();
    doubles.check_device_suite(Scratch::valgrind);
}

#[test]
#[ignore = "runs a benchmark"]
fn the_script_for_real_gpus_runs_on_the_doubles() {
    let doubles = Doubles::new();
    let library = format!("{}/liboffloadkit.so", doubles.scratch.links());
    for vendor in ["cuda", "amdgpu"] {
        let script = doubles.scratch.step(&in_repository("scripts/gpu-check"));
        let finished = doubles
            .drive(script)
            .args(&[vendor, &library])
            .succeeds()
            .with_stdout_containing("| 64 MiB from the device |");
        assert!(finished.stdout.starts_with(SUITE_PASSED), "{finished}");
    }
}

#[test]
#[ignore = "needs the reference tools, and runs a benchmark"]
fn the_script_for_real_gpus_runs_pruned_fatbins_and_programs() {
    let doubles = Doubles::new();
    let scratch = &doubles.scratch;
    let runtime = scratch.client("drivers/cudart_double.cpp");
    let runtime = runtime.with_offloadkit();
    runtime.shared_library("libcudart.so").build();

    let nvcc_folder = in_peers("nvcc/nvidia/cu13/bin");
    let search_path = format!("{}:{nvcc_folder}", scratch.search_path());
    let finished = doubles
        .drive(scratch.step(&in_repository("scripts/gpu-check")))
        .args(&["cuda", &scratch.library()])
        .env("PATH", search_path)
        .env("NVCC_APPEND_FLAGS", "-cudart shared -cudadevrt none -L.")
        .succeeds();
    let fatbins =
        ["portable", "plain", "lz4", "zstd", "groups"].map(|stem| format!("{stem}.fatbin"));
    let programs = ["program", "program-rdc"].map(String::from);
    for name in fatbins.iter().chain(&programs) {
        let verdict = format!("pruned {name} gave the right result");
        assert!(finished.stdout.contains(&verdict), "{finished}");
    }
    assert!(
        finished.stdout.contains("| PTX 8.4 for sm_70 | yes | 0 |"),
        "{finished}"
    );
    // Only zstd.fatbin is as small as it can be, for both ways of compressing.
    assert_eq!(finished.stdout.matches("no gain").count(), 2, "{finished}");
}

//! Which driver the GPU back ends use, and how they serve its older and newer releases.

use std::fs;

use serde_json::Value;

use crate::support::paths::{client_source, fixture};
use crate::support::{Scratch, Step, kpack, read_all};

const HIP_5: &[&str] = &["-DHIP_5_2"];

#[track_caller]
fn build_hip(scratch: &Scratch, name: &str, flags: &[&str]) -> String {
    let double = scratch.client("drivers/hip_double.cpp").flags(flags);
    double.flags(&["-ldl"]).shared_library(name).build()
}

#[track_caller]
fn build_cuda(scratch: &Scratch, flags: &[&str]) {
    let double = scratch.client("drivers/cuda_double.cpp").flags(flags);
    double.shared_library("libcuda.so.1").build();
}

/// Lists the devices, with the scratch folder's doubles before any real driver.
fn list_devices(scratch: &Scratch) -> Step {
    let command = scratch.offloadkit(&["devices", "--json"]);
    command.env("LD_LIBRARY_PATH", scratch.path(""))
}

#[track_caller]
fn first_device(listing: Step) -> Value {
    listing.json()["devices"][0].take()
}

#[test]
fn the_newest_hip_is_used_unless_the_process_has_one_already() {
    let scratch = Scratch::new();
    build_hip(&scratch, "libamdhip64.so.7", &[]);
    let flags = ["-DHIP_5_2", "-Wl,-soname,libamdhip64.so.5"];
    build_hip(&scratch, "libamdhip64.so.5", &flags);
    assert_eq!(
        first_device(list_devices(&scratch))["driver_version"],
        "6.4"
    );

    // Only its soname tells what the last one is.
    for name in ["libamdhip64.so", "libamdhip64-1a2b3c.so.5.2", "renamed.so"] {
        scratch.write(name, scratch.read("libamdhip64.so.5"));
        let listing = list_devices(&scratch).env("LD_PRELOAD", scratch.absolute(name));
        assert_eq!(first_device(listing)["driver_version"], "5.2", "{name}");
    }
}

#[test]
fn a_loaded_hip_with_a_soname_of_its_own_is_used() {
    let scratch = Scratch::new();
    scratch.make_folder("wheel");
    let flags = ["-DHIP_5_2", "-Wl,-soname,libamdhip64-1a2b3c.so"];
    let private = build_hip(&scratch, "wheel/libamdhip64-1a2b3c.so", &flags);
    let listing = list_devices(&scratch).env("LD_PRELOAD", private);
    assert_eq!(first_device(listing)["driver_version"], "5.2");
}

#[test]
fn hip_5_is_found_and_gives_its_target_and_its_errors() {
    let scratch = Scratch::new();
    build_hip(&scratch, "libamdhip64.so.5", HIP_5);
    assert_eq!(first_device(list_devices(&scratch))["name"], "gfx90a");
    list_devices(&scratch)
        .env("DOUBLE_IS_BROKEN", "1")
        .succeeds()
        .with_stdout_containing("cannot start the driver: the double's text");
}

#[test]
fn each_instance_of_a_partitioned_gpu_has_its_own_uuid() {
    let scratch = Scratch::new();
    build_cuda(&scratch, &[]);
    let devices = list_devices(&scratch).json()["devices"].take();
    assert_eq!(
        devices[0]["uid"],
        "GPU-a0a0a0a0-a0a0-a0a0-a0a0-a0a0a0a0a0a0"
    );
    assert_eq!(
        devices[1]["uid"],
        "GPU-a1a1a1a1-a1a1-a1a1-a1a1-a1a1a1a1a1a1"
    );
}

#[test]
fn a_gpu_that_cannot_be_read_hides_no_other() {
    let scratch = Scratch::new();
    build_cuda(&scratch, &[]);
    let report = list_devices(&scratch).env("DOUBLE_CANNOT_READ", "0").json();
    assert_eq!(
        report["devices"][0]["uid"],
        "GPU-a1a1a1a1-a1a1-a1a1-a1a1-a1a1a1a1a1a1"
    );
    let listing = scratch
        .offloadkit(&["devices"])
        .env("LD_LIBRARY_PATH", scratch.path(""));
    listing
        .env("DOUBLE_CANNOT_READ", "0")
        .succeeds()
        .with_stdout_containing("Not all CUDA devices: GPU 0: cannot ");
}

#[test]
fn an_older_cuda_gives_the_uuid_of_the_whole_gpu() {
    let scratch = Scratch::new();
    build_cuda(&scratch, &["-DBEFORE_CUDA_11_4"]);
    let device = first_device(list_devices(&scratch));
    assert_eq!(device["uid"], "GPU-11111111-1111-1111-1111-111111111111");
}

#[test]
fn an_sm_120_gpu_passes_over_ptx_for_sm_90a() {
    let scratch = Scratch::new();
    build_cuda(&scratch, &["-DSM_NUMBER=120"]);
    let suite = scratch.client("ol/device_suite.cpp").with_offloadkit();
    scratch
        .step(&suite.build())
        .args(&["cuda", &fixture("kernels.ptx")])
        .arg("ptx_for_one_other_architecture_is_passed_over")
        .env("LD_LIBRARY_PATH", scratch.path(""))
        .succeeds()
        .with_stdout("the device suite passed\n");
}

/// What `olCreateProgram` says of `image` on the double's second GPU, which is a gfx1100.
fn load_on_gfx1100(image: &[u8]) -> String {
    let scratch = Scratch::new();
    build_hip(&scratch, "libamdhip64.so.7", &[]);
    scratch.write("image", image);
    let client = scratch.client("ol/load_on_amd.cpp").with_offloadkit();
    let step = scratch.step(&client.build()).arg("image");
    step.env("LD_LIBRARY_PATH", scratch.path("")).stdout()
}

/// The device suite's code for a gfx1100, which the double can load.
fn loadable_code() -> Vec<u8> {
    let entries = read_all(&fs::read(fixture("kernels.hipfb")).unwrap()).unwrap();
    let mut generic = entries
        .into_iter()
        .filter(|entry| entry.target == "gfx11-generic");
    generic.next().unwrap().content
}

#[test]
fn a_kpack_archive_is_a_program_if_one_key_has_code_for_the_gpu() {
    let archive = kpack::archive(&[
        ("a.so#0", "gfx906", b"other code".to_vec()),
        ("b.so#0", "gfx11-generic", loadable_code()),
    ]);
    assert_eq!(load_on_gfx1100(&archive), "loaded\n");
}

#[test]
fn a_kpack_archive_with_several_keys_for_the_gpu_is_refused() {
    let archive = kpack::archive(&[
        ("a.so#0", "gfx11-generic", loadable_code()),
        ("a.so#1", "gfx11-generic", loadable_code()),
    ]);
    let answer = load_on_gfx1100(&archive);
    assert!(
        answer.contains("under 2 keys, such as a.so#0 and a.so#1"),
        "{answer}"
    );
}

#[test]
fn a_split_library_is_refused_since_its_bytes_have_no_path() {
    let answer = load_on_gfx1100(&fs::read(fixture("kpack/lib/libtwo.so")).unwrap());
    assert!(
        answer.contains("only from the library's own path"),
        "{answer}"
    );
}

/// Compiles the device suite's kernels into `kernels.co`, for a gfx90a.
#[track_caller]
fn compile_kernels(scratch: &Scratch, flags: &[&str]) {
    scratch
        .command("clang-22 -target amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -ffreestanding -O2")
        .args(flags)
        .args(&[&fixture("sources/gpu_kernels.c"), "-o", "kernels.co"])
        .succeeds();
}

#[test]
#[ignore = "needs the reference tools"]
fn the_real_hip_5_passes_the_device_suite() {
    let scratch = Scratch::new();
    // HIP 5.2 reads no later version, and crashes on the kernel that clang adds for constructors.
    let version = "-mcode-object-version=4";
    compile_kernels(
        &scratch,
        &[version, "-Xclang", version, "-DWITHOUT_CONSTRUCTOR"],
    );
    let suite = scratch.client("ol/device_suite.cpp").with_offloadkit();
    scratch
        .step(&client_source("simulator/run.py"))
        .args(&["--hip", "5.2", "--libraries", "libraries.txt"])
        .args(&[&suite.build(), "amdgpu", "kernels.co"])
        .succeeds()
        .with_stdout("the device suite passed\n");

    // HIP 6.4 is on the search path too.
    let libraries = String::from_utf8(scratch.read("libraries.txt").to_vec()).unwrap();
    assert!(libraries.contains("libamdhip64.so.5"), "{libraries}");
    assert!(!libraries.contains("libamdhip64.so.6"), "{libraries}");
}

#[test]
#[ignore = "needs the reference tools"]
fn an_absolute_variable_is_refused_before_hip_can_crash_on_it() {
    let scratch = Scratch::new();
    scratch.write(
        "fixed.s",
        ".globl fixed\n.type fixed,@object\n.set fixed, 64\n",
    );
    compile_kernels(&scratch, &["fixed.s"]);
    let suite = scratch.client("ol/device_suite.cpp").with_offloadkit();
    scratch
        .step(&client_source("simulator/run.py"))
        .args(&[&suite.build(), "amdgpu", "kernels.co"])
        .arg("a_symbol_has_one_handle_and_knows_its_kind")
        .run()
        .with_stderr_containing("HIP cannot load the absolute variable fixed");
}

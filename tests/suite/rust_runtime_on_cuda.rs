//! The public API of `offloadkit-runtime`, on the double of NVIDIA's driver.

use std::{env, fs, thread};

use offloadkit_runtime::{Device, ErrorKind, Grid, Result, devices};

use crate::rust_runtime::{host_kernels, load};
use crate::support::fatbins::{PTX, fatbin};
use crate::support::{Scratch, paths};

const IS_CHILD: &str = "TEST_IS_ON_THE_DOUBLE";

/// Runs the present test again in a process that has the double, where this calls `body` with its
/// first GPU. Gives what that printed, and in that process `None`.
fn on_double(setting: &str, body: fn(Device) -> Result<()>) -> Option<String> {
    if env::var_os(IS_CHILD).is_some() {
        body(devices().unwrap()[0]).unwrap();
        return None;
    }
    let scratch = Scratch::new();
    let double = scratch.client("drivers/cuda_double.cpp");
    double.shared_library("libcuda.so.1").build();
    let test = thread::current().name().unwrap().to_owned();
    let finished = scratch
        .step(env::current_exe().unwrap().to_str().unwrap())
        .args(&["--exact", &test, "--nocapture"])
        .env("LD_LIBRARY_PATH", scratch.path(""))
        .env(IS_CHILD, "1")
        .env(setting, "1")
        .succeeds()
        .with_stdout_containing("1 passed");
    Some(finished.stdout)
}

#[test]
fn two_handles_of_a_kernel_share_its_limit_on_shared_memory() {
    on_double(IS_CHILD, |gpu| {
        let program = load(gpu, paths::fixture("kernels.ptx"))?;
        let (one, other) = (program.kernel("bump")?, program.kernel("bump")?);
        let queue = gpu.queue()?;
        for (kernel, kibibytes) in [(&one, 90), (&other, 60), (&one, 90)] {
            let grid = Grid::new(1, 1).with_shared_memory(kibibytes << 10);
            // SAFETY: it takes no arguments.
            unsafe { queue.launch(kernel, grid, &[]) }?;
        }
        queue.synchronize()
    });
}

#[test]
fn a_host_programs_variable_outlasts_a_gpus_copy_of_it() {
    on_double("DOUBLE_READS_LATE", |gpu| {
        let queue = gpu.queue()?;
        let memory = gpu.allocate(size_of::<i32>())?;
        queue.copy(&memory, &host_kernels().variable("counter")?)?;
        let mut value = [0];
        queue.read(&memory, &mut value)?;
        assert_eq!(value, [41]);
        Ok(())
    });
}

#[test]
fn every_unit_offers_its_kernels_and_is_loaded_when_one_is_asked_for() {
    let printed = on_double("DOUBLE_REPORTS_LOADS", |gpu| {
        let unit = |body: &str| {
            let ptx = format!(".version 8.0\n.target sm_80\n{body}\0");
            fatbin(&[(PTX, 80, ptx.as_bytes())])
        };
        let units = [
            unit(".entry axpy() {}"),
            unit(".global .u32 counter;\n.entry bump() {}"),
            unit(".entry store() {}"),
        ];
        fs::write("units.fatbin", units.concat()).unwrap();

        let program = load(gpu, "units.fatbin")?;
        assert_eq!(program.kernel_names(), ["axpy", "bump", "store"]);
        assert_eq!(
            program.kernel("absent").unwrap_err().kind(),
            ErrorKind::NotFound
        );
        println!("listed");
        let (counter, bump) = (program.variable("counter")?, program.kernel("bump")?);
        println!("found two of one unit");
        program.kernel("store")?;

        let queue = gpu.queue()?;
        // SAFETY: it takes no arguments.
        unsafe { queue.launch(&bump, Grid::new(1, 1), &[]) }?;
        let mut value = [0];
        queue.read(&counter, &mut value)?;
        assert_eq!(value, [42]);
        Ok(())
    });
    if let Some(printed) = printed {
        let expected = "listed\nan image is loaded\nfound two of one unit\nan image is loaded\n";
        assert!(printed.contains(expected), "{printed}");
        assert_eq!(printed.matches("is loaded").count(), 2);
    }
}

//! The command under a limit on threads, down to none but its first.

use rustix::process::geteuid;

use crate::support::{AMD, Scratch, Step};

/// Owns no other process, so that the limit counts only the command's threads.
const UNUSED_USER: u32 = 54_322;

/// From no thread to spare, to fewer than the command wants.
const LIMITS: [u32; 4] = [1, 2, 3, 6];

/// Prepares to run our command under a limit. An ordinary user's other processes count against it.
fn limited(scratch: &Scratch, limit: u32, arguments: &str) -> Step {
    let mut step = scratch.step("env");
    if geteuid().is_root() {
        // The limit does not bind root. The one capability that stays gives access to the folder.
        step = step
            .words(&format!("setpriv --reuid={UNUSED_USER}"))
            .words("--inh-caps=+dac_override --ambient-caps=+dac_override");
    }
    step.words(&format!("prlimit --nproc={limit} offloadkit {arguments}"))
        .env("RAYON_NUM_THREADS", "16")
}

#[test]
fn every_job_gives_the_same_answer_with_fewer_threads() {
    let scratch = Scratch::with_fixtures(&["sample.hipfb", "kernels.hipfb"]);
    scratch.make_folder("folder");
    let copy = scratch.command("cp sample.hipfb kernels.hipfb folder");
    copy.succeeds();
    let zip = scratch.command("python3 -m zipfile -c pack.whl folder");
    zip.succeeds();
    // Large enough for zstd's own threads.
    let large = "device code ".repeat(1 << 20);
    scratch.write("large", &large);
    let target = format!("-targets=hip-{AMD}-gfx90a");

    let jobs = [
        "list folder",
        "list pack.whl",
        "check folder -t gfx90a",
        "check sample.hipfb -t gfx90a",
        "check pack.whl -t gfx90a",
        "kernels kernels.hipfb",
        "kernels folder",
        "verify sample.hipfb",
        "extract sample.hipfb -o out",
        "prune sample.hipfb -k gfx90a -o pruned",
        &format!("bundler -type=bc -compress -input=large -output=bundle {target}"),
        &format!("bundler -type=bc -unbundle -input=bundle -output=back {target}"),
    ];
    let run_freely = |job: &str| scratch.step("offloadkit").words(job).stdout();
    let expected = jobs.map(run_freely);
    for limit in LIMITS {
        for (job, expected) in jobs.iter().zip(&expected) {
            limited(&scratch, limit, job)
                .succeeds()
                .with_stdout(expected);
        }
        scratch.assert_holds("back", &large);
    }
}

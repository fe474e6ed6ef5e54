//! The two public crates, from outside the checkout.

use super::PYTHON_PAGE;
use super::page::Page;
use super::reader::Reader;
use crate::support::{Hip, Scratch};

const SCALED: &str = "999 times 3 is 2997 on";

#[test]
#[ignore = "needs the reference tools and a package index"]
fn an_outside_crate_runs_the_pages_examples_on_the_host_and_the_simulator() {
    let scratch = Scratch::new_outside_the_repository();
    // The page uses the same two kernels.
    Page::read(PYTHON_PAGE).write_files(&scratch);
    Reader::new().follow_in(&scratch, &Page::read("docs/rust.md"));

    let program = scratch.absolute("target/debug/scale");
    for hip in Hip::ALL {
        let simulation = scratch.simulate(hip, &["gfx90a"]);
        let simulated = simulation.succeeds(&[&program, "gfx90a.so"]);
        assert_eq!(simulated.launches("scale "), 1);
        let expected = format!("{SCALED} gfx90a");
        simulated.finished.with_stdout_containing(&expected);
    }
}

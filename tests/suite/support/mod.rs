//! What the tests share: a scratch folder for each, and ways to build and run programs in it.
//!
//! A test makes a [`Scratch`] folder, prepares each program as a [`Step`], and asserts on what has
//! [`Finished`]:
//!
//! ```ignore
//! let scratch = Scratch::with_fixtures(&["sample.hipfb"]);
//! scratch
//!     .command("offloadkit extract sample.hipfb -t gfx1103 -o out")
//!     .fails(1, "nothing for gfx1103");
//! assert!(!scratch.exists("out"));
//! ```
//!
//! When a test fails, it shows the step's command line and output, and its folder is kept.

mod client;
pub mod code_objects;
mod entries;
pub mod fatbins;
mod finished;
mod hip_clients;
mod install;
pub mod kpack;
mod library;
pub mod make;
pub mod paths;
pub mod schemas;
mod scratch;
mod simulator;
mod step;
pub mod tensile;
mod tests;

pub use client::Client;
pub use entries::{Entry, read_all};
pub use finished::Finished;
pub use paths::ROOT;
pub use scratch::Scratch;
pub use simulator::{Hip, Simulated, Simulation};
pub use step::{BUILD_TIME_LIMIT, Step};

/// The triple of AMD's GPUs, with the empty environment that comes before a target ID.
pub const AMD: &str = "amdgcn-amd-amdhsa-";

/// The content of a file in `capi-tests/fixtures`.
pub fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(paths::fixture(name)).unwrap()
}

/// The string under `key` in each object of a JSON array.
#[track_caller]
pub fn column<'a>(rows: &'a serde_json::Value, key: &str) -> Vec<&'a str> {
    let rows = rows.as_array().unwrap();
    rows.iter().map(|row| row[key].as_str().unwrap()).collect()
}

/// Like `assert_eq`, but shows only the first line that differs.
#[track_caller]
pub fn assert_same_lines(actual: &str, expected: &str) {
    for (actual, expected) in actual.lines().zip(expected.lines()) {
        assert_eq!(actual, expected);
    }
    assert_eq!(actual.lines().count(), expected.lines().count());
}

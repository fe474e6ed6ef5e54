//! The crate's public types. They are kept for good, so they show nothing of the types behind them.

mod binary;
mod code;
mod writer;

pub use binary::{Binary, Entry, code_for};
pub use code::{Code, Kernel};
pub use writer::BundleWriter;

//! What is inside one piece of GPU code: its target, metadata, symbols and names.
//!
//! Start from [`Elf::parse`]. Everything is decoded on demand, and borrows from the input.
//!
//! ```no_run
//! use offloadkit_core::code_object::Elf;
//!
//! let bytes = std::fs::read("kernels.co")?;
//! let elf = Elf::parse(&bytes)?;
//! let metadata = elf.metadata()?;
//! let kernels = metadata.root().get("amdhsa.kernels");
//! println!("{} has kernels: {}", elf.target()?, kernels.is_some());
//! # Ok::<(), offloadkit_core::Error>(())
//! ```

mod demangle;
mod descriptor;
mod elf;
mod isa;
pub mod metadata;
mod nvidia;
mod ptx;
mod stub;
mod symbols;
#[cfg(test)]
mod test_files;

pub use demangle::demangle;
pub use descriptor::KernelDescriptor;
pub use elf::{Elf, FileRange, code_object_version};
pub use nvidia::CubinKernel;
pub use ptx::{is_whole_ptx, ptx_kernel_names, ptx_target, ptx_variable_names, ptx_version};
pub use stub::is_nvidia_stub;
pub use symbols::{NameExpression, Symbol, SymbolTable};

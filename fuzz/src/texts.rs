//! Targets for text: PTX, and what people type.

use offloadkit_core::code_object;
use offloadkit_core::family::nvidia_driver;
use offloadkit_tools::check::Accepted;
use offloadkit_tools::targets::TargetList;

use crate::containers;
use crate::wheel::check_is_printable;

/// Reads all that is ever asked of PTX.
pub fn ptx(input: &[u8]) {
    code_object::ptx_target(input);
    code_object::ptx_version(input);
    code_object::is_whole_ptx(input);
    let kernels = code_object::ptx_kernel_names(input);
    for name in code_object::ptx_variable_names(input).chain(kernels) {
        assert!(name.len() < input.len());
    }
    containers::walk(input);
}

/// Takes the input for a list of known gaps, for a list of GPUs, and for a driver's version.
pub fn typed(input: &[u8]) {
    if let Err(error) = Accepted::parse(input) {
        check_is_printable(&error);
    }
    let text = String::from_utf8_lossy(input);
    let _ = TargetList::parse(&text);
    let _ = nvidia_driver::release_of(&text);
}

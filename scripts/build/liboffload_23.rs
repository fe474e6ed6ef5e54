//! Builds `libLLVMOffload.so.23.1`.
//!
//! LLVM 22 and 23 give different functions the same names and the same symbol version, and
//! `liboffloadkit.so` has 22's. This thin object has 23's, and each of its functions jumps to a
//! prefixed export of that library. So both versions share one runtime and one table of handles.

use std::fs;
use std::path::Path;

use crate::Result;
use crate::comgr_exports::{self, Export};
use crate::link::{LIBOFFLOAD_VERSION, OWN_SONAME};
use crate::stand_in::{link, version_script};

/// The name by which programs ask the loader for it.
pub const SONAME: &str = "libLLVMOffload.so.23.1";
/// Its header, under `include`.
pub const HEADER: &str = "llvm-23/offload/OffloadAPI.h";
/// What comes before a call's name in `liboffloadkit.so`. Only the stand-in uses those names.
pub const PREFIX: &str = "offloadkit_private_23_";

/// Ends the name of a call's twin, which has one more parameter that nothing reads.
pub const TWIN_ENDING: &str = "WithCodeLoc";

/// Builds the stand-in in `out`. The header must be in `out/include` already.
pub fn build(out: &Path) -> Result {
    let exports = comgr_exports::in_file(&out.join("ol23_api.rs"))?;
    let mut source = fs::read_to_string(out.join("include").join(HEADER))?;
    let mut empty_functions = String::new();
    for export in &exports {
        source += &forwarder(export);
        if !export.name.ends_with(TWIN_ENDING) {
            empty_functions += &format!("void {PREFIX}{}(void) {{}}\n", export.name);
        }
    }

    // The real library is linked after this script has run, so one of the same name stands for it.
    let folder = out.join("placeholder-23");
    fs::create_dir_all(&folder)?;
    let placeholder = folder.join(OWN_SONAME);
    link(&placeholder, &empty_functions, "{ global: *; };", &[])?;

    let exports: Vec<&Export> = exports.iter().collect();
    let script = version_script(&exports, |_| LIBOFFLOAD_VERSION);
    link(
        &out.join(SONAME),
        &source,
        &script,
        &[placeholder.as_os_str()],
    )
}

/// A C function that passes its arguments on to `liboffloadkit.so`.
fn forwarder(export: &Export) -> String {
    let mut parameters = Vec::new();
    let mut arguments = Vec::new();
    for parameter in &export.parameters {
        parameters.push(format!("{} {}", parameter.c_type, parameter.name));
        arguments.push(parameter.name.as_str());
    }
    let name = export.name.as_str();
    let call = name.strip_suffix(TWIN_ENDING).unwrap_or(name);
    let mut body = String::new();
    if call != name
        && let Some(location) = arguments.pop()
    {
        body += &format!("(void){location}; ");
    }
    body += &format!("return {PREFIX}{call}({});", arguments.join(", "));

    let parameters = parameters.join(", ");
    format!(
        "extern __typeof__({call}) {PREFIX}{call};\n\
         ol_result_t {name}({parameters}) {{ {body} }}\n"
    )
}

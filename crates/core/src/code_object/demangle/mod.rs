//! Demangling of Itanium, Rust and Microsoft names, in LLVM's spelling.
//!
//! An Itanium name is read into a [`tree`] by [`parse`], and then written out by [`print`].
//! Both recurse, within the bounds that [`stack`] sets. Crates demangle the other two schemes.

mod parse;
mod print;
mod stack;
#[cfg(test)]
mod tests;
mod tree;

use crate::limits::NAME_LENGTH;
use stack::{Depth, on_large_stack};

/// The longest name that Microsoft's compiler writes. Only this bounds its parser's depth.
const LONGEST_MICROSOFT_NAME: usize = 4096;

/// The readable form of a mangled name. `None` for anything else, and for a name that is cut.
pub fn demangle(name: &[u8]) -> Option<String> {
    let name = str::from_utf8(name).ok()?;
    if name.len() > NAME_LENGTH || name.contains('\0') {
        return None;
    }
    if name.starts_with('?') && name.len() <= LONGEST_MICROSOFT_NAME {
        return on_large_stack(|| demangle_microsoft(name));
    }

    // Some platforms put one more underscore before every symbol.
    let name = if name.starts_with("__") {
        &name[1..]
    } else {
        name
    };
    match name.get(..2)? {
        "_Z" => demangle_itanium(name),
        "_R" => on_large_stack(|| demangle_rust(name)),
        _ => None,
    }
}

fn demangle_itanium(name: &str) -> Option<String> {
    let attempt = |depth: &mut Depth| {
        let (tree, root) = parse::symbol(name, depth)?;
        print::text(&tree, root, depth)
    };
    let mut depth = Depth::on_callers_stack();
    let text = attempt(&mut depth);
    if depth.ran_out_of_stack() {
        return on_large_stack(|| attempt(&mut Depth::on_large_stack()));
    }
    text
}

fn demangle_rust(name: &str) -> Option<String> {
    // A suffix, such as the `.kd` of a kernel descriptor, is no part of the mangling.
    let suffix_start = name.find('.').unwrap_or(name.len());
    let (mangled, suffix) = name.split_at(suffix_start);
    let symbol = rustc_demangle::try_demangle(mangled).ok()?;
    // The alternate form leaves out the crates' hashes.
    if suffix.is_empty() {
        return Some(format!("{symbol:#}"));
    }
    Some(format!("{symbol:#} ({suffix})"))
}

fn demangle_microsoft(name: &str) -> Option<String> {
    msvc_demangler::demangle(name, msvc_demangler::DemangleFlags::llvm()).ok()
}

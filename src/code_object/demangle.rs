//! Demangling, in LLVM's spelling.

use std::fmt;

use cpp_demangle::{DemangleOptions, ParseOptions};

use crate::limits::DEMANGLED_LENGTH;

/// Kernel templates nest deeper than the crate's defaults allow.
const DEPTH: u32 = 256;
/// Microsoft's names are at most 4,096 bytes long, and their parser has no depth limit of its own.
const MICROSOFT_LENGTH: usize = 4096;

/// `None` for anything but a whole Itanium, Rust or Microsoft name.
pub fn demangle(name: &[u8]) -> Option<String> {
    let name = str::from_utf8(name).ok().filter(|name| !name.contains('\0'))?;
    if name.starts_with('?') && name.len() <= MICROSOFT_LENGTH {
        return msvc_demangler::demangle(name, msvc_demangler::DemangleFlags::llvm()).ok();
    }
    let name = name.strip_prefix('_').filter(|rest| rest.starts_with('_')).unwrap_or(name);
    let (name, suffix) = name.split_at(name.find('.').unwrap_or(name.len()));
    let text = match name.get(..2)? {
        "_Z" => itanium(name)?,
        "_R" => format!("{:#}", rustc_demangle::try_demangle(name).ok()?),
        _ => return None,
    };
    Some(if suffix.is_empty() { text } else { format!("{text} ({suffix})") })
}

fn itanium(name: &str) -> Option<String> {
    let symbol = cpp_demangle::Symbol::new_with_options(name, &ParseOptions::default().recursion_limit(DEPTH)).ok()?;
    let mut text = Bounded(String::new());
    symbol.structured_demangle(&mut text, &DemangleOptions::new().recursion_limit(DEPTH)).ok()?;
    Some(super::respell::as_llvm(&text.0))
}

/// Substitutions let a short name expand without bound.
struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() <= DEMANGLED_LENGTH { Ok(()) } else { Err(fmt::Error) }
    }
}

//! Demangling, in LLVM's spelling.

use std::fmt;

use cpp_demangle::{DemangleOptions, ParseOptions};

use crate::limits::DEMANGLED_LENGTH;

/// Kernel templates nest deeper than the crate's defaults allow.
const DEPTH: u32 = 256;
/// Microsoft's names are at most 4,096 bytes long, and their parser has no depth limit of its own.
const MICROSOFT_LENGTH: usize = 4096;
/// Twice what [`DEPTH`] levels take. A thread with less left, as a runtime's may well be, borrows a stack for the call.
const STACK: usize = if cfg!(debug_assertions) {
    32 << 20
} else {
    4 << 20
};
/// A thread of this size never has to borrow one for a kernel's name.
pub const DEMANGLING_THREAD_STACK: usize = 2 * STACK;

/// `None` for anything but a whole Itanium, Rust or Microsoft name.
pub fn demangle(name: &[u8]) -> Option<String> {
    let name = str::from_utf8(name)
        .ok()
        .filter(|name| !name.contains('\0'))?;
    if name.starts_with('?') && name.len() <= MICROSOFT_LENGTH {
        return stacker::grow(4 * STACK, || {
            msvc_demangler::demangle(name, msvc_demangler::DemangleFlags::llvm()).ok()
        });
    }
    let name = name
        .strip_prefix('_')
        .filter(|rest| rest.starts_with('_'))
        .unwrap_or(name);
    let (name, suffix) = name.split_at(name.find('.').unwrap_or(name.len()));
    let scheme = match name.get(..2)? {
        "_Z" => itanium,
        "_R" => rust,
        _ => return None,
    };
    let text = stacker::maybe_grow(STACK, STACK, || scheme(name))?;
    Some(if suffix.is_empty() {
        text
    } else {
        format!("{text} ({suffix})")
    })
}

fn itanium(name: &str) -> Option<String> {
    let symbol = cpp_demangle::Symbol::new_with_options(
        name,
        &ParseOptions::default().recursion_limit(DEPTH),
    )
    .ok()?;
    let mut text = Bounded(String::new());
    symbol
        .structured_demangle(&mut text, &DemangleOptions::new().recursion_limit(DEPTH))
        .ok()?;
    Some(super::respell::as_llvm(&text.0))
}

fn rust(name: &str) -> Option<String> {
    Some(format!("{:#}", rustc_demangle::try_demangle(name).ok()?))
}

/// Substitutions let a short name expand without bound.
struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() <= DEMANGLED_LENGTH {
            Ok(())
        } else {
            Err(fmt::Error)
        }
    }
}

#[test]
fn deep_names_do_not_overflow_a_small_stack() {
    let nested = |start: &str, level: &str, count, end: &str| {
        demangle([start, &level.repeat(count), end].concat().as_bytes())
    };
    let check = move || {
        assert_eq!(
            nested("_Z1f", "P", 100, "i"),
            Some(format!("f(int{})", "*".repeat(100)))
        );
        assert_eq!(
            nested("?f@@YAX", "PA", 2000, "H@Z")
                .unwrap()
                .matches('*')
                .count(),
            2000
        );
        for (start, level) in [
            ("_Z1f", "P"),
            ("_Z1f", "1aI"),
            ("_Z1fIX", "ng"),
            ("_R", "I"),
            ("?f@@YAX", "P6A"),
        ] {
            assert_eq!(nested(start, level, 1300, ""), None);
        }
    };
    std::thread::Builder::new()
        .stack_size(64 << 10)
        .spawn(check)
        .unwrap()
        .join()
        .unwrap();
}

//! Demangling of Itanium, Rust and Microsoft names, in LLVM's spelling.
//!
//! The parsers recurse, and a runtime may call us on a thread with a small stack. Such a thread
//! borrows a larger stack for the call.

use std::fmt;

use cpp_demangle::{DemangleOptions, ParseOptions};

use super::respell;
use crate::limits::DEMANGLED_LENGTH;

const MIB: usize = 1 << 20;

/// How deep an Itanium name may nest. Kernel templates go deeper than `cpp_demangle`'s default.
const MOST_DEPTH: u32 = 256;
/// Twice the stack that [`MOST_DEPTH`] levels take, which is far more without optimisation.
const STACK_SIZE: usize = if cfg!(debug_assertions) {
    32 * MIB
} else {
    4 * MIB
};

/// The longest name that Microsoft's compiler writes. Only this bounds its parser's depth.
const LONGEST_MICROSOFT_NAME: usize = 4096;
const MICROSOFT_STACK_SIZE: usize = 4 * STACK_SIZE;

/// A thread with a stack of this size never has to borrow one for a kernel's name.
pub const DEMANGLING_THREAD_STACK: usize = 2 * STACK_SIZE;

/// The readable form of a mangled name. `None` for anything else, and for a name that is cut.
pub fn demangle(name: &[u8]) -> Option<String> {
    let name = str::from_utf8(name).ok()?;
    if name.len() > DEMANGLED_LENGTH || name.contains('\0') {
        return None;
    }
    if name.starts_with('?') && name.len() <= LONGEST_MICROSOFT_NAME {
        return stacker::grow(MICROSOFT_STACK_SIZE, || demangle_microsoft(name));
    }

    // Some platforms put one more underscore before every symbol.
    let name = if name.starts_with("__") {
        &name[1..]
    } else {
        name
    };
    // A suffix, such as the `.kd` of a kernel descriptor, is no part of the mangling.
    let suffix_start = name.find('.').unwrap_or(name.len());
    let (mangled, suffix) = name.split_at(suffix_start);
    let demangler = match mangled.get(..2)? {
        "_Z" => demangle_itanium,
        "_R" => demangle_rust,
        _ => return None,
    };
    let text = stacker::maybe_grow(STACK_SIZE, STACK_SIZE, || demangler(mangled))?;
    if suffix.is_empty() {
        return Some(text);
    }
    Some(format!("{text} ({suffix})"))
}

fn demangle_itanium(name: &str) -> Option<String> {
    let parsing = ParseOptions::default().recursion_limit(MOST_DEPTH);
    let symbol = cpp_demangle::Symbol::new_with_options(name, &parsing).ok()?;
    let printing = DemangleOptions::new().recursion_limit(MOST_DEPTH);
    let mut text = BoundedText(String::new());
    symbol.structured_demangle(&mut text, &printing).ok()?;
    Some(respell::as_llvm(&text.0))
}

fn demangle_rust(name: &str) -> Option<String> {
    let symbol = rustc_demangle::try_demangle(name).ok()?;
    // The alternate form leaves out the crates' hashes.
    Some(format!("{symbol:#}"))
}

fn demangle_microsoft(name: &str) -> Option<String> {
    msvc_demangler::demangle(name, msvc_demangler::DemangleFlags::llvm()).ok()
}

/// Text that refuses to grow past the limit. Substitutions let a short name expand without bound.
struct BoundedText(String);

impl fmt::Write for BoundedText {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > DEMANGLED_LENGTH {
            return Err(fmt::Error);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn demangled(name: &str) -> String {
        demangle(name.as_bytes()).unwrap()
    }

    fn demangle_on_a_small_stack(name: String) -> Option<String> {
        let builder = std::thread::Builder::new().stack_size(64 << 10);
        let thread = builder.spawn(move || demangle(name.as_bytes())).unwrap();
        thread.join().unwrap()
    }

    #[test]
    fn each_scheme_is_known_by_its_prefix() {
        assert_eq!(demangled("__Z1fi"), "f(int)");
        assert_eq!(demangled("_RNvC5crate4main"), "crate::main");
        assert_eq!(demangled("?f@@YAXH@Z"), "void __cdecl f(int)");
    }

    #[test]
    fn a_suffix_follows_in_brackets() {
        assert_eq!(demangled("_Z1fi.kd"), "f(int) (.kd)");
    }

    #[test]
    fn anything_but_a_whole_mangled_name_gives_nothing() {
        for name in ["main", "_Z1fi\0", "_Z", ""] {
            assert_eq!(demangle(name.as_bytes()), None, "{name}");
        }
    }

    #[test]
    fn integer_literals_have_llvms_suffixes() {
        assert_eq!(demangled("_Z1fILj8ELln3ELm2EEvv"), "void f<8u, -3l, 2ul>()");
    }

    #[test]
    fn closing_angle_brackets_have_no_spaces_between_them() {
        assert_eq!(demangled("_Z1f1aIS_IS_IiEEE"), "f(a<a<a<int>>>)");
    }

    #[test]
    fn vectors_are_spelt_as_llvm_does() {
        assert_eq!(demangled("_Z1fDv4_fDh"), "f(float vector[4], half)");
    }

    #[test]
    fn lambdas_are_numbered_as_llvm_does() {
        let first = "f()::'lambda'(int)::operator()(int) const";
        assert_eq!(demangled("_ZZ1fvENKUliE_clEi"), first);
        let second = "f()::'lambda0'(int)::operator()(int) const";
        assert_eq!(demangled("_ZZ1fvENKUliE0_clEi"), second);
    }

    #[test]
    fn deep_names_do_not_overflow_a_small_stack() {
        let itanium = demangle_on_a_small_stack(format!("_Z1f{}i", "P".repeat(100)));
        assert_eq!(itanium, Some(format!("f(int{})", "*".repeat(100))));
        let microsoft = demangle_on_a_small_stack(format!("?f@@YAX{}H@Z", "PA".repeat(2000)));
        assert_eq!(microsoft.unwrap().matches('*').count(), 2000);
    }

    #[test]
    fn deep_names_that_never_end_give_nothing() {
        for (start, level) in [
            ("_Z1f", "P"),
            ("_Z1f", "1aI"),
            ("_Z1fIX", "ng"),
            ("_R", "I"),
            ("?f@@YAX", "P6A"),
        ] {
            let name = format!("{start}{}", level.repeat(1300));
            assert_eq!(demangle_on_a_small_stack(name), None);
        }
    }
}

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

/// Pairs of a mangled name and its text.
fn spellings() -> impl Iterator<Item = (&'static str, &'static str)> {
    let lines = include_str!("spellings.txt").lines();
    let cases = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    cases.map(|line| line.split_once(' ').unwrap())
}

/// The substitution for the `index`th thing that a name has spelt.
fn substitution(index: u32) -> String {
    match index.checked_sub(1) {
        Some(number) => format!("S{}_", char::from_digit(number, 36).unwrap()).to_uppercase(),
        None => "S_".to_owned(),
    }
}

#[test]
fn itanium_names_have_their_recorded_spellings() {
    assert!(spellings().count() > 50);
    for (name, text) in spellings() {
        assert_eq!(demangle(name.as_bytes()).as_deref(), Some(text), "{name}");
    }
}

#[test]
fn a_text_that_keeps_doubling_is_given_up() {
    // Each function type mentions the one before it twice.
    let name = |count| {
        let earlier = (0..count).map(substitution);
        let types: String = earlier.map(|code| format!("Fv{code}{code}E")).collect();
        format!("_Z1f1a{types}")
    };
    assert_eq!(demangled(&name(1)), "f(a, void (a, a))");
    assert_eq!(demangle(name(35).as_bytes()), None);
}

#[test]
fn endless_work_that_prints_nothing_is_given_up() {
    // A pack of empty packs is expanded many times, in a pattern that an empty pack then erases.
    let name = |count| {
        let empty_packs = "JE".repeat(count);
        let uses = "DpT0_".repeat(count);
        format!("_Z1fIJEJ{empty_packs}EEvDp1aIT_J{uses}EE")
    };
    assert_eq!(demangled(&name(2)), "void f<>()");
    assert_eq!(demangle(name(2000).as_bytes()), None);
}

#[test]
fn a_conversion_to_its_own_argument_gives_nothing() {
    for name in ["_ZN1AcvT_IS0_EEv", "_ZN1AcvRT_IS1_EEv"] {
        assert_eq!(demangle(name.as_bytes()), None, "{name}");
    }
}

#[test]
fn a_name_past_the_length_limit_gives_nothing() {
    let name = format!("_Z1fI{}Evv", "JE".repeat(NAME_LENGTH / 2));
    assert_eq!(demangle(name.as_bytes()), None);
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
        ("_Z1f", "1fIL"),
        ("_Z", "Z"),
        ("_Z1fI", "Tt"),
        ("_R", "I"),
        ("?f@@YAX", "P6A"),
    ] {
        let name = format!("{start}{}", level.repeat(1300));
        assert_eq!(demangle_on_a_small_stack(name), None);
    }
}

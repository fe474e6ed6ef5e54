//! Turns `cpp_demangle`'s spelling, which follows GNU's, into LLVM's.

/// An integer literal's cast, and the suffix that LLVM writes instead.
const LITERALS: [(&str, &str); 5] = [
    ("(unsigned int)", "u"),
    ("(long)", "l"),
    ("(unsigned long)", "ul"),
    ("(long long)", "ll"),
    ("(unsigned long long)", "ull"),
];

pub fn as_llvm(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    // What closes each brace that is open: a lambda's is not written.
    let mut braces = Vec::new();
    let mut rest = text;
    while let Some(start) = rest.find(['(', ' ', '{', '}', '#']) {
        out.push_str(&rest[..start]);
        rest = &rest[start..];
        if let Some(after) = rest
            .strip_prefix(" >")
            .filter(|_| out.ends_with('>') && !out.ends_with("operator>"))
        {
            out.push('>');
            rest = after;
        } else if let Some((number, suffix, after)) = literal(rest) {
            out.extend([number, suffix]);
            rest = after;
        } else if let Some((count, after)) = rest
            .strip_prefix(" __vector(")
            .and_then(|rest| rest.split_once(')'))
        {
            out.extend([" vector[", count, "]"]);
            rest = after;
        } else if let Some(after) = rest.strip_prefix("{lambda") {
            out.push_str("'lambda");
            braces.push(Some(out.len()));
            rest = after;
        } else if let Some((number, after)) =
            rest.strip_prefix('#').and_then(|rest| rest.split_once('}'))
            && let Some(Some(position)) = braces.pop_if(|open| open.is_some())
        {
            // GNU numbers lambdas from 1; LLVM leaves the first bare and goes on from 0.
            let index = number
                .parse::<u64>()
                .ok()
                .and_then(|number| number.checked_sub(2));
            out.insert_str(
                position,
                &format!(
                    "{}'",
                    index.map_or(String::new(), |index| index.to_string())
                ),
            );
            rest = after;
        } else {
            match rest.as_bytes()[0] {
                b'{' => braces.push(None),
                b'}' => drop(braces.pop()),
                _ => {}
            }
            out.push_str(&rest[..1]);
            rest = &rest[1..];
        }
    }
    out.push_str(rest);
    out
}

fn literal(text: &str) -> Option<(&str, &'static str, &str)> {
    let (rest, suffix) = LITERALS
        .iter()
        .find_map(|(cast, suffix)| Some((text.strip_prefix(cast)?, *suffix)))?;
    let (number, after) = rest.split_at(
        rest.find(|c: char| !c.is_ascii_digit() && c != '-')
            .unwrap_or(rest.len()),
    );
    number
        .ends_with(|c: char| c.is_ascii_digit())
        .then_some((number, suffix, after))
}

#[cfg(test)]
mod tests {
    use crate::code_object::demangle;

    #[test]
    fn names_are_spelt_as_llvm_does() {
        for (mangled, expected) in [
            ("_Z1fi.kd", "f(int) (.kd)"),
            ("__Z1fi", "f(int)"),
            ("_Z1fILj8ELln3ELm2EEvv", "void f<8u, -3l, 2ul>()"),
            ("_Z1f1aIS_IS_IiEEE", "f(a<a<a<int>>>)"),
            ("_Z1fDv4_fDh", "f(float vector[4], half)"),
            (
                "_ZZ1fvENKUliE_clEi",
                "f()::'lambda'(int)::operator()(int) const",
            ),
            (
                "_ZZ1fvENKUliE0_clEi",
                "f()::'lambda0'(int)::operator()(int) const",
            ),
            ("_RNvC5crate4main", "crate::main"),
            ("?f@@YAXH@Z", "void __cdecl f(int)"),
        ] {
            assert_eq!(demangle(mangled.as_bytes()).as_deref(), Some(expected));
        }
        assert!(
            ["main", "_Z1fi\0", "_Z", ""]
                .iter()
                .all(|name| demangle(name.as_bytes()).is_none())
        );
    }
}

//! Turns `cpp_demangle`'s spelling, which follows GNU's, into LLVM's.
//!
//! | GNU                 | LLVM              |
//! | ------------------- | ----------------- |
//! | `a<b<c> >`          | `a<b<c>>`         |
//! | `(unsigned int)8`   | `8u`              |
//! | `float __vector(4)` | `float vector[4]` |
//! | `{lambda(int)#1}`   | `'lambda'(int)`   |
//! | `{lambda(int)#2}`   | `'lambda0'(int)`  |

/// Every difference starts with one of these, or needs them to be counted.
const PUNCTUATION: [char; 5] = ['(', ' ', '{', '}', '#'];

/// An integer literal's cast, and the suffix that LLVM writes instead.
const LITERALS: [(&str, &str); 5] = [
    ("(unsigned int)", "u"),
    ("(long)", "l"),
    ("(unsigned long)", "ul"),
    ("(long long)", "ll"),
    ("(unsigned long long)", "ull"),
];

/// A demangled name, as LLVM would spell it.
pub fn as_llvm(text: &str) -> String {
    let mut speller = Speller {
        out: String::with_capacity(text.len()),
        open_braces: Vec::new(),
    };
    let mut rest = text;
    while let Some(start) = rest.find(PUNCTUATION) {
        speller.out.push_str(&rest[..start]);
        rest = speller.step(&rest[start..]);
    }
    speller.out.push_str(rest);
    speller.out
}

/// Each of its rules looks at the start of `text`. If the rule applies, it writes LLVM's spelling
/// and returns the rest of the text. If not, it changes nothing.
struct Speller {
    out: String,
    open_braces: Vec<Brace>,
}

enum Brace {
    /// GNU gives a lambda's number after its parameters, and LLVM before them: at this offset.
    Lambda {
        number_offset: usize,
    },
    Other,
}

impl Speller {
    fn step<'a>(&mut self, text: &'a str) -> &'a str {
        self.closing_angle_bracket(text)
            .or_else(|| self.integer_literal(text))
            .or_else(|| self.vector(text))
            .or_else(|| self.lambda_start(text))
            .or_else(|| self.lambda_end(text))
            .unwrap_or_else(|| self.copy_punctuation(text))
    }

    fn closing_angle_bracket<'a>(&mut self, text: &'a str) -> Option<&'a str> {
        let rest = text.strip_prefix(" >")?;
        if !self.out.ends_with('>') || self.out.ends_with("operator>") {
            return None;
        }
        self.out.push('>');
        Some(rest)
    }

    fn integer_literal<'a>(&mut self, text: &'a str) -> Option<&'a str> {
        let (cast, suffix) = LITERALS.iter().find(|(cast, _)| text.starts_with(cast))?;
        let after_cast = &text[cast.len()..];
        let rest = after_cast.trim_start_matches(|c: char| c.is_ascii_digit() || c == '-');
        let number = after_cast.strip_suffix(rest)?;
        // Without a number it is a list of parameters, as in `f(long)`.
        if !number.ends_with(|c: char| c.is_ascii_digit()) {
            return None;
        }
        self.out.extend([number, suffix]);
        Some(rest)
    }

    fn vector<'a>(&mut self, text: &'a str) -> Option<&'a str> {
        let (length, rest) = text.strip_prefix(" __vector(")?.split_once(')')?;
        self.out.extend([" vector[", length, "]"]);
        Some(rest)
    }

    fn lambda_start<'a>(&mut self, text: &'a str) -> Option<&'a str> {
        let rest = text.strip_prefix("{lambda")?;
        self.out.push_str("'lambda");
        let number_offset = self.out.len();
        self.open_braces.push(Brace::Lambda { number_offset });
        Some(rest)
    }

    fn lambda_end<'a>(&mut self, text: &'a str) -> Option<&'a str> {
        let (gnu_number, rest) = text.strip_prefix('#')?.split_once('}')?;
        let Some(&Brace::Lambda { number_offset }) = self.open_braces.last() else {
            return None;
        };
        self.open_braces.pop();
        // GNU counts from 1. LLVM leaves the first lambda bare, and counts the others from 0.
        let ending = match gnu_number.parse::<u64>() {
            Ok(number @ 2..) => format!("{}'", number - 2),
            _ => "'".into(),
        };
        self.out.insert_str(number_offset, &ending);
        Some(rest)
    }

    fn copy_punctuation<'a>(&mut self, text: &'a str) -> &'a str {
        let (mark, rest) = text.split_at(1);
        if mark == "{" {
            self.open_braces.push(Brace::Other);
        } else if mark == "}" {
            self.open_braces.pop();
        }
        self.out.push_str(mark);
        rest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_that_only_resembles_a_difference_stays() {
        for text in ["f(long)", "a<&operator> >", "{unnamed type#2}"] {
            assert_eq!(as_llvm(text), text);
        }
    }

    #[test]
    fn a_lambda_inside_another_keeps_its_own_number() {
        let text = "{lambda({lambda()#3}, {unnamed type#1})#2}";
        assert_eq!(as_llvm(text), "'lambda0'('lambda1'(), {unnamed type#1})");
    }
}

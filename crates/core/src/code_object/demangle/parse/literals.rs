//! Constant values: numbers, strings, braced lists and addresses.

use super::{Cursor, Id, Node, Parser};

/// The integer types that have a suffix. Any other is written as a cast.
const SUFFIXES: [(&str, &str); 6] = [
    ("i", ""),
    ("j", "u"),
    ("l", "l"),
    ("m", "ul"),
    ("x", "ll"),
    ("y", "ull"),
];

/// The literals that are one word.
const WORDS: [(&str, &str); 4] = [
    ("b0", "false"),
    ("b1", "true"),
    ("Dn0", "nullptr"),
    ("Dn", "nullptr"),
];

/// The fields of a `double`. Every `float` is exactly some `double` too.
const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
const EXPONENT_BIAS: i64 = f64::MAX_EXP as i64 - 1;

impl Parser<'_, '_> {
    /// `<expr-primary>`.
    pub(super) fn literal(&mut self) -> Option<Id> {
        self.input.expect("L")?;
        let value = self.literal_value()?;
        self.input.expect("E")?;
        Some(value)
    }

    fn literal_value(&mut self) -> Option<Id> {
        if let Some(suffix) = self.input.eat_one_of(&SUFFIXES) {
            let parts = [self.integer()?, self.text(suffix)];
            return Some(self.phrase("%%", &parts));
        }
        if let Some(word) = self.input.eat_one_of(&WORDS) {
            return Some(self.text(word));
        }
        // GCC used to leave out the underscore.
        if self.input.eat("_Z") || self.input.eat("Z") {
            return self.encoding();
        }
        if self.input.eat("Ul") {
            return self.lambda_expression();
        }
        if self.input.eat("f") {
            let bits = u32::from_str_radix(self.input.hex_digits(), 16).ok()?;
            let value = f64::from(f32::from_bits(bits));
            return Some(self.text(hexadecimal(value) + "f"));
        }
        if self.input.eat("d") {
            let bits = u64::from_str_radix(self.input.hex_digits(), 16).ok()?;
            return Some(self.text(hexadecimal(f64::from_bits(bits))));
        }
        // A string's characters are not part of the name.
        if self.input.is_at("A") {
            return self.within("\"<%>\"", Self::any_type);
        }
        let parts = [self.any_type()?, self.integer()?];
        Some(self.phrase("(%)%", &parts))
    }

    /// A value in decimal, or the bits of a rarer floating-point type in hexadecimal.
    fn integer(&mut self) -> Option<Id> {
        let is_negative = self.input.eat("n");
        let digits = self.input.hex_digits();
        if digits.is_empty() {
            return None;
        }
        let magnitude = self.text(digits);
        if is_negative {
            return Some(self.phrase("-%", &[magnitude]));
        }
        Some(magnitude)
    }

    /// A type and its initialisers, after `tl`.
    pub(super) fn typed_braced_list(&mut self) -> Option<Id> {
        let of_type = self.any_type()?;
        if matches!(self.tree[of_type], Node::Array { .. })
            && let Some(string) = self.input.string()
        {
            return Some(self.text(string));
        }
        self.braced_list(of_type)
    }

    /// Initialisers up to an `E`, in braces after `of_type`.
    pub(super) fn braced_list(&mut self, of_type: Id) -> Option<Id> {
        let values = self.list_until("E", Self::initialiser)?;
        Some(self.phrase("%{%}", &[of_type, values]))
    }

    /// `<braced-expression>`.
    fn initialiser(&mut self) -> Option<Id> {
        if !self.input.is_at_designator() {
            return self.expression();
        }
        let designators = self.sequence(|input| !input.is_at_designator(), Self::designator)?;
        let parts = [self.tree.add(Node::Run(designators)), self.expression()?];
        Some(self.phrase("% = %", &parts))
    }

    fn designator(&mut self) -> Option<Id> {
        match self.input.take(2)? {
            "di" => self.within(".%", Self::source_name),
            "dx" => self.within("[%]", Self::expression),
            _ => {
                let bounds = [self.expression()?, self.expression()?];
                Some(self.phrase("[% ... %]", &bounds))
            }
        }
    }

    /// A part of an object, after `so`.
    pub(super) fn subobject(&mut self) -> Option<Id> {
        let part_type = self.any_type()?;
        let object = self.expression()?;
        let offset = self.optional_offset()?;
        // Neither the members of unions on the way nor being past the end is printed.
        while self.input.eat("_") {
            self.input.digits();
        }
        self.input.eat("p");
        self.input.expect("E")?;
        Some(self.phrase("%.<% at offset %>", &[object, part_type, offset]))
    }

    /// A pointer to a member of another class, after `mc`.
    pub(super) fn member_pointer_conversion(&mut self) -> Option<Id> {
        let parts = [self.any_type()?, self.expression()?];
        self.optional_offset()?;
        self.input.expect("E")?;
        Some(self.phrase("(%)(%)", &parts))
    }

    fn optional_offset(&mut self) -> Option<Id> {
        if self.input.is_at("n") || self.input.is_at_digit() {
            return self.integer();
        }
        Some(self.text("0"))
    }
}

impl<'a> Cursor<'a> {
    fn hex_digits(&mut self) -> &'a str {
        self.take_while(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    }

    fn is_at_designator(&self) -> bool {
        matches!(self.ahead(), [b'd', b'i' | b'x' | b'X', ..])
    }

    /// Reads the rest of a list as a quoted string, if it has only `char` literals.
    fn string(&mut self) -> Option<String> {
        let mut ahead = self.clone();
        let mut string = String::from('"');
        let mut follows_number = false;
        while ahead.eat("Lc") {
            let byte = u8::try_from(ahead.number()?).ok()?;
            ahead.expect("E")?;
            // The digit would seem to be a part of the escape before it.
            if follows_number && byte.is_ascii_hexdigit() {
                string.push_str("\"\"");
            }
            let spelling = in_a_string(byte);
            follows_number = matches!(spelling.as_bytes(), [b'\\', b'x' | b'0'..=b'9', ..]);
            string.push_str(&spelling);
        }
        ahead.expect("E")?;
        string.push('"');
        *self = ahead;
        Some(string)
    }
}

/// How a string literal spells a byte.
fn in_a_string(byte: u8) -> String {
    /// The letters of the escapes for the bytes from 7 on.
    const ESCAPES: &[u8] = b"abtnvfr";
    match byte {
        0..=6 => format!("\\{byte}"),
        7..=13 => format!("\\{}", char::from(ESCAPES[usize::from(byte - 7)])),
        b'"' | b'\\' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\x{byte:X}"),
    }
}

/// A number as C's `%a` prints it.
fn hexadecimal(value: f64) -> String {
    let sign = if value.is_sign_negative() { "-" } else { "" };
    if value.is_nan() {
        return format!("{sign}nan");
    }
    if value.is_infinite() {
        return format!("{sign}inf");
    }

    let bits = value.abs().to_bits();
    let fraction = bits & ((1 << FRACTION_BITS) - 1);
    let whole = u8::from(value.is_normal());
    let exponent = match (bits >> FRACTION_BITS) as i64 {
        0 if fraction == 0 => 0,
        biased => biased.max(1) - EXPONENT_BIAS,
    };
    let digits = format!("{whole}.{fraction:013x}");
    let digits = digits.trim_end_matches('0').trim_end_matches('.');
    format!("{sign}0x{digits}p{exponent:+}")
}

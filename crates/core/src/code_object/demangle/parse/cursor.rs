//! The unread part of a name, and the smallest pieces of the grammar: codes, numbers and words.

/// The text that is still to be read.
#[derive(Clone)]
pub struct Cursor<'a> {
    rest: &'a str,
}

impl<'a> Cursor<'a> {
    /// Starts at the beginning of `text`.
    pub fn new(text: &'a str) -> Self {
        Self { rest: text }
    }

    /// What is left, to match patterns against.
    pub fn ahead(&self) -> &'a [u8] {
        self.rest.as_bytes()
    }

    /// Whether `code` comes next.
    #[inline]
    pub fn is_at(&self, code: &str) -> bool {
        self.rest.starts_with(code)
    }

    /// Whether a decimal digit comes next.
    pub fn is_at_digit(&self) -> bool {
        self.ahead().first().is_some_and(u8::is_ascii_digit)
    }

    /// Reads `code` if it comes next, and says whether it did.
    #[inline]
    pub fn eat(&mut self, code: &str) -> bool {
        self.expect(code).is_some()
    }

    /// Reads `code`, which must come next.
    #[inline]
    pub fn expect(&mut self, code: &str) -> Option<()> {
        self.rest = self.rest.strip_prefix(code)?;
        Some(())
    }

    /// Reads the first of the table's codes that comes next, and gives its meaning.
    pub fn eat_one_of<T: Copy>(&mut self, table: &[(&str, T)]) -> Option<T> {
        let (_, meaning) = table.iter().find(|(code, _)| self.eat(code))?;
        Some(*meaning)
    }

    /// Reads `length` bytes.
    pub fn take(&mut self, length: usize) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        Some(taken)
    }

    /// Reads the ASCII characters that `is_wanted` accepts, of which there may be none.
    pub fn take_while(&mut self, is_wanted: impl Fn(&u8) -> bool) -> &'a str {
        let length = self.rest.bytes().take_while(is_wanted).count();
        self.take(length).unwrap_or_default()
    }

    /// Reads decimal digits, of which there may be none.
    pub fn digits(&mut self) -> &'a str {
        self.take_while(u8::is_ascii_digit)
    }

    /// Reads a decimal number without a sign.
    pub fn number(&mut self) -> Option<usize> {
        self.digits().parse().ok()
    }

    /// Reads `_` as 0, `0_` as 1, and so on. The digits above 9 are capital letters.
    pub fn index(&mut self, radix: u32) -> Option<usize> {
        if self.eat("_") {
            return Some(0);
        }
        let digits = self.take_while(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase());
        self.expect("_")?;
        usize::from_str_radix(digits, radix).ok()?.checked_add(1)
    }

    /// `<source-name>`: a length, and then so many bytes.
    pub fn word(&mut self) -> Option<&'a str> {
        let length = self.number().filter(|&length| length > 0)?;
        self.take(length)
    }

    /// `<CV-qualifiers>`, as they are written after a type. There may be none.
    pub fn qualifiers(&mut self) -> &'static str {
        let is_restrict = self.eat("r");
        let is_volatile = self.eat("V");
        let is_const = self.eat("K");
        match (is_const, is_volatile, is_restrict) {
            (false, false, false) => "",
            (false, false, true) => " restrict",
            (false, true, false) => " volatile",
            (false, true, true) => " volatile restrict",
            (true, false, false) => " const",
            (true, false, true) => " const restrict",
            (true, true, false) => " const volatile",
            (true, true, true) => " const volatile restrict",
        }
    }
}

//! LLVM's option syntax, which `clap` cannot express: one dash or two, and a boolean's value only after `=`.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::OsStrExt;

use super::Result;

/// An option that a tool takes.
pub struct Flag {
    name: &'static str,
    /// What its value is called in the help. A boolean has none.
    value: Option<&'static str>,
    /// A flag without any is not shown.
    help: &'static str,
}

/// A flag that is on or off.
pub const fn switch(name: &'static str, help: &'static str) -> Flag {
    Flag {
        name,
        value: None,
        help,
    }
}

/// A flag that takes a value.
pub const fn valued(name: &'static str, value: &'static str, help: &'static str) -> Flag {
    Flag {
        name,
        value: Some(value),
        help,
    }
}

/// The flags that every LLVM tool takes.
const COMMON: [Flag; 8] = [
    switch("help", "Print this help"),
    switch("version", "Print the version"),
    switch("h", ""),
    switch("help-hidden", ""),
    switch("help-list", ""),
    switch("help-list-hidden", ""),
    switch("print-options", ""),
    switch("print-all-options", ""),
];

/// How a switch's setting is kept, however it was spelt.
const ON: &str = "1";
const OFF: &str = "0";

/// The prefixes of numbers that are not decimal, in the order to try them.
const BASES: [(&str, u32); 4] = [("0x", 16), ("0b", 2), ("0o", 8), ("0", 8)];

/// A command line that cannot be parsed, in the words of LLVM's parser.
#[derive(Debug)]
pub enum SyntaxError {
    /// A word that is no option.
    Unknown(OsString),
    /// An option that is missing, or has no good value.
    Option { name: &'static str, fault: String },
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown(word) => {
                write!(out, "Unknown command line argument '{}'.", word.display())
            }
            Self::Option { name, fault } => write!(out, "for the --{name} option: {fault}"),
        }
    }
}

impl std::error::Error for SyntaxError {}

/// A parsed command line.
pub struct Options {
    flags: &'static [Flag],
    /// In the order given. A flag may repeat.
    given: Vec<Given>,
}

struct Given {
    name: &'static str,
    value: OsString,
}

impl Options {
    pub fn parse(flags: &'static [Flag], words: Vec<OsString>) -> Result<Self> {
        let mut given = Vec::new();
        let mut words = words.into_iter().peekable();
        while let Some(word) = words.next() {
            // What follows `--` would be positional, and these tools take nothing of the kind.
            if word == "--" && words.peek().is_none() {
                break;
            }
            let text = without_dashes(&word).ok_or_else(|| unknown(&word))?;
            let mut parts = text.splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
            let name = parts.next().unwrap_or_default();
            let attached = parts.next();

            let flag = flags.iter().chain(&COMMON).find(|flag| name == flag.name);
            let flag = flag.ok_or_else(|| unknown(&word))?;
            let name = flag.name;
            let value = match attached {
                _ if flag.value.is_none() => switch_setting(name, attached)?.into(),
                Some(value) => value.into(),
                None => words.next().ok_or_else(|| bad(name, "requires a value!"))?,
            };
            given.push(Given { name, value });
        }
        Ok(Self { flags, given })
    }

    /// Every value of a flag.
    pub fn all(&self, name: &'static str) -> impl Iterator<Item = &OsStr> {
        let matching = self.given.iter().filter(move |given| given.name == name);
        matching.map(|given| given.value.as_os_str())
    }

    /// Every item of a flag that takes lists with commas.
    pub fn all_split(&self, name: &'static str) -> impl Iterator<Item = &OsStr> {
        self.all(name)
            .flat_map(|list| list.as_bytes().split(|&byte| byte == b','))
            .map(OsStr::from_bytes)
    }

    /// The value of a flag that takes one. If it is repeated, the last counts.
    pub fn last(&self, name: &'static str) -> Option<&OsStr> {
        self.all(name).last()
    }

    pub fn required(&self, name: &'static str) -> Result<&OsStr> {
        let missing = || bad(name, "must be specified at least once!").into();
        self.last(name).ok_or_else(missing)
    }

    /// Whether a switch was turned on or off, if it was given.
    pub fn setting(&self, name: &'static str) -> Option<bool> {
        self.last(name).map(|value| value == ON)
    }

    pub fn is_on(&self, name: &'static str) -> bool {
        self.setting(name) == Some(true)
    }

    /// The value of a flag that takes a number, if it was given.
    pub fn number<T: TryFrom<i64>>(&self, name: &'static str) -> Result<Option<T>> {
        let Some(value) = self.last(name) else {
            return Ok(None);
        };
        match parse_number(value).map(T::try_from) {
            Some(Ok(number)) => Ok(Some(number)),
            _ => {
                let is_signed = T::try_from(-1).is_ok();
                let kind = if is_signed { "integer" } else { "uint" };
                let fault = format!("'{}' value invalid for {kind} argument!", value.display());
                Err(bad(name, fault).into())
            }
        }
    }

    pub fn wants_help(&self) -> bool {
        let mut names = self.given.iter().map(|given| given.name);
        names.any(|name| name == "h" || name.starts_with("help"))
    }

    /// A line for each flag.
    pub fn help(&self) -> String {
        let mut lines = String::new();
        for flag in self.flags.iter().chain(&COMMON) {
            let usage = match flag.value {
                Some(value) => format!("{}={value}", flag.name),
                None => flag.name.into(),
            };
            if !flag.help.is_empty() {
                lines += &format!("  --{usage:<28}{}\n", flag.help);
            }
        }
        lines
    }
}

/// A word without its one or two dashes. `None` if it has none.
fn without_dashes(word: &OsStr) -> Option<&[u8]> {
    let text = word.as_bytes().strip_prefix(b"-")?;
    Some(text.strip_prefix(b"-").unwrap_or(text))
}

fn unknown(word: &OsStr) -> SyntaxError {
    SyntaxError::Unknown(word.into())
}

fn bad(name: &'static str, fault: impl Into<String>) -> SyntaxError {
    let fault = fault.into();
    SyntaxError::Option { name, fault }
}

fn switch_setting(name: &'static str, attached: Option<&OsStr>) -> Result<&'static str> {
    let value = attached.unwrap_or_default();
    match value.as_bytes() {
        b"" | b"1" | b"true" | b"True" | b"TRUE" => Ok(ON),
        b"0" | b"false" | b"False" | b"FALSE" => Ok(OFF),
        _ => {
            let value = value.display();
            let fault = format!("'{value}' is invalid value for boolean argument! Try 0 or 1");
            Err(bad(name, fault).into())
        }
    }
}

fn parse_number(text: &OsStr) -> Option<i64> {
    let text = text.to_str()?.to_ascii_lowercase();
    match text.strip_prefix('-') {
        Some(magnitude) => Some(-i64::from(parse_magnitude(magnitude)?)),
        None => Some(i64::from(parse_magnitude(&text)?)),
    }
}

fn parse_magnitude(text: &str) -> Option<u32> {
    for (prefix, base) in BASES {
        if let Some(digits) = text.strip_prefix(prefix)
            && !digits.is_empty()
        {
            return u32::from_str_radix(digits, base).ok();
        }
    }
    text.parse().ok()
}

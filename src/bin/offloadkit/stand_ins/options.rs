//! LLVM's option syntax, which `clap` cannot express: one dash or two, and a boolean's value only after `=`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use super::Result;

pub struct Flag {
    name: &'static str,
    /// What its value is called in the help. A boolean has none.
    value: Option<&'static str>,
    /// A flag without any is not shown.
    help: &'static str,
}

pub const fn switch(name: &'static str, help: &'static str) -> Flag {
    Flag {
        name,
        value: None,
        help,
    }
}

pub const fn valued(name: &'static str, value: &'static str, help: &'static str) -> Flag {
    Flag {
        name,
        value: Some(value),
        help,
    }
}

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

pub struct Options {
    flags: &'static [Flag],
    given: Vec<(&'static str, OsString)>,
}

impl Options {
    pub fn parse(flags: &'static [Flag], words: Vec<OsString>) -> Result<Self> {
        let mut given = Vec::new();
        let mut words = words.into_iter().peekable();
        while let Some(word) = words.next() {
            if word == "--" && words.peek().is_none() {
                break;
            }
            let unknown = || match word.as_bytes() {
                [b'@', ..] => format!("cannot find the response file '{}'", word.display()),
                _ => format!(
                    "Unknown command line argument '{}'. Try --help",
                    word.display()
                ),
            };
            let text = word
                .as_bytes()
                .strip_prefix(b"--")
                .or(word.as_bytes().strip_prefix(b"-"))
                .ok_or_else(unknown)?;
            let mut parts = text.splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
            let (name, attached) = (parts.next().unwrap_or_default(), parts.next());
            let flag = flags
                .iter()
                .chain(&COMMON)
                .find(|flag| name == flag.name)
                .ok_or_else(unknown)?;
            let value = match (flag.value, attached.map(OsStr::as_bytes)) {
                (Some(_), _) => attached
                    .map(Into::into)
                    .or_else(|| words.next())
                    .ok_or_else(|| format!("--{} requires a value", flag.name))?,
                (None, None | Some(b"" | b"1" | b"true" | b"True" | b"TRUE")) => "1".into(),
                (None, Some(b"0" | b"false" | b"False" | b"FALSE")) => "0".into(),
                (None, Some(_)) => {
                    return Err(format!("--{} takes 0, 1, true or false", flag.name).into());
                }
            };
            given.push((flag.name, value));
        }
        Ok(Self { flags, given })
    }

    pub fn all(&self, name: &'static str) -> impl Iterator<Item = &OsStr> {
        self.given
            .iter()
            .filter(move |(flag, _)| *flag == name)
            .map(|(_, value)| value.as_os_str())
    }

    /// The values of a flag that takes lists.
    pub fn all_split(&self, name: &'static str) -> impl Iterator<Item = &OsStr> {
        self.all(name)
            .flat_map(|list| list.as_bytes().split(|&byte| byte == b','))
            .map(OsStr::from_bytes)
    }

    pub fn last(&self, name: &'static str) -> Option<&OsStr> {
        self.all(name).last()
    }

    pub fn required(&self, name: &'static str) -> Result<&OsStr> {
        Ok(self
            .last(name)
            .ok_or_else(|| format!("the --{name} option must be specified at least once"))?)
    }

    pub fn setting(&self, name: &'static str) -> Option<bool> {
        self.last(name).map(|value| value == "1")
    }

    pub fn is_on(&self, name: &'static str) -> bool {
        self.setting(name) == Some(true)
    }

    /// Decimal, or with the prefix of another base.
    pub fn number<T: TryFrom<i64>>(&self, name: &'static str) -> Result<Option<T>> {
        let parse = |value: &OsStr| {
            let text = value.to_str()?.to_ascii_lowercase();
            let (sign, digits) = text
                .strip_prefix('-')
                .map_or((1, text.as_str()), |digits| (-1, digits));
            let with_base = |(prefix, base)| {
                Some((
                    digits
                        .strip_prefix(prefix)
                        .filter(|rest| !rest.is_empty())?,
                    base,
                ))
            };
            let (digits, base) = [("0x", 16), ("0b", 2), ("0o", 8), ("0", 8)]
                .into_iter()
                .find_map(with_base)
                .unwrap_or((digits, 10));
            (sign * i64::from(u32::from_str_radix(digits, base).ok()?))
                .try_into()
                .ok()
        };
        let checked = |value| {
            parse(value).ok_or_else(|| {
                format!(
                    "'{}' is not a valid value for --{name}",
                    OsStr::display(value)
                )
            })
        };
        Ok(self.last(name).map(checked).transpose()?)
    }

    pub fn wants_help(&self) -> bool {
        self.given
            .iter()
            .any(|(name, _)| *name == "h" || name.starts_with("help"))
    }

    pub fn help(&self) -> String {
        let line = |flag: &Flag| {
            format!(
                "  --{:<28}{}\n",
                [flag.name]
                    .into_iter()
                    .chain(flag.value)
                    .collect::<Vec<_>>()
                    .join("="),
                flag.help
            )
        };
        self.flags
            .iter()
            .chain(&COMMON)
            .filter(|flag| !flag.help.is_empty())
            .map(line)
            .collect()
    }
}

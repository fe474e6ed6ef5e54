//! `@FILE` arguments, which stand for the words in that file.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use offloadkit_core::storage::FileReader;
use offloadkit_core::text::without_bom;

use super::Result;

/// Files that name each other several times over would otherwise multiply without end.
const MOST_FILES: usize = 1000;

pub fn expand(arguments: &[OsString]) -> Result<Vec<OsString>> {
    let mut pending: Vec<OsString> = arguments.iter().rev().cloned().collect();
    let (mut words, mut files) = (Vec::new(), 0);
    while let Some(argument) = pending.pop() {
        // As in LLVM, a name that is no file stays as it is: it may be a flag's value.
        let Some(path) = argument
            .as_bytes()
            .strip_prefix(b"@")
            .map(|name| PathBuf::from(OsStr::from_bytes(name)))
            .filter(|path| path.exists())
        else {
            words.push(argument);
            continue;
        };
        files += 1;
        if files > MOST_FILES {
            return Err(format!(
                "{}: response files include each other without end",
                path.display()
            )
            .into());
        }
        pending.extend(read(&path)?.into_iter().rev());
    }
    Ok(words)
}

/// White space separates words, except inside single or double quotes or after a backslash.
fn read(path: &Path) -> Result<Vec<OsString>> {
    let text = FileReader::COPYING.read(path)?;
    if text.contains(&0) {
        return Err(format!(
            "{}: the response file has NUL bytes, as UTF-16 does; save it as UTF-8",
            path.display()
        )
        .into());
    }
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    let mut bytes = without_bom(&text).iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => word
                .get_or_insert_default()
                .push(bytes.next().unwrap_or(byte)),
            _ if quote == Some(byte) => quote = None,
            b'"' | b'\'' if quote.is_none() => {
                quote = Some(byte);
                word.get_or_insert_default();
            }
            _ if quote.is_none() && byte.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    Ok(words
        .into_iter()
        .chain(word)
        .map(OsString::from_vec)
        .collect())
}

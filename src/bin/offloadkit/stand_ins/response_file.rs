//! `@FILE` arguments, which stand for the words in that file.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use offloadkit_core::storage::FileReader;
use offloadkit_core::text::without_bom;

use super::Result;

/// Files that name each other several times over would otherwise multiply without end.
const MOST_FILES: usize = 1000;

/// `arguments` with each response file replaced by its words, which may name further files.
pub fn expand(arguments: &[OsString]) -> Result<Vec<OsString>> {
    // The next word is the last.
    let mut pending: Vec<OsString> = arguments.iter().rev().cloned().collect();
    let mut words = Vec::new();
    let mut file_count = 0;
    while let Some(argument) = pending.pop() {
        let Some(path) = named_file(&argument) else {
            words.push(argument);
            continue;
        };
        file_count += 1;
        if file_count > MOST_FILES {
            let path = path.display();
            return Err(format!("{path}: response files include each other without end").into());
        }
        pending.extend(read(path)?.into_iter().rev());
    }
    Ok(words)
}

/// As in LLVM, a name that is no file stays as it is: it may be a flag's value.
fn named_file(argument: &OsStr) -> Option<&Path> {
    let name = argument.as_bytes().strip_prefix(b"@")?;
    Some(Path::new(OsStr::from_bytes(name))).filter(|path| path.exists())
}

fn read(path: &Path) -> Result<Vec<OsString>> {
    let text = FileReader::COPYING.read(path)?;
    if text.contains(&0) {
        let cause = "the response file has NUL bytes, as UTF-16 does; save it as UTF-8";
        return Err(format!("{}: {cause}", path.display()).into());
    }
    let words = split_words(without_bom(&text));
    Ok(words.into_iter().map(OsString::from_vec).collect())
}

/// White space separates words, except inside single or double quotes or after a backslash.
fn split_words(text: &[u8]) -> Vec<Vec<u8>> {
    let mut words = Vec::new();
    // `None` between words. An empty pair of quotes makes an empty word.
    let mut word: Option<Vec<u8>> = None;
    let mut open_quote = None;
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        if open_quote.is_none() && byte.is_ascii_whitespace() {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match byte {
            b'\\' => word.push(bytes.next().unwrap_or(byte)),
            b'"' | b'\'' if open_quote.is_none() => open_quote = Some(byte),
            _ if open_quote == Some(byte) => open_quote = None,
            _ => word.push(byte),
        }
    }
    words.extend(word);
    words
}

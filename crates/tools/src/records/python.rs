//! A Python package's `RECORD`: a CSV row of path, digest and size for each file.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use offloadkit_core::storage::Bytes;
use offloadkit_core::{Error, ErrorKind, Result};

use super::{Record, Seal};

pub const FOLDER_ENDING: &str = ".dist-info";
pub const FILE_NAME: &str = "RECORD";
const SIGNATURE_EXTENSIONS: [&str; 2] = ["jws", "p7s"];

/// The record that the file at `path` signs, if it is a signature.
pub fn signed_record(path: &Path) -> Option<PathBuf> {
    let is_signature = SIGNATURE_EXTENSIONS.contains(&path.extension()?.to_str()?);
    let record = path.with_extension("");
    (is_signature && Record::at(&record).is_some()).then_some(record)
}

/// Every other row stays byte for byte, so an installer can still tell if its file was altered.
pub fn updated(
    record: &[u8],
    change_of: impl Fn(&str) -> Option<Option<Seal>>,
) -> Result<Option<Bytes>> {
    let mut new = Vec::new();
    for line in record.split_inclusive(|&byte| byte == b'\n') {
        let name = name_in(line)?;
        match change_of(&name) {
            None => new.extend(line),
            Some(None) => {}
            Some(Some(seal)) => {
                let ending = &line[line.trim_ascii_end().len()..];
                new.extend(row(&name, seal)?.trim_ascii_end());
                new.extend(ending);
            }
        }
    }
    Ok((new != record).then(|| new.into()))
}

pub fn files(record: &[u8]) -> Result<Vec<String>> {
    record
        .split_inclusive(|&byte| byte == b'\n')
        .map(name_in)
        .collect()
}

fn name_in(line: &[u8]) -> Result<String> {
    // Making a reader for each of many thousand lines is slow, and only quotes need one.
    if !line.starts_with(b"\"") {
        let name = line.split(|&byte| byte == b',').next().unwrap_or_default();
        return Ok(String::from_utf8_lossy(name).into());
    }
    let mut fields = csv::ByteRecord::new();
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .from_reader(line);
    reader.read_byte_record(&mut fields).map_err(damaged)?;
    Ok(String::from_utf8_lossy(fields.get(0).unwrap_or_default()).into())
}

/// The row of one file, with its line ending.
pub fn row(name: &str, seal: Seal) -> Result<Vec<u8>> {
    let digest = format!("sha256={}", URL_SAFE_NO_PAD.encode(seal.sha256));
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer
        .write_record([name, &digest, &seal.size.to_string()])
        .map_err(damaged)?;
    writer
        .into_inner()
        .map_err(|error| error.into_error().into())
}

fn damaged(error: csv::Error) -> Error {
    let cause = format_args!("the RECORD cannot be read: {error}");
    Error::new(ErrorKind::Malformed, cause).caused_by(error)
}

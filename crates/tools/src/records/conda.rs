//! conda's record of an installed package, which lists its files twice: by name, and with digests.

use offloadkit_core::storage::Bytes;
use offloadkit_core::{Error, ErrorKind, Result};
use serde_json::Value;

use super::Seal;

pub const FOLDER: &str = "conda-meta";
pub const EXTENSION: &str = "json";
/// The digest of a file as it was packed, and as it was installed.
const DIGEST_KEYS: [&str; 2] = ["sha256", "sha256_in_prefix"];
const SIZE_KEY: &str = "size_in_bytes";

pub fn updated(
    record: &[u8],
    change_of: impl Fn(&str) -> Option<Option<Seal>>,
) -> Result<Option<Bytes>> {
    let old: Value = serde_json::from_slice(record).map_err(damaged)?;
    let mut new = old.clone();
    let change_of = |name: &Value| change_of(name.as_str()?);
    let stays = |name: &Value| !matches!(change_of(name), Some(None));

    if let Some(Value::Array(names)) = new.get_mut("files") {
        names.retain(stays);
    }
    if let Some(Value::Array(files)) = new.pointer_mut("/paths_data/paths") {
        files.retain(|file| stays(&file["_path"]));
        for file in files {
            if let Some(Some(seal)) = change_of(&file["_path"]) {
                restate(file, seal);
            }
        }
    }
    if new == old {
        return Ok(None);
    }
    Ok(Some(
        serde_json::to_vec_pretty(&new).map_err(damaged)?.into(),
    ))
}

pub fn files(record: &[u8]) -> Result<Vec<String>> {
    #[derive(serde::Deserialize)]
    struct Listing {
        files: Vec<String>,
    }
    let listing: Listing = serde_json::from_slice(record).map_err(damaged)?;
    Ok(listing.files)
}

fn restate(file: &mut Value, seal: Seal) {
    let digest: String = seal
        .sha256
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    for key in DIGEST_KEYS {
        if let Some(value) = file.get_mut(key) {
            *value = digest.as_str().into();
        }
    }
    if let Some(value) = file.get_mut(SIZE_KEY) {
        *value = seal.size.into();
    }
}

fn damaged(error: serde_json::Error) -> Error {
    let cause = format_args!("conda's record cannot be read: {error}");
    Error::new(ErrorKind::Malformed, cause).caused_by(error)
}

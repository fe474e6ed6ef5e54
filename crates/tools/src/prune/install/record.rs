//! A wheel's `RECORD`: a CSV row of path, digest and size for each member.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use offloadkit_core::storage::{Bytes, total_size};
use offloadkit_core::{Error, ErrorKind, Result};
use sha2::{Digest, Sha256};

/// The files that sign the record, beside it.
const SIGNATURE_ENDINGS: [&str; 2] = [".jws", ".p7s"];

/// What a row says of its member. Both are empty in the record's own row.
#[derive(Clone, Default)]
pub struct Seal {
    digest: String,
    size: String,
}

impl Seal {
    /// The seal of the file that `pieces` make up.
    pub fn of(pieces: &[Bytes]) -> Self {
        let mut hasher = Sha256::new();
        for piece in pieces {
            hasher.update(piece);
        }
        Self {
            digest: format!("sha256={}", URL_SAFE_NO_PAD.encode(hasher.finalize())),
            size: total_size(pieces).to_string(),
        }
    }
}

/// Whether a member is the wheel's own record. A package that it has copied in keeps one further down.
pub fn is_record(name: &str) -> bool {
    let folder = name.strip_suffix(".dist-info/RECORD");
    folder.is_some_and(|folder| !folder.contains('/'))
}

/// Whether a member is a signature of the wheel's record.
pub fn is_signature(name: &str) -> bool {
    let signs = |ending: &&str| name.strip_suffix(ending).is_some_and(is_record);
    SIGNATURE_ENDINGS.iter().any(signs)
}

/// The seals in a record, by their members' names. A row that lacks a digest is left out.
pub fn read(record: &[u8]) -> Result<HashMap<String, Seal>> {
    let mut builder = csv::ReaderBuilder::new();
    let reader = builder
        .has_headers(false)
        .flexible(true)
        .from_reader(record);
    let mut seals = HashMap::new();
    for row in reader.into_records() {
        let row = row.map_err(damaged)?;
        if let (Some(name), Some(digest), Some(size)) = (row.get(0), row.get(1), row.get(2))
            && !digest.is_empty()
        {
            let seal = Seal {
                digest: digest.into(),
                size: size.into(),
            };
            seals.insert(name.into(), seal);
        }
    }
    Ok(seals)
}

/// A record of these members.
pub fn write(rows: &[(String, Seal)]) -> Result<Bytes> {
    let mut record = Vec::new();
    let mut writer = csv::Writer::from_writer(&mut record);
    for (name, seal) in rows {
        let row = [name, &seal.digest, &seal.size];
        writer.write_record(row).map_err(damaged)?;
    }
    writer.flush()?;
    drop(writer);
    Ok(record.into())
}

fn damaged(error: csv::Error) -> Error {
    let cause = format_args!("the wheel's RECORD cannot be read: {error}");
    Error::new(ErrorKind::Malformed, cause).caused_by(error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_with_a_comma_is_quoted_and_read_back() {
        let record = write(&[("a,b".into(), Seal::of(&[]))]).unwrap();
        let expected = "\"a,b\",sha256=47DEQpj8HBSa-_TImW-5JCeuQeRkm5NMpJWZG3hSuFU,0\n";
        assert_eq!(record, expected);
        assert_eq!(read(&record).unwrap()["a,b"].size, "0");
    }

    #[test]
    fn only_the_outermost_record_is_the_wheels() {
        assert!(is_record("demo-1.0.dist-info/RECORD"));
        assert!(!is_record("demo/_vendor/other-2.0.dist-info/RECORD"));
        assert!(is_signature("demo-1.0.dist-info/RECORD.jws"));
    }
}

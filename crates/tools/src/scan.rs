//! Finds the device code in files, folders and Python wheels.

use std::collections::HashSet;
use std::io::{Cursor, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use walkdir::WalkDir;
use zip::ZipArchive;

use super::input;
use offloadkit_core::format::ccob::Method;
use offloadkit_core::format::{self, Contents, Scope};
use offloadkit_core::storage::{Buffer, Bytes};
use offloadkit_core::{Error, Result, limits};

const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
/// Enough to tell every format by.
const START: usize = 64;

/// Text that merely quotes a bundle's markers is common enough in a tree that it is not looked for there.
const FOUND: Scope = Scope {
    text: false,
    ..Scope::EVERYTHING
};

/// What `summarise` makes of each file that has, or had, device code, in a fixed order.
/// A wheel's member goes by the wheel's path with its own appended.
pub fn scan<T: Send>(
    paths: &[PathBuf],
    summarise: impl Fn(&Path, Contents) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let examine =
        |path: &Path, bytes: &Bytes, scope: Scope, must_be_known: bool| -> Result<Option<T>> {
            let summary = format::walk(bytes, scope).and_then(|contents| {
                if must_be_known {
                    contents.check_recognised()?;
                }
                (!contents.bundles.is_empty() || contents.kpack.is_some())
                    .then(|| summarise(path, contents))
                    .transpose()
            });
            summary.map_err(|error| error.in_file(path))
        };
    let one_file = |(path, is_named): &(PathBuf, bool)| -> Result<Vec<T>> {
        let bytes = input::read(path)?;
        if bytes.starts_with(ZIP_MAGIC) {
            return wheel(path, &bytes, |member, bytes| {
                examine(member, bytes, FOUND, false)
            });
        }
        let scope = Scope {
            origin: Some(crate::input::origin(path)),
            ..if *is_named { Scope::EVERYTHING } else { FOUND }
        };
        Ok(examine(path, &bytes, scope, *is_named)?
            .into_iter()
            .collect())
    };
    let files = files(paths)?;
    // One file is the usual case, and then starting threads costs more than the work.
    let results: Vec<_> = if files.len() == 1 {
        vec![one_file(&files[0])]
    } else {
        files.par_iter().map(one_file).collect()
    };
    Ok(results
        .into_iter()
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .collect())
}

/// Each file once, however many names it has, and whether the user named it.
fn files(paths: &[PathBuf]) -> Result<Vec<(PathBuf, bool)>> {
    let mut files = Vec::new();
    let mut links = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push((path.clone(), true));
            continue;
        }
        for entry in WalkDir::new(path).sort_by_file_name() {
            let entry = entry.map_err(|error| Error::from(std::io::Error::from(error)))?;
            if entry.path().is_file() {
                if entry.path_is_symlink() {
                    &mut links
                } else {
                    &mut files
                }
                .push((entry.into_path(), false));
            }
        }
    }
    let mut seen = HashSet::new();
    files.extend(links);
    files.retain(|(path, _)| {
        path.metadata()
            .map_or(true, |status| seen.insert((status.dev(), status.ino())))
    });
    Ok(files)
}

fn wheel<T: Send>(
    path: &Path,
    bytes: &Bytes,
    examine: impl Fn(&Path, &Bytes) -> Result<Option<T>> + Sync,
) -> Result<Vec<T>> {
    let damaged = |error| {
        Error::malformed(0, format_args!("the zip archive cannot be read: {error}")).in_file(path)
    };
    let archive = ZipArchive::new(Cursor::new(&bytes[..])).map_err(damaged)?;
    let results: Vec<Result<Option<T>>> = (0..archive.len())
        .into_par_iter()
        .map_with(archive, |archive, index| {
            let member = archive.by_index(index).map_err(damaged)?;
            let name = PathBuf::from(format!(
                "{}/{}",
                path.display(),
                String::from_utf8_lossy(member.name_raw())
            ));
            let (size, most) = (
                member.size(),
                (bytes.len() as u64).saturating_mul(Method::Zlib.best_ratio()),
            );
            let content = inflate(member, size, most).map_err(|error| error.in_file(&name))?;
            content.map_or(Ok(None), |content| examine(&name, &content))
        })
        .collect();
    results.into_iter().filter_map(Result::transpose).collect()
}

/// `None` if the member's first bytes rule out device code.
fn inflate(mut member: impl Read, size: u64, most: u64) -> Result<Option<Bytes>> {
    let mut start = Vec::new();
    member
        .by_ref()
        .take(size.min(START as u64))
        .read_to_end(&mut start)?;
    if !format::may_hold_code(&start) {
        return Ok(None);
    }
    limits::DECOMPRESSED_SIZE.check(size)?;
    if size > most {
        return Err(Error::malformed(
            0,
            format_args!("the archive is too small to hold the {size} bytes that it states"),
        ));
    }
    let mut buffer = Buffer::zeroed(size as usize)?;
    start.chain(&mut member).read_exact(&mut buffer)?;
    // Reading at the end is what makes the checksum count.
    if member.read(&mut [0])? > 0 {
        return Err(Error::malformed(
            size,
            "the member is longer than the archive states",
        ));
    }
    Ok(Some(buffer.share()))
}

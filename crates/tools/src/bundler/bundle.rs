//! Joining one file for each target into a bundle.

use std::mem;
use std::num::NonZeroU64;
use std::time::{Duration, Instant};

use offloadkit_core::Result;
use offloadkit_core::format::{self, Named, ccob, object_bundle, plain, text};
use offloadkit_core::target::EntryId;

use super::{CompressedBundle, Failure, FileType};
use crate::output::Outputs;
use crate::{Input, Output};

/// The first word of a Mach-O file with 32-bit addresses, and of one with 64.
const MACH_O_MAGICS: [u32; 2] = [0xfeed_face, 0xfeed_facf];

/// How to bundle.
pub struct Bundling {
    /// What the inputs are.
    pub file_type: FileType,
    /// The alignment of a plain bundle's payloads.
    pub alignment: NonZeroU64,
    /// The version to compress to, if any. An object bundle is never compressed.
    pub compression: Option<ccob::Version>,
    /// The zstd level for that.
    pub level: i32,
    /// Whether to write nothing where the result would be an object bundle.
    pub skips_objects: bool,
}

/// One entry of the bundle to be.
pub struct Source {
    /// Its ID.
    pub id: EntryId,
    /// Its content.
    pub input: Input,
}

/// What came of bundling.
pub enum Bundled {
    /// A bundle that is not compressed was written.
    Uncompressed,
    /// A compressed bundle was written.
    Compressed {
        /// The bundle.
        bundle: CompressedBundle,
        /// How long compressing it took.
        time: Duration,
    },
    /// Nothing was written, because of [`Bundling::skips_objects`].
    SkippedObject,
}

/// Writes one bundle of all the `sources`.
pub fn bundle(job: &Bundling, sources: &[Source], output: Output) -> Result<Bundled, Failure> {
    let host_count = sources.iter().filter(|source| source.id.is_host()).count();
    if host_count != 1 && !sources.iter().all(|source| source.id.is_hip()) {
        let cause = format_args!("expecting exactly one host target but got {host_count}");
        return Err(Failure::new(cause));
    }

    let ids: Vec<String> = sources.iter().map(|source| source.id.to_string()).collect();
    let mut entries = Vec::new();
    for (id, source) in ids.iter().zip(sources) {
        let content = source.input.read();
        entries.push(Named {
            name: id.as_bytes(),
            content: content.map_err(|error| Failure::of_file(source.input.path(), error))?,
        });
    }

    let mut outcome = Bundled::Uncompressed;
    let mut pieces;
    if job.file_type == FileType::Object
        && let Some(host) = sources.iter().position(|source| source.id.is_host())
        && is_object(&entries[host].content)
    {
        if job.skips_objects {
            return Ok(Bundled::SkippedObject);
        }
        let object = mem::replace(&mut entries[host].content, object_bundle::HOST_PLACEHOLDER);
        let written = object_bundle::write(&object, |_| true, &entries);
        pieces = written.map_err(|error| sources[host].input.locate(error))?;
    } else {
        pieces = match job.file_type {
            FileType::Text(comment_sign) => text::write(&entries, comment_sign),
            _ => plain::write(&entries, job.alignment)?,
        };
        if let Some(version) = job.compression {
            let start = Instant::now();
            let compressed = ccob::write(&pieces, version, job.level, ccob::Threads::All)?;
            let time = start.elapsed();
            let bundle = CompressedBundle {
                header: ccob::Header::read(&compressed[..])?,
                stored: compressed.clone(),
            };
            outcome = Bundled::Compressed { bundle, time };
            pieces = vec![compressed];
        }
    }

    let mut outputs = Outputs::default();
    let name = output.name().to_owned();
    let written = outputs
        .write(output, pieces)
        .and_then(|()| outputs.commit());
    written.map_err(|error| Failure::of_file(&name, error))?;
    Ok(outcome)
}

/// Mach-O counts, so that it is refused rather than wrapped in a bundle that no linker reads.
fn is_object(bytes: &[u8]) -> bool {
    let has_magic = |magic: &u32| bytes.starts_with(&magic.to_le_bytes());
    format::is_host_file(bytes) || MACH_O_MAGICS.iter().any(has_magic)
}

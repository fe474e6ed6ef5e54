//! The `UNBUNDLE` action, which takes the entries that a program asks for out of its bundles.

use std::ffi::{CStr, CString};
use std::sync::atomic::{AtomicU64, Ordering};

use offloadkit_core::format::{self, FileKind, Scope, Sections, select};
use offloadkit_core::storage::{self, Bytes};
use offloadkit_core::target::{EntryId, Rules};
use offloadkit_core::text::{printable, split_extension};
use offloadkit_core::{Error as CoreError, Result as CoreResult, unbundle};

use crate::{Data, DataKind, Error, Result};

/// COMGR looks only at bundles that begin the data, and does not mind what follows them.
pub const SCOPE: Scope = Scope {
    origin: None,
    sections: Sections::None,
    text: false,
    ignores_tail: true,
    only_llvms: true,
};

/// What the entries of one kind of bundle become.
struct OutputType {
    kind: DataKind,
    extension: &'static str,
}

impl OutputType {
    fn for_input(input: &Data) -> Result<Self> {
        let (kind, extension) = match input.kind {
            DataKind::ObjectBundle => (DataKind::Executable, ".o"),
            DataKind::BitcodeBundle => (DataKind::Bitcode, ".bc"),
            DataKind::ArchiveBundle => (DataKind::Archive, ".a"),
            _ => {
                let reason = c"an input is not an OBJ_BUNDLE, a BC_BUNDLE or an AR_BUNDLE";
                return Err(Error::invalid_argument(reason));
            }
        };
        Ok(Self { kind, extension })
    }

    /// The output for one ID. HIP reads the ID back out of its name.
    fn output(&self, input_name: &[u8], id: &CStr, content: Bytes) -> Data {
        let (stem, _) = split_extension(input_name);
        let name = [stem, b"-", id.to_bytes(), self.extension.as_bytes()].concat();
        Data::named(self.kind, name, content)
    }
}

/// Gives an output for each ID from the first input, then the same from the second, and so on.
///
/// An ID that no entry serves gets an output with no code in it.
pub fn unbundle(ids: &[CString], inputs: &[&Data]) -> Result<Vec<Data>> {
    // An input of the wrong kind is refused even if nothing is asked of it.
    let output_types = inputs.iter().map(|input| OutputType::for_input(input));
    let output_types: Vec<_> = output_types.collect::<Result<_>>()?;
    if inputs.is_empty() || ids.is_empty() {
        return Ok(Vec::new());
    }

    let requests = ids.iter().map(|id| parse_request(id));
    let requests: Vec<_> = requests.collect::<CoreResult<_>>()?;
    let mut outputs = Vec::new();
    for (input, output_type) in inputs.iter().zip(output_types) {
        let name = name_of(input);
        let content = input.content().unwrap_or_default();
        let payloads = match input.kind {
            DataKind::ArchiveBundle => from_archive(&content, &requests),
            _ => from_bundles(&content, &requests),
        };
        let payloads = payloads.map_err(|error| error.within(String::from_utf8_lossy(&name)))?;
        for (id, payload) in ids.iter().zip(payloads) {
            outputs.push(output_type.output(&name, id, payload));
        }
    }
    Ok(outputs)
}

fn parse_request(id: &CStr) -> CoreResult<EntryId> {
    EntryId::parse(id.to_bytes()).ok_or_else(|| {
        CoreError::invalid_argument(format_args!(
            "'{}' is not an entry ID such as hipv4-amdgcn-amd-amdhsa--gfx90a",
            printable(id.to_bytes())
        ))
    })
}

/// The input's name. If it has none, one is made up, so that its outputs can be told from others'.
pub fn name_of(input: &Data) -> Bytes {
    static UNNAMED_COUNT: AtomicU64 = AtomicU64::new(0);
    if let Some(name) = input.name()
        && !name.is_empty()
    {
        return name;
    }
    let number = UNNAMED_COUNT.fetch_add(1, Ordering::Relaxed);
    format!("comgr-bundle-{number}").into()
}

/// For each request, the first entry that serves it.
fn from_bundles(content: &Bytes, requests: &[EntryId]) -> CoreResult<Vec<Bytes>> {
    let contents = format::walk(content, SCOPE)?;
    // An archive's members are looked at only if the data's kind says that it is one.
    let bundles = if contents.kind == FileKind::Archive {
        &[][..]
    } else {
        &contents.bundles
    };
    let chosen: Vec<_> = requests
        .iter()
        .map(|request| select::serving(bundles, request, Rules::HIP_AND_OPENMP).next())
        .collect();
    unbundle::read_or_default(content, bundles, requests, &chosen)
}

/// For each request, a new archive of the entries that serve it.
fn from_archive(content: &Bytes, requests: &[EntryId]) -> CoreResult<Vec<Bytes>> {
    let bundles = unbundle::archive_bundles(content, SCOPE)?;
    let archives = unbundle::device_archives(&bundles, requests, Rules::HIP_AND_OPENMP)?;
    archives
        .iter()
        .map(|archive| storage::join(&archive.pieces))
        .collect()
}

//! The `UNBUNDLE` action: one output for each input and requested ID, in that order.

use std::ffi::CString;
use std::sync::atomic::{AtomicU64, Ordering};

use super::abi::amd_comgr_data_kind_s::*;
use super::{Data, Failure, Result};
use offloadkit_core::format::{self, FileKind, Scope, Sections, select};
use offloadkit_core::storage::{self, Bytes};
use offloadkit_core::target::{EntryId, Rules};
use offloadkit_core::text::{printable, split_extension};

const SCOPE: Scope = Scope {
    origin: None,
    sections: Sections::None,
    text: false,
    ignores_tail: true,
};

pub fn unbundle(ids: &[CString], inputs: &[&Data]) -> Result<Vec<Data>> {
    let kinds = inputs.iter().map(|input| match input.kind {
        AMD_COMGR_DATA_KIND_OBJ_BUNDLE => Ok((AMD_COMGR_DATA_KIND_EXECUTABLE, ".o")),
        AMD_COMGR_DATA_KIND_BC_BUNDLE => Ok((AMD_COMGR_DATA_KIND_BC, ".bc")),
        AMD_COMGR_DATA_KIND_AR_BUNDLE => Ok((AMD_COMGR_DATA_KIND_AR, ".a")),
        _ => Err(Failure::InvalidArgument),
    });
    let kinds: Vec<_> = kinds.collect::<Result<_>>()?;
    let mut outputs = Vec::new();
    if inputs.is_empty() || ids.is_empty() {
        return Ok(outputs);
    }
    let requests: Vec<EntryId> = ids
        .iter()
        .map(|id| request(id.as_bytes()))
        .collect::<Result<_>>()?;
    for (input, (kind, extension)) in inputs.iter().zip(kinds) {
        let name = input
            .name()
            .filter(|name| !name.is_empty())
            .unwrap_or_else(made_up_name);
        let content = input.content().unwrap_or_default();
        let contents = if kind == AMD_COMGR_DATA_KIND_AR {
            from_archive(&content, &requests)
        } else {
            from_bundles(&content, &requests)
        };
        let contents = contents.map_err(|error| error.within(String::from_utf8_lossy(&name)))?;
        for (id, content) in ids.iter().zip(contents) {
            // HIP reads the ID back out of this name.
            outputs.push(Data::with(
                kind,
                [
                    split_extension(&name).0,
                    b"-",
                    id.as_bytes(),
                    extension.as_bytes(),
                ]
                .concat(),
                content,
            ));
        }
    }
    Ok(outputs)
}

fn request(id: &[u8]) -> Result<EntryId> {
    EntryId::parse(id).ok_or_else(|| {
        Failure::error(format_args!(
            "'{}' is not an entry ID such as hipv4-amdgcn-amd-amdhsa--gfx90a",
            printable(id)
        ))
    })
}

fn made_up_name() -> Bytes {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    format!("comgr-bundle-{}", COUNT.fetch_add(1, Ordering::Relaxed)).into()
}

fn from_bundles(content: &Bytes, requests: &[EntryId]) -> offloadkit_core::Result<Vec<Bytes>> {
    let contents = format::walk(content, SCOPE)?;
    let bundles = if contents.kind == FileKind::Archive {
        &[][..]
    } else {
        &contents.bundles
    };
    let chosen: Vec<_> = requests
        .iter()
        .map(|request| select::serving(bundles, request, Rules::HIP_AND_OPENMP).next())
        .collect();
    select::read_or_default(content, bundles, requests, &chosen)
}

fn from_archive(content: &Bytes, requests: &[EntryId]) -> offloadkit_core::Result<Vec<Bytes>> {
    let bundles = select::archive_bundles(content, SCOPE)?;
    let archives = select::device_archives(&bundles, requests, Rules::HIP_AND_OPENMP)?;
    archives
        .iter()
        .map(|(_, pieces)| storage::join(pieces))
        .collect()
}

//! Results of forwarded compiles, kept on disk so that a later process need not load the vendor's library.
//!
//! Every HIP process compiles the same start-up kernels. A stored result is code that will run, so whenever
//! anything is in doubt the answer is a miss, and no trouble with the folder ever fails a compile.
//!
//! An entry is found by two digests: one of the [request](key), and one of the [compiler](compiler) that answered it.

mod compiler;
mod entry;
mod folder;
mod key;
mod policy;

use std::path::Path;
use std::sync::OnceLock;

use super::abi::amd_comgr_action_kind_t;
use super::{ActionInfo, Data, Output, Result, vendor};
use compiler::{Compiler, LoadedCompiler};
use entry::Entry;
use folder::Folder;
pub use folder::{MOST_BYTES, MOST_ENTRIES, Usage, clear, location, usage};
pub use policy::turned_off_by;

/// Does what [`vendor::forward`] does, from the cache if it can.
pub(super) fn forward(
    action: amd_comgr_action_kind_t,
    info: &ActionInfo,
    inputs: &[&Data],
    outputs: &mut Vec<Output>,
) -> Result<()> {
    // Another thread may change an input, and the key must be that of what is compiled.
    let snapshots: Vec<Data> = inputs.iter().map(|input| input.snapshot()).collect();
    let inputs: Vec<&Data> = snapshots.iter().collect();
    if turned_off_by().is_some() || !policy::is_self_contained(action, info, &inputs) {
        return vendor::forward(action, info, &inputs, outputs);
    }

    let request = key::of_request(action, info, &inputs);
    if let Some(entry) = find(&request, inputs.len()) {
        *outputs = entry.outputs;
        policy::remember_products(outputs);
        return Ok(());
    }

    let compiler = loaded_compiler();
    vendor::forward(action, info, &inputs, outputs)?;
    if let Some(compiler) = compiler.filter(|compiler| compiler.is_still_current()) {
        policy::remember_products(outputs);
        store(&request, compiler, outputs);
    }
    Ok(())
}

fn find(request: &key::Digest, input_count: usize) -> Option<Entry> {
    let folder = Folder::open(&location()?).ok()?;
    let read = |name: &str| {
        let entry = Entry::decode(&folder.read(name).ok()?)?;
        (entry.request == *request && entry.fits(input_count)).then_some(entry)
    };
    match vendor::expected_path() {
        Some(library) => find_by(library, request, read),
        // With no compiler to disagree with, any compiler's result is better than a failure.
        None => folder.names_for(request).iter().find_map(|name| read(name)),
    }
}

/// The entry that the compiler in `library` made, if nothing about that compiler has changed since.
fn find_by(library: &Path, request: &key::Digest, read: impl Fn(&str) -> Option<Entry>) -> Option<Entry> {
    let compiler = Compiler::identify(library)?;
    let entry = read(&folder::entry_name(request, &compiler.digest))?;
    let is_current = entry.compiler == compiler.digest && entry.libraries.iter().all(|library| library.is_unchanged());
    is_current.then_some(entry)
}

/// Loads the vendor's library. It reads most of its settings once, so it is identified once too.
fn loaded_compiler() -> Option<&'static LoadedCompiler> {
    static LOADED: OnceLock<Option<LoadedCompiler>> = OnceLock::new();
    let library = vendor::load().ok()?;
    LOADED.get_or_init(|| LoadedCompiler::identify(library)).as_ref()
}

fn store(request: &key::Digest, compiler: &LoadedCompiler, outputs: &[Output]) {
    let Some(folder) = location().and_then(|path| Folder::create(&path).ok()) else {
        return;
    };
    let name = folder::entry_name(request, &compiler.digest);
    let pieces = Entry::encode(request, compiler, outputs);
    // A full or read-only folder only costs the next process its head start.
    let _ = folder.write(&name, &pieces);
}

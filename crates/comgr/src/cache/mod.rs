//! Results of forwarded compiles, kept on disk so that a later process need not load the vendor's
//! library.
//!
//! Every HIP process compiles the same start-up kernels. A stored result is code that will run, so
//! whenever anything is in doubt the answer is a miss. No trouble with the folder fails a compile.
//!
//! An entry is found by two digests: one of the request (see `key`), and one of the compiler that
//! answered it (see `compiler`).

mod compiler;
mod entry;
mod folder;
mod key;
mod policy;

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use offloadkit_sys::fork::SetOnce;

use crate::{Action, ActionInfo, Data, Output, Result, vendor};
use compiler::{Compiler, LoadedCompiler};
pub use entry::Entry;
use folder::Folder;
pub use folder::{MOST_BYTES, MOST_ENTRIES, Usage, clear, location, usage};
pub use key::FORMAT;
pub use policy::turned_off_by;

/// Does what [`vendor::forward`] does, from the cache if it can.
pub(super) fn forward(
    action: Action,
    info: &ActionInfo,
    inputs: &[&Data],
    outputs: &mut Vec<Output>,
) -> Result<()> {
    // Another thread may change an input, and the key must be that of what is compiled.
    let snapshots: Vec<Data> = inputs.iter().map(|input| input.snapshot()).collect();
    let inputs: Vec<&Data> = snapshots.iter().collect();
    if turned_off_by().is_some() || !policy::is_self_contained(action, info, &inputs) {
        // Nothing is stored, but the call must be made: it notices settings that taint later
        // results.
        trusted_compiler();
        return vendor::forward(action, info, &inputs, outputs);
    }

    let request = key::of_request(action, info, &inputs);
    if let Some(entry) = find(&request, inputs.len()) {
        *outputs = entry.outputs;
        policy::remember_products(outputs);
        return Ok(());
    }

    let compiler = trusted_compiler();
    vendor::forward(action, info, &inputs, outputs)?;
    // Checked again, since a file or a variable may have changed during the compile.
    if let Some(compiler) = compiler
        && compiler.is_still_current()
    {
        policy::remember_products(outputs);
        store(&request, compiler, outputs);
    }
    Ok(())
}

/// The stored answer to a request with so many inputs, if there is one that may be used.
fn find(request: &key::Digest, input_count: usize) -> Option<Entry> {
    let folder = Folder::open(&location()?).ok()?;
    let read = |name: &str| {
        let file = folder.read(name).ok()?;
        let entry = Entry::decode(&file)?;
        // The file's name has only a part of the digest.
        let answers_request = entry.request == *request && entry.fits(input_count);
        answers_request.then_some(entry)
    };
    match vendor::expected_path() {
        Some(library) => find_by(library, request, read),
        // With no compiler to disagree with, any compiler's result is better than a failure.
        None => folder.names_for(request).iter().find_map(|name| read(name)),
    }
}

/// The entry that the compiler in `library` made, if nothing about that compiler has changed since.
fn find_by(
    library: &Path,
    request: &key::Digest,
    read: impl Fn(&str) -> Option<Entry>,
) -> Option<Entry> {
    let compiler = Compiler::identify(library)?;
    let name = folder::entry_name(request, &compiler.digest);
    let entry = read(&name)?;
    let is_current = entry.compiler == compiler.digest
        && entry.libraries.iter().all(|library| library.is_unchanged());
    is_current.then_some(entry)
}

/// Loads the vendor's library for a compile, and identifies it if its results may be stored.
///
/// That library reads some settings only once, and keeps them. So one compile under other settings
/// than it was identified with taints it, and this process then stores nothing more.
fn trusted_compiler() -> Option<&'static LoadedCompiler> {
    static LOADED: SetOnce<Option<LoadedCompiler>> = SetOnce::new();
    static IS_TAINTED: AtomicBool = AtomicBool::new(false);

    let library = vendor::load().ok()?;
    if turned_off_by().is_none() && !IS_TAINTED.load(Ordering::Relaxed) {
        let compiler = LOADED.get_or_init(|| LoadedCompiler::identify(library));
        if let Some(compiler) = compiler
            && compiler.is_still_current()
        {
            return Some(compiler);
        }
    }
    IS_TAINTED.store(true, Ordering::Relaxed);
    None
}

fn store(request: &key::Digest, compiler: &LoadedCompiler, outputs: &[Output]) {
    let Some(path) = location() else { return };
    let Ok(folder) = Folder::create(&path) else {
        return;
    };
    let name = folder::entry_name(request, &compiler.digest);
    let pieces = Entry::encode(request, compiler, outputs);
    // A full or read-only folder only costs the next process its head start.
    let _ = folder.write(&name, &pieces);
}

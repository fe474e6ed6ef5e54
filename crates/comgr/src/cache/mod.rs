//! Results of forwarded compiles, kept on disk so that a later process need not load the vendor's
//! library.
//!
//! Every HIP process compiles the same start-up kernels. A stored result is code that will run, so
//! whenever anything is in doubt the answer is a miss. No trouble with the folder fails a compile.
//!
//! An entry is found by two digests: one of the request (see `key`), and one of the compiler that
//! answered it (see `compiler`).

mod compiler;
mod configuration;
mod entry;
mod folder;
mod key;
mod lookup;
mod options;
mod policy;
pub(crate) mod preloads;
mod products;
mod reason;
mod source;
mod survey;

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use offloadkit_core::Error as CoreError;
use offloadkit_core::target::ISA_PREFIX;
use offloadkit_core::text::printable;
use offloadkit_sys::standard_error;

use crate::vendor::{self, Act};
use crate::worker::{self, Lease};
use crate::{Action, ActionInfo, Data, Output, Result};
use compiler::LoadedCompiler;
pub use entry::Entry;
use entry::Lineage;
use folder::Folder;
pub use folder::{MOST_BYTES, MOST_ENTRIES, Usage, clear, location, usage};
pub use key::FORMAT;
use policy::Request;
pub use policy::turned_off_by;
use reason::Reason;
pub use survey::{ServedGpu, served_gpus};

/// Asks for a line on stderr for each step, with what the cache did and why.
pub const LOG_VARIABLE: &str = "OFFLOADKIT_CACHE_LOG";

/// One action, with inputs that no other thread can change.
struct Step<'a> {
    action: Action,
    info: &'a ActionInfo,
    inputs: &'a [&'a Data],
}

/// Adds the action's outputs to `outputs`, from the cache if it can and else from a worker.
pub(super) fn forward(
    action: Action,
    info: &ActionInfo,
    inputs: &[&Data],
    outputs: &mut Vec<Output>,
) -> Result<()> {
    // Another thread may change an input, and the key must be that of what is compiled.
    let snapshots: Vec<Data> = inputs.iter().map(|input| input.snapshot()).collect();
    let inputs: Vec<&Data> = snapshots.iter().collect();
    let step = Step {
        action,
        info,
        inputs: &inputs,
    };
    let request = Request::new(action, info, &inputs);

    let mut miss = Reason::NoEntry;
    if let (Ok(request), Some(library)) = (&request, vendor::expected_path()) {
        match lookup::made_by(library, request) {
            Ok(entry) => return step.replay(entry, outputs),
            Err(reason) => miss = reason,
        }
    }
    let worker = match worker::with_comgr()? {
        Ok(worker) => worker,
        Err(no_compiler) => {
            return match request.and_then(|request| lookup::made_by_any(&request)) {
                Ok(entry) => step.replay(entry, outputs),
                Err(reason) => Err(step.refusal(&reason, no_compiler).into()),
            };
        }
    };

    let storable = request.and_then(|request| Ok((request, trusted_compiler(&worker)?)));
    let outcome = worker.run(Act {
        action,
        info: info.clone(),
        inputs: snapshots.iter().map(Data::snapshot).collect(),
    })?;
    *outputs = outcome.outputs;
    outcome.result?;
    match storable.and_then(|(request, compiler)| step.store(&request, &compiler, outputs)) {
        Ok(()) => step.log(|| format!("compiled and stored, since {miss}")),
        Err(reason) => step.log(|| format!("compiled and not stored, since {reason}")),
    }
    Ok(())
}

impl Step<'_> {
    fn replay(&self, entry: Entry, outputs: &mut Vec<Output>) -> Result<()> {
        products::remember(entry.result(), self.info, self.inputs, &entry.outputs);
        *outputs = entry.outputs;
        self.log(|| "taken from the cache".to_owned());
        Ok(())
    }

    fn store(
        &self,
        request: &Request,
        compiler: &LoadedCompiler,
        outputs: &[Output],
    ) -> Result<(), Reason> {
        // Checked again, since a file or a variable may have changed during the compile.
        request.check_surroundings()?;
        if !compiler.is_still_current() {
            return Err(Reason::CompilerChanged);
        }
        let result = entry::result_of(&request.digest, outputs);
        products::remember(result, self.info, self.inputs, outputs);

        let lineage = Lineage {
            earlier_steps: request.earlier_steps.clone(),
            hip: hip_file_name().unwrap_or_default(),
        };
        let pieces = Entry::encode(&request.digest, compiler, outputs, &lineage);
        let content = blake3::hash(&pieces[0]);
        let name = folder::entry_name(&request.digest, &compiler.digest, content.as_bytes());
        let path = location().ok_or(Reason::NoFolder)?;
        let written = Folder::create(&path).and_then(|folder| folder.write(&name, &pieces));
        written.map_err(|error| Reason::Folder(path, error))
    }

    /// The error for a step that neither the cache nor a compiler can answer.
    fn refusal(&self, reason: &Reason, no_compiler: CoreError) -> CoreError {
        static IS_EXPLAINED: AtomicBool = AtomicBool::new(false);

        let hip = hip_file_name().map(|name| format!(" under {name}"));
        let message = format!(
            "{}{} is not in the cache, since {reason}. So {no_compiler}",
            self.name(),
            hip.unwrap_or_default()
        );
        let error = CoreError::unsupported(message).caused_by(no_compiler);
        // HIP hides a failed compile of its start-up kernels, and then crashes without a word.
        if !IS_EXPLAINED.swap(true, Ordering::Relaxed) {
            standard_error::write(&format!("OffloadKit: cannot compile: {error}\n"));
        }
        error
    }

    fn log(&self, outcome: impl FnOnce() -> String) {
        if policy::is_on(LOG_VARIABLE) {
            let line = printable(format!("{}: {}", self.name(), outcome()));
            standard_error::write(&format!("OffloadKit: {line}\n"));
        }
    }

    /// Such as `LINK_BC_TO_BC for gfx1100`.
    fn name(&self) -> String {
        let action = self.action.name();
        let isa = self.info.isa_name().to_string_lossy();
        match isa.trim_start_matches(ISA_PREFIX) {
            "" => action.to_owned(),
            target => format!("{action} for {target}"),
        }
    }
}

/// Identifies the worker's compiler, if its results may be stored.
fn trusted_compiler(worker: &Lease) -> Result<LoadedCompiler, Reason> {
    if let Some(variable) = turned_off_by() {
        return Err(Reason::Variable(variable));
    }
    let comgr = worker.comgr().map_err(|_| Reason::CompilerUnclear)?;
    let compiler = LoadedCompiler::identify(comgr)?;
    // That was done with this process's variables, which another thread may have changed.
    if !worker.has_present_environment() {
        return Err(Reason::CompilerChanged);
    }
    Ok(compiler)
}

/// Such as `libamdhip64.so.7.2.53211`, which tells one release's start-up kernels from another's.
fn hip_file_name() -> Option<String> {
    let hip = vendor::loaded_hip().into_iter().next()?;
    let resolved = fs::canonicalize(hip.path).ok()?;
    Some(resolved.file_name()?.to_string_lossy().into_owned())
}

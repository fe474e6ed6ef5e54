//! Whether some code may take an entry's place. The entry keeps its ID, so the code must earn it.

use memchr::memmem;

use crate::code_object::Elf;
use crate::family::{Flaw, Inspection, form_of, nvidia};
use crate::format::{Bundle, Entry, fatbin, plain, starts_with_bundle};
use crate::target::nvidia::{Image, Sm};
use crate::target::{Form, TargetId, Vendor};

/// No NVIDIA GPU has a number as high, and what runs on this one runs on all that follow it.
const LAST_SM_NUMBER: u32 = 999;

impl Bundle {
    /// Fails unless `code` serves every GPU that `entry` does, and in the same form.
    ///
    /// `old_code` is the entry's, or empty if that cannot be read. `is_linked` is as for
    /// [`Self::inspect`]. The reason completes "it ...", which is said of the code.
    pub fn check_replacement(
        &self,
        entry: &Entry,
        old_code: &[u8],
        code: &[u8],
        is_linked: bool,
    ) -> Result<(), String> {
        if code.is_empty() {
            return Err(Flaw::Empty.to_string());
        }
        if entry.form == Form::Source {
            return check_source_text(code);
        }
        let (Some(target), Some(family)) = (entry.target(), entry.inspector()) else {
            return Err("cannot be checked, since entries of that kind are not looked into".into());
        };
        // One of clang's bundles may have a whole fatbin for an entry.
        let may_be_fatbin = entry.vendor() == Some(Vendor::Nvidia) && entry.form == Form::Unknown;
        if starts_with_bundle(code) && !(may_be_fatbin && code.starts_with(fatbin::MAGIC)) {
            return Err("is a bundle or a fatbin itself, so extract an entry from it first".into());
        }

        if let Some(target) = other_vendors_target(entry, code) {
            return Err(Flaw::OtherTarget(target).to_string());
        }
        let seen = self.inspect(entry, code, is_linked);
        let seen = seen.map_err(|flaw| flaw.to_string())?;
        check_nvidia_promise(entry.form, target, &seen)?;
        let runs = family.check_runs_on(&seen, target);
        runs.map_err(|flaw| flaw.to_string())?;
        match (is_finished(old_code), is_finished(code)) {
            (Some(true), Some(false)) => Err(Flaw::Unfinished.to_string()),
            (Some(false), Some(true)) => Err("is linked already, and the entry's is not".into()),
            _ => Ok(()),
        }
    }
}

/// An NVIDIA target stands for several GPUs, of which code with a suffix may serve just some.
fn check_nvidia_promise(form: Form, target: &TargetId, seen: &Inspection) -> Result<(), String> {
    let images = &seen.nvidia_images;
    let Some(target) = Sm::parse(target.processor()) else {
        return Ok(());
    };
    let promised = match form {
        Form::Ptx => Image::ptx(target),
        _ => Image::cubin(target),
    };
    let Some(first) = images.first() else {
        return Ok(());
    };
    for number in target.number..=LAST_SM_NUMBER {
        let runs = |image: &Image| image.runs_on(Sm { number, ..target });
        if runs(&promised) && !images.iter().any(runs) {
            let built_for = first.target;
            return Err(format!(
                "holds code for {built_for}, which does not run on sm_{number}"
            ));
        }
    }
    Ok(())
}

/// What `code` is for, if that is one vendor's GPU and `entry` is for the other's.
fn other_vendors_target(entry: &Entry, code: &[u8]) -> Option<TargetId> {
    if entry.vendor() == Some(Vendor::Nvidia) {
        let elf = Elf::parse(code).ok().filter(Elf::is_amdgpu)?;
        return elf.target().ok();
    }
    let images = nvidia::images(code).ok()?;
    Some(TargetId::new(images.first()?.target.to_string()))
}

fn check_source_text(text: &[u8]) -> Result<(), String> {
    if text.contains(&0) {
        return Err("is not text, as a text bundle's entries are".into());
    }
    if memmem::find(text, plain::MAGIC).is_some() {
        return Err("has one of the marks that end and start a text bundle's entries".into());
    }
    Ok(())
}

/// Whether code is for a loader, and not for a linker. `None` if its form does not say.
fn is_finished(code: &[u8]) -> Option<bool> {
    match form_of(code) {
        Form::MachineCode => Elf::parse(code).ok().map(|elf| !elf.is_relocatable()),
        Form::Bitcode => Some(false),
        _ => None,
    }
}

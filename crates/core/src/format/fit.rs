//! Applies the [matching rule](crate::target) to stored entries.
//!
//! For AMD an entry's ID is enough. For NVIDIA it is not: `sm_80` PTX runs on an SM 90 GPU and an
//! `sm_80` cubin does not, and only the entry's bytes tell the two apart.

use super::{Bundle, Entry, Format, fatbin};
use crate::code_object::{Elf, ptx_target};
use crate::target::nvidia::Image;
use crate::target::{EntryId, Fit, TargetId};
use crate::{Error, Result};

/// What a cubin, a fatbin or PTX text holds. Fails for anything else, and for one that is cut.
pub fn nvidia_images(content: &[u8]) -> Result<Vec<Image>> {
    if content.starts_with(fatbin::MAGIC) {
        return fatbin::images(content);
    }
    if let Ok(elf) = Elf::parse(content) {
        let target = elf.cubin_target()?;
        elf.check_extent()?;
        return Ok(vec![Image::cubin(target)]);
    }
    match ptx_target(content) {
        Some(target) => Ok(vec![Image::ptx(target)]),
        None => Err(Error::unsupported(
            "the image is not a cubin, a fatbin or PTX",
        )),
    }
}

impl Bundle {
    /// Whether a runtime would load `entry` on `device`, and how well it suits.
    ///
    /// If its bytes are needed and cannot be decompressed, the answer is that of its ID. Nothing is
    /// then discarded on a guess, and whoever reads the entry gets the error.
    pub fn fit(&self, entry: &Entry, device: &TargetId) -> Option<Fit> {
        let id = entry.parsed.as_ref()?;
        let by_id = id.fit(device).filter(|_| entry.is_found_on(device))?;
        if !id.is_nvidia() || self.has_exact_ids() {
            return Some(by_id);
        }
        match self.nvidia_images(entry) {
            Ok(images) => id.fit_with(device, &images),
            Err(_) => Some(by_id),
        }
    }

    /// Whether its IDs tell a cubin from PTX, as those that we make for NVIDIA's own files do.
    pub fn has_exact_ids(&self) -> bool {
        matches!(self.format, Format::Fatbin | Format::CodeObject)
    }

    /// The images in `entry`, for [`EntryId::fit_with`]. Another vendor's entry is not read.
    pub fn nvidia_images(&self, entry: &Entry) -> Result<Vec<Image>> {
        if !entry.parsed.as_ref().is_some_and(EntryId::is_nvidia) {
            return Ok(Vec::new());
        }
        let content = self.read_one(entry)?;
        // A bundle may hold anything, such as bitcode or source text.
        Ok(nvidia_images(&content).unwrap_or_default())
    }
}

//! The GPUs that a file's name mentions, as in `Kernels-gfx90a-xnack+.hsaco` or `GemmSm100aKernel.cubin`.

use std::ops::Range;
use std::sync::LazyLock;

use offloadkit_core::family::known_names;
use offloadkit_core::target::nvidia::{Image, Sm, Suffix};
use offloadkit_core::target::{TargetId, Vendor};

static KNOWN_NAMES: LazyLock<Vec<String>> = LazyLock::new(known_names);

/// A GPU, or a group of them such as `gfx11xx`, in some text.
#[derive(Clone, Debug)]
pub struct GpuName {
    /// As a target spells it, with no suffix: `Sm100a` is `sm_100`.
    pub processor: String,
    /// Where the text has it.
    pub span: Range<usize>,
}

impl GpuName {
    pub fn vendor(&self) -> Option<Vendor> {
        Vendor::of_name(&self.processor)
    }

    /// Whether it is the name of `processor` itself.
    pub fn is(&self, processor: &str) -> bool {
        self.processor == Sm::parse(processor).map_or(processor.into(), plain_name)
    }

    /// Whether it is that of `gpu`, or of a group that has it.
    pub fn covers(&self, gpu: &TargetId) -> bool {
        let is_for_any = |(ours, theirs)| ours == theirs || ours == 'x';
        let processor = gpu.processor();
        let is_group = self.processor.len() == processor.len()
            && self
                .processor
                .chars()
                .zip(processor.chars())
                .all(is_for_any);
        is_group || self.is(processor)
    }

    /// Whether code for this GPU may also be loaded on `gpu`.
    pub fn may_serve(&self, gpu: &TargetId) -> bool {
        let numbers = Sm::parse(&self.processor).zip(Sm::parse(gpu.processor()));
        let generic = gpu.known_processor().and_then(|known| known.generic);
        self.covers(gpu)
            || generic == Some(&self.processor)
            || numbers.is_some_and(|(ours, theirs)| Image::cubin(ours).runs_on(theirs))
    }
}

fn plain_name(sm: Sm) -> String {
    let suffix = Suffix::None;
    Sm { suffix, ..sm }.to_string()
}

/// The GPUs that the name of a file or a folder mentions, in order.
pub fn gpus_in(name: &str) -> Vec<GpuName> {
    let lower_case = name.to_ascii_lowercase();
    let mut gpus = Vec::new();
    for (start, _) in name
        .char_indices()
        .filter(|&(start, _)| starts_word(name, start))
    {
        let found = amd_name(&lower_case[start..]).or_else(|| nvidia_name(&name[start..]));
        gpus.extend(found.map(|(processor, length)| GpuName {
            processor,
            span: start..start + length,
        }));
    }
    gpus
}

/// A capital after a small letter starts a word too.
fn starts_word(name: &str, position: usize) -> bool {
    let (before, rest) = name.split_at(position);
    !before.ends_with(|c: char| c.is_ascii_alphabetic())
        || (before.ends_with(|c: char| c.is_ascii_lowercase())
            && rest.starts_with(|c: char| c.is_ascii_uppercase()))
}

/// The processor that starts `text`, and how many bytes name it.
fn amd_name(text: &str) -> Option<(String, usize)> {
    let number = text.strip_prefix("gfx")?;
    if !number.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let word = text.split(|c: char| !c.is_ascii_alphanumeric()).next()?;
    // Some names have dashes, such as `gfx11-generic` and `gfx1250-strict`.
    let longer = KNOWN_NAMES
        .iter()
        .find(|known| known.len() > word.len() && text.starts_with(*known));
    if let Some(known) = longer {
        return Some((known.clone(), known.len()));
    }
    // `gfx1250v0` is one revision of a processor.
    let processor = word.split('v').next()?;
    Some((processor.into(), word.len()))
}

fn nvidia_name(text: &str) -> Option<(String, usize)> {
    let (prefix, rest) = text.split_at_checked("sm".len())?;
    if !prefix.eq_ignore_ascii_case("sm") {
        return None;
    }
    let number = rest.strip_prefix('_').unwrap_or(rest);
    let after_number = number.trim_start_matches(|c: char| c.is_ascii_digit());
    let name = format!("sm_{}", number.strip_suffix(after_number)?);
    // Other things are called `sm4` or `sm64`.
    if !KNOWN_NAMES.contains(&name) && !Sm::parse(&name)?.may_be_new() {
        return None;
    }
    let after_suffix = after_number.strip_prefix(['a', 'f']);
    let after_suffix =
        after_suffix.filter(|rest| !rest.starts_with(|c: char| c.is_ascii_lowercase()));
    Some((
        name,
        text.len() - after_suffix.unwrap_or(after_number).len(),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn processors_in(name: &str) -> Vec<String> {
        gpus_in(name).into_iter().map(|gpu| gpu.processor).collect()
    }

    #[test]
    fn a_name_may_mention_several_gpus_or_none() {
        assert_eq!(processors_in("k_gfx942_gfx950.co"), ["gfx942", "gfx950"]);
        for name in [
            "trsm_80_gfxip.co",
            "libsm4.so",
            "sm64.cubin",
            "prism100",
            "sm_",
        ] {
            assert!(processors_in(name).is_empty(), "{name}");
        }
    }

    #[test]
    fn a_gpu_is_found_however_people_spell_it() {
        for (name, processor) in [
            ("Kernels.so-000-gfx90a-xnack+.hsaco", "gfx90a"),
            ("lazy_gfx1250-strict.dat", "gfx1250-strict"),
            ("k-gfx11-generic.co", "gfx11-generic"),
            ("gfx1250v0", "gfx1250"),
            ("images-gfx110X", "gfx110x"),
            ("fmhaSm100aKernel.cubin", "sm_100"),
            ("k_sm_100f.cubin", "sm_100"),
            ("SM90", "sm_90"),
        ] {
            assert_eq!(processors_in(name), [processor], "{name}");
        }
    }

    #[test]
    fn a_group_covers_its_members_alone() {
        let covers = |gpu| gpus_in("amd-gfx110x")[0].covers(&TargetId::new(gpu));
        assert!(covers("gfx1102"));
        assert!(!covers("gfx1151"));
    }
}

//! Deciding which kernel of the new build is which of the old.
//!
//! A name may occur many times for one target. So kernels are paired in rounds, each with a looser
//! idea of "the same" than the last, and each among those that are left.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::Hash;

/// A kernel of one build.
pub trait Paired {
    /// What tells namesakes apart.
    type Figures: Hash + Eq;

    fn identity(&self) -> Identity<'_>;

    fn figures(&self) -> &Self::Figures;
}

/// What a kernel is known by.
pub struct Identity<'a> {
    /// Its file, in a form that two builds have in common.
    pub file: &'a str,
    pub target: &'a str,
    pub name: &'a str,
    pub demangled_name: &'a str,
}

/// The kernels of two builds, in pairs as far as they go.
pub struct Pairing<'a, T> {
    /// The old one is first.
    pub pairs: Vec<(&'a T, &'a T)>,
    pub removed: Vec<&'a T>,
    pub added: Vec<&'a T>,
}

impl<'a, T: Paired> Pairing<'a, T> {
    pub fn of(old: &'a [T], new: &'a [T]) -> Self {
        let mut pairing = Self {
            pairs: Vec::new(),
            removed: old.iter().collect(),
            added: new.iter().collect(),
        };
        pairing.round(|one| (one.file, one.target, one.name));
        pairing.round(|one| (one.file, one.target, without_accidents(one.demangled_name)));
        pairing.round(|one| (one.target, one.name));
        pairing.round(|one| (processor(one.target), without_accidents(one.demangled_name)));
        pairing.forget_copies();
        pairing
    }

    /// Equal figures are paired first, so that entries in another order are no change.
    fn round<K: Hash + Eq>(&mut self, key: impl Fn(Identity<'a>) -> K) {
        self.pair_by(|one| (key(one.identity()), one.figures()));
        self.pair_by(|one| key(one.identity()));
    }

    /// Pairs those with equal keys, in the order of their entries.
    fn pair_by<K: Hash + Eq>(&mut self, key: impl Fn(&'a T) -> K) {
        if self.added.is_empty() {
            return;
        }
        let mut waiting = HashMap::<K, VecDeque<usize>>::new();
        for (index, &old) in self.removed.iter().enumerate() {
            waiting.entry(key(old)).or_default().push_back(index);
        }
        let mut unpaired: Vec<Option<&T>> = self.removed.drain(..).map(Some).collect();
        self.added.retain(|&new| {
            let index = waiting.get_mut(&key(new)).and_then(VecDeque::pop_front);
            let old = index.and_then(|index| unpaired[index].take());
            self.pairs.extend(old.map(|old| (old, new)));
            old.is_none()
        });
        self.removed.extend(unpaired.into_iter().flatten());
    }

    /// A file that still has a kernel has not lost it, and one more identical copy is nothing new.
    fn forget_copies(&mut self) {
        if self.removed.is_empty() && self.added.is_empty() {
            return;
        }
        let kept: HashSet<_> = self
            .pairs
            .iter()
            .map(|(old, _)| in_its_file(*old))
            .collect();
        self.removed
            .retain(|old| !kept.contains(&in_its_file(*old)));

        let variant = |one: &'a T| (in_its_file(one), one.figures());
        let known: HashSet<_> = self.pairs.iter().map(|(_, new)| variant(new)).collect();
        self.added.retain(|new| !known.contains(&variant(new)));
    }
}

fn in_its_file(one: &impl Paired) -> (&str, &str, &str) {
    let identity = one.identity();
    (identity.file, identity.target, identity.name)
}

/// The target without its features.
fn processor(target: &str) -> &str {
    target.split_once(':').map_or(target, |(name, _)| name)
}

/// An OpenMP kernel is named `__omp_offloading_DEVICE_INODE_FUNCTION_lLINE`. The two numbers are
/// those of its source file on disk, so they differ in every checkout.
fn without_file_id(name: &str) -> Option<String> {
    const PREFIX: &str = "__omp_offloading_";
    let (device, rest) = name.strip_prefix(PREFIX)?.split_once('_')?;
    let (inode, function_and_line) = rest.split_once('_')?;
    u64::from_str_radix(device, 16).ok()?;
    u64::from_str_radix(inode, 16).ok()?;
    Some(format!("{PREFIX}{function_and_line}"))
}

/// A demangled name, less the parts that depend on where and how its source was compiled.
///
/// Demangling has already dropped the hash that nvcc gives an anonymous namespace.
pub fn without_accidents(name: &str) -> Cow<'_, str> {
    if let Some(openmp_name) = without_file_id(name) {
        // It ends in its line number, which any edit above it changes.
        let without_line = openmp_name.rsplit_once("_l").map(|(start, _)| start);
        return without_line.unwrap_or(&openmp_name).to_owned().into();
    }
    // With `-fgpu-rdc`, clang appends a hash of the command line to a static kernel's name.
    let without_hash = name.split_once(".intern.").map(|(start, _)| start);
    let name = without_hash.unwrap_or(name);
    if !name.split("::").any(is_versioned_namespace) {
        return name.into();
    }
    let parts = name
        .split("::")
        .filter(|part| !is_versioned_namespace(part));
    parts.collect::<Vec<_>>().join("::").into()
}

/// CUB and Thrust name one for their version and all the GPUs of a build: `CUB_300001_SM_800_900`.
fn is_versioned_namespace(name: &str) -> bool {
    let rest = name.strip_prefix("CUB_").or(name.strip_prefix("THRUST_"));
    rest.is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_openmp_kernel_outlasts_its_checkout_and_its_line() {
        let name = without_accidents("__omp_offloading_fe01_1a2b_sum_lists_l12");
        assert_eq!(name, "__omp_offloading_sum_lists");
    }

    #[test]
    fn a_kernel_of_cub_outlasts_its_version_and_the_list_of_gpus() {
        let name = without_accidents("void cub::CUB_300001_SM_800_900::detail::Scan<int>()");
        assert_eq!(name, "void cub::detail::Scan<int>()");
    }

    #[test]
    fn a_static_kernel_outlasts_its_hash() {
        let old = without_accidents("fill() (.intern.12ab)");
        assert_eq!(old, without_accidents("fill() (.intern.34cd)"));
        assert_ne!(old, without_accidents("fill(int) (.intern.12ab)"));
    }
}

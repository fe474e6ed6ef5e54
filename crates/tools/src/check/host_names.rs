//! The kernels that a host file can launch. It hands each one's name to the runtime as a string.

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use memchr::memmem;
use object::{Object, ObjectSection};
use offloadkit_core::format::{Node, NodeKind};
use offloadkit_core::text::until_nul;
use offloadkit_core::{Error, Result};

/// How the names of the sections with such strings begin.
const STRING_SECTIONS: [&str; 4] = [".rodata", ".lrodata", ".rdata", ".llvm.rodata"];

/// The constants of one host file.
pub struct HostNames<'a>(Vec<&'a [u8]>);

impl<'a> HostNames<'a> {
    /// `None` for a file with no host code, any of whose kernels may be asked for.
    pub fn of(file: &'a Node) -> Option<Self> {
        let NodeKind::Host(_) = file.kind else {
            return None;
        };
        let file = object::File::parse(&file.bytes[..]).ok()?;
        let has_strings = |name: &str| STRING_SECTIONS.iter().any(|start| name.starts_with(start));
        let sections = file
            .sections()
            .filter(|section| section.name().is_ok_and(has_strings));
        Some(Self(
            sections.filter_map(|section| section.data().ok()).collect(),
        ))
    }

    /// For each of `names`, whether the host has it. A linker may have made it another string's end.
    pub fn has_each(&self, names: &[&[u8]]) -> Result<Vec<bool>> {
        let strings = names.iter().map(|name| [name, &b"\0"[..]].concat());
        // The other kinds take quadratic time to build for a name that repeats itself.
        let searcher = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .build(strings);
        let searcher = searcher.map_err(Error::unsupported)?;
        let mut is_there = vec![false; names.len()];
        for section in &self.0 {
            for found in searcher.find_overlapping_iter(section) {
                is_there[found.pattern()] = true;
            }
        }
        Ok(is_there)
    }

    /// Its strings that are mangled names of C++, in runs that only padding divides.
    pub fn runs_of_mangled(&self) -> Vec<Vec<&'a [u8]>> {
        let mut runs = Vec::<Vec<&[u8]>>::new();
        for section in &self.0 {
            let mut last_end = None;
            for start in memmem::find_iter(section, b"_Z") {
                if start > 0 && section[start - 1] != 0 {
                    continue;
                }
                let name = until_nul(&section[start..]);
                let follows_last =
                    last_end.is_some_and(|end| section[end..start].iter().all(|&byte| byte == 0));
                match runs.last_mut() {
                    Some(run) if follows_last => run.push(name),
                    _ => runs.push(vec![name]),
                }
                last_end = Some(start + name.len());
            }
        }
        runs
    }
}

//! The list of gaps that a project knows of, which `check` writes and a person may edit.
//!
//! Each line has GPUs, a file, the most kernels that may lack code, and their template. No line has
//! a folder or a mangled name, so the list outlives a rebuild.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use glob::Pattern;
use offloadkit_core::target::TargetId;
use offloadkit_core::text::{printable, without_bom};
use offloadkit_core::{Error, Result};

use super::{Answer, Gap, Report};
use crate::targets::TargetList;

const ANY: &str = "*";
const TOO_FEW_WORDS: &str = "expected four words: GPUs, a file, a number of kernels and a template";
const HEADING: &str = "\
# Kernels that are known to have no code for some GPUs, for `offloadkit check --accept`.
# A `*` stands for anything. A line that ends in two accepts all of a file's gaps.
#
# GPUS  FILE  MOST-KERNELS  TEMPLATE
";

/// The gaps that do not count. By default there are none.
#[derive(Default)]
pub struct Accepted(Vec<Line>);

struct Line {
    /// None at all stands for every GPU.
    gpus: Vec<TargetId>,
    file: Pattern,
    most: usize,
    template: Pattern,
}

impl Accepted {
    /// Reads a list.
    pub fn parse(text: &[u8]) -> Result<Self> {
        let text = str::from_utf8(without_bom(text));
        let text = text.map_err(|_| Error::invalid_argument("the list is not UTF-8 text"))?;
        let mut lines = Vec::new();
        // With a lone CR left in, the first comment would swallow the whole list.
        for (number, line) in (1..).zip(text.lines().flat_map(|line| line.split('\r'))) {
            let words = line
                .split_whitespace()
                .take_while(|word| !word.starts_with('#'));
            let words: Vec<&str> = words.collect();
            if !words.is_empty() {
                let locate =
                    |cause| Error::invalid_argument(format_args!("line {number}: {cause}"));
                lines.push(Line::parse(&words).map_err(locate)?);
            }
        }
        Ok(Self(lines))
    }

    /// Whether the file at `path` may have this gap on `gpu`.
    pub(super) fn has_gap(&self, path: &Path, gpu: &TargetId, gap: &Gap) -> bool {
        let mut lines = self.lines_for(path, gpu);
        lines.any(|line| gap.kernels.len() <= line.most && line.template.matches(&gap.template))
    }

    /// Whether it may lack every kernel.
    pub(super) fn has_whole_file(&self, path: &Path, gpu: &TargetId) -> bool {
        let mut lines = self.lines_for(path, gpu);
        lines.any(|line| line.most == usize::MAX && line.template.as_str() == ANY)
    }

    fn lines_for(&self, path: &Path, gpu: &TargetId) -> impl Iterator<Item = &Line> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        self.0.iter().filter(move |line| {
            let is_for_gpu = line.gpus.iter().any(|named| named.serves(gpu));
            (is_for_gpu || line.gpus.is_empty()) && line.file.matches(&name)
        })
    }
}

impl Line {
    fn parse(words: &[&str]) -> Result<Self, String> {
        let &[ref gpus @ .., file, most, template] = words else {
            return Err(TOO_FEW_WORDS.into());
        };
        let pattern = |text| Pattern::new(text).map_err(|error| format!("'{text}': {}", error.msg));
        Ok(Self {
            gpus: match gpus {
                [] => return Err(TOO_FEW_WORDS.into()),
                [ANY] => Vec::new(),
                // People put spaces after commas, and in a product's name.
                _ => TargetList::parse(&gpus.join(" "))?.checked()?,
            },
            file: pattern(file)?,
            most: match most {
                ANY => usize::MAX,
                _ => most
                    .parse()
                    .map_err(|_| format!("'{most}' is no number of kernels"))?,
            },
            template: pattern(template)?,
        })
    }
}

impl Report {
    /// A list that accepts each of its gaps.
    pub fn gap_list(&self) -> String {
        let mut gpus_by_gap = BTreeMap::<(String, String, String), Vec<&str>>::new();
        for verdict in &self.targets {
            for file in &verdict.files {
                let mut add = |template: String, most: String| {
                    let gpus = gpus_by_gap
                        .entry((file_pattern(&file.path), template, most))
                        .or_default();
                    if !gpus.contains(&&*verdict.target) {
                        gpus.push(&verdict.target);
                    }
                };
                if file.verdict == Answer::No && verdict.can_do_without(file) {
                    add(ANY.into(), ANY.into());
                }
                for gap in &file.gaps {
                    add(as_one_word(&gap.template), gap.kernels.len().to_string());
                }
            }
        }
        let mut text = String::from(HEADING);
        for ((file, template, most), gpus) in gpus_by_gap {
            let _ = writeln!(text, "{}  {file}  {most}  {template}", gpus.join(","));
        }
        text
    }
}

/// What follows a name's first dot is often a version, of the library or of Python.
fn file_pattern(path: &str) -> String {
    let name = path.rsplit('/').next().unwrap_or(path);
    match name.split_once('.') {
        Some((stem, _)) => as_one_word(stem) + ".*",
        None => as_one_word(name),
    }
}

/// A pattern that matches `text`, and has nothing that would end a word or a line.
fn as_one_word(text: &str) -> String {
    let is_awkward =
        |c: char| c.is_whitespace() || c == '#' || printable(c.to_string()).len() > c.len_utf8();
    match text {
        "" => ANY.into(),
        _ => Pattern::escape(text).replace(is_awkward, "?"),
    }
}

//! The names of one group's wheel: its file, its two folders, its `METADATA` and its `RECORD`.

use std::path::Path;

use offloadkit_core::format::wheel::Wheel;
use offloadkit_core::storage::Bytes;
use offloadkit_core::{Error, Result};

use super::Group;
use crate::records::{Changes, Record, Seal, python_row};

const INFO_ENDING: &str = ".dist-info/";
const DATA_ENDING: &str = ".data/";
const METADATA: &str = "METADATA";
const RECORD: &str = "RECORD";
const SIGNATURES: [&str; 2] = ["RECORD.jws", "RECORD.p7s"];
/// Has the GPUs that the wheel was cut to, one on each line.
const TARGETS: &str = "offloadkit-targets.txt";

/// Where a group's name goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Naming {
    /// `demo 1.0+hopper`
    VersionLabel,
    /// `demo-hopper 1.0`, for an index that takes no labels.
    NameSuffix,
}

/// How one group's wheel differs from the input in its names.
pub struct Variant {
    pub file_name: String,
    naming: Naming,
    label: String,
    /// `NAME-VERSION`, with which the folders begin.
    old_stem: String,
    new_stem: String,
    metadata_index: usize,
    record_index: usize,
    targets: String,
}

/// A member that is written anew.
pub struct NewMember {
    pub name: String,
    pub content: Vec<u8>,
    /// The index of the input's member whose mode and time it takes.
    pub model: usize,
}

impl Variant {
    pub fn new(path: &Path, wheel: &Wheel, group: &Group, naming: Naming) -> Result<Self> {
        let refusal = |cause: &str| Error::invalid_argument(cause).in_file(path);
        let label = group.name.to_ascii_lowercase();
        if label.is_empty() || !label.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            let cause = format_args!(
                "a group's name must be letters and digits, unlike '{}'",
                group.name
            );
            return Err(Error::invalid_argument(cause));
        }
        let file_name = path.file_name().unwrap_or_default().to_string_lossy();
        let parts: Vec<&str> = file_name.splitn(3, '-').collect();
        let ([name, version, tags], true) = (&parts[..], file_name.ends_with(".whl")) else {
            return Err(refusal(
                "a wheel's file must be called NAME-VERSION-TAGS.whl",
            ));
        };
        let new_stem = match naming {
            Naming::VersionLabel => format!("{name}-{}", with_label(version, &label)),
            Naming::NameSuffix => format!("{name}_{label}-{version}"),
        };

        let names: Vec<String> = (0..wheel.member_count())
            .map(|index| wheel.member_name(index))
            .collect();
        let stems = names
            .iter()
            .filter_map(|name| name.strip_suffix(METADATA)?.strip_suffix(INFO_ENDING));
        let [old_stem] = stems.filter(|stem| !stem.contains('/')).collect::<Vec<_>>()[..] else {
            return Err(refusal(
                "a wheel must have exactly one dist-info folder with a METADATA file",
            ));
        };
        let index_of = |file: &str| {
            let position = names
                .iter()
                .position(|name| *name == format!("{old_stem}{INFO_ENDING}{file}"));
            position.ok_or_else(|| refusal(&format!("it has no {file} file")))
        };
        Ok(Self {
            file_name: format!("{new_stem}-{tags}"),
            naming,
            label,
            metadata_index: index_of(METADATA)?,
            record_index: index_of(RECORD)?,
            old_stem: old_stem.into(),
            new_stem,
            targets: group.gpus.iter().map(|gpu| format!("{gpu}\n")).collect(),
        })
    }

    /// The new form of a member's name, or of a row that starts with one.
    pub fn rename(&self, name: &str) -> String {
        match name.strip_prefix(&self.old_stem) {
            Some(rest) if rest.starts_with(INFO_ENDING) || rest.starts_with(DATA_ENDING) => {
                format!("{}{rest}", self.new_stem)
            }
            _ => name.into(),
        }
    }

    /// Whether the input's member of this name is left out, for good or for a new one.
    pub fn supersedes(&self, name: &str) -> bool {
        let mut files = [METADATA, RECORD, TARGETS].into_iter().chain(SIGNATURES);
        files.any(|file| name == self.old_path(file))
    }

    /// `read` gives a member of the pruned wheel, by its index in the input.
    pub fn new_members(
        &self,
        mut read: impl FnMut(usize) -> Result<Bytes>,
    ) -> Result<Vec<NewMember>> {
        let metadata = self.new_metadata(&read(self.metadata_index)?);
        let mut members = vec![
            self.member(METADATA, metadata),
            self.member(TARGETS, self.targets.clone().into()),
        ];

        let old_record = read(self.record_index)?;
        let gone = [METADATA, TARGETS].into_iter().chain(SIGNATURES);
        let changes: Changes = gone
            .map(|file| (self.old_path(file).into(), None))
            .collect();
        let others =
            Record::Python.updated(self.old_path(RECORD).as_ref(), &old_record, &changes)?;
        let mut record = Vec::new();
        for member in &members {
            record.extend(python_row(
                &member.name,
                Seal::of(&[member.content.clone().into()]),
            )?);
        }
        for row in String::from_utf8_lossy(&others.unwrap_or(old_record)).lines() {
            let unquoted = row.trim_start_matches('"');
            let quote = &row[..row.len() - unquoted.len()];
            record.extend(format!("{quote}{}\n", self.rename(unquoted)).bytes());
        }
        members.push(self.member(RECORD, record));
        Ok(members)
    }

    /// Its fields end at the first empty line, and the description after that stays as it is.
    fn new_metadata(&self, old: &[u8]) -> Vec<u8> {
        let mut new = Vec::new();
        let mut is_in_fields = true;
        for line in old.split_inclusive(|&byte| byte == b'\n') {
            let text = String::from_utf8_lossy(line.trim_ascii_end());
            let ending = String::from_utf8_lossy(&line[line.trim_ascii_end().len()..]);
            is_in_fields &= !matches!(line, b"\n" | b"\r\n");
            let (field, value) = text
                .split_once(':')
                .filter(|_| is_in_fields)
                .unwrap_or_default();
            let (value, label) = (value.trim(), &self.label);
            match (&*field.to_ascii_lowercase(), self.naming) {
                ("version", Naming::VersionLabel) => {
                    new.extend(format!("{field}: {}{ending}", with_label(value, label)).bytes())
                }
                ("name", Naming::NameSuffix) => {
                    new.extend(format!("{field}: {value}-{label}{ending}").bytes())
                }
                _ => new.extend(line),
            }
        }
        new
    }

    fn member(&self, file: &str, content: Vec<u8>) -> NewMember {
        let name = self.rename(&self.old_path(file));
        NewMember {
            name,
            content,
            model: self.metadata_index,
        }
    }

    fn old_path(&self, file: &str) -> String {
        format!("{}{INFO_ENDING}{file}", self.old_stem)
    }
}

/// A version has one `+` at most.
fn with_label(version: &str, label: &str) -> String {
    let separator = if version.contains('+') { '.' } else { '+' };
    format!("{version}{separator}{label}")
}

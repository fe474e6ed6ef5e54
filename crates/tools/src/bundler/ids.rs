//! Which lists of entry IDs the bundler accepts.

use std::collections::HashSet;
use std::fmt;

use offloadkit_core::target::EntryId;
use offloadkit_core::{Error, Result};

const OFFLOAD_KINDS: [&str; 4] = ["host", "hip", "hipv4", "openmp"];

/// Two IDs that may not share a bundle.
pub struct Conflict<'a>(&'a EntryId, &'a EntryId);

impl fmt::Display for Conflict<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "'{}' and '{}'", self.0, self.1)
    }
}

/// Parses the IDs of one bundle, none of which may repeat another or conflict with it.
pub fn parse_targets(texts: &[String]) -> Result<Vec<EntryId>> {
    let mut ids = Vec::new();
    let mut seen = HashSet::new();
    for text in texts {
        let id = parse_target(text)?;
        let one_spelling = format!("{}-{}-{}", id.kind, id.triple, id.target.canonical());
        if !seen.insert(one_spelling) {
            return Err(Error::invalid_argument(format_args!(
                "Duplicate targets are not allowed: '{text}' repeats an earlier one"
            )));
        }
        ids.push(id);
    }
    if let Some(pair) = find_conflict(&ids) {
        let cause = format_args!("Cannot bundle inputs with conflicting targets: {pair}");
        return Err(Error::invalid_argument(cause));
    }
    Ok(ids)
}

fn parse_target(text: &str) -> Result<EntryId> {
    let fault = match EntryId::parse(text.as_bytes()) {
        None => "expected <offload kind>-<target triple>[-<target id>]".into(),
        Some(id) if !OFFLOAD_KINDS.contains(&id.kind.as_str()) => {
            format!("unknown offloading kind '{}'", id.kind)
        }
        Some(id) if !id.triple.has_known_architecture() => {
            format!("unknown target triple '{}'", id.triple)
        }
        Some(id) => return Ok(id),
    };
    let cause = format_args!("invalid target '{text}', {fault}");
    Err(Error::invalid_argument(cause))
}

/// Some two of `ids` that conflict, if any do.
pub fn find_conflict<'a>(ids: impl IntoIterator<Item = &'a EntryId>) -> Option<Conflict<'a>> {
    // Only IDs for one processor can conflict, and they do when they set different features. So
    // once they stand together, it is enough to compare neighbours.
    let mut ids: Vec<&EntryId> = ids.into_iter().collect();
    ids.sort_by_cached_key(|id| format!("{}-{}-{}", id.kind, id.triple, id.target.processor()));
    let mut neighbours = ids.windows(2);
    let pair = neighbours.find(|pair| pair[0].conflicts_with(pair[1]))?;
    Some(Conflict(pair[0], pair[1]))
}

//! Which lists of entry IDs the bundler accepts.

use std::collections::HashSet;

use offloadkit_core::target::EntryId;

use super::Failure;

const OFFLOAD_KINDS: [&str; 4] = ["host", "hip", "hipv4", "openmp"];

const TARGET_FORMAT: &str = "Targets need to follow the format '<offload kind>-<target triple>', \
    where '<target triple>' follows the format \
    '<kind>-<arch>-<vendor>-<os>-<env>[-<target id>[:target features]]'.";

/// Two IDs that may not share a bundle, in alphabetical order.
pub struct Conflict {
    pub first: String,
    pub second: String,
}

/// Parses the IDs of one bundle, none of which may repeat another or conflict with it.
pub fn parse_targets(texts: &[String]) -> Result<Vec<EntryId>, Failure> {
    let mut ids = Vec::new();
    let mut seen = HashSet::new();
    for text in texts {
        let id = parse_target(text)?;
        let one_spelling = format!("{}-{}-{}", id.kind, id.triple, id.target.canonical());
        if !seen.insert(one_spelling) {
            let failure = Failure::new("Duplicate targets are not allowed");
            return Err(failure.with_note(format_args!("'{text}' repeats an earlier one")));
        }
        ids.push(id);
    }
    if let Some(Conflict { first, second }) = find_conflict(&ids) {
        return Err(Failure::new(format_args!(
            "Cannot bundle inputs with conflicting targets: '{first}' and '{second}'"
        )));
    }
    Ok(ids)
}

fn parse_target(text: &str) -> Result<EntryId, Failure> {
    let Some(id) = EntryId::parse(text.as_bytes()) else {
        let note = format_args!("invalid target '{text}'");
        return Err(Failure::new(TARGET_FORMAT).with_note(note));
    };
    let mut faults = String::new();
    if !OFFLOAD_KINDS.contains(&id.kind.as_str()) {
        faults += &format!(", unknown offloading kind '{}'", id.kind);
    }
    if !id.triple.has_known_architecture() {
        faults += &format!(", unknown target triple '{}'", id.triple);
    }
    if faults.is_empty() {
        return Ok(id);
    }
    Err(Failure::new(format_args!(
        "invalid target '{text}'{faults}"
    )))
}

/// Some two of `ids` that conflict, if any do.
pub fn find_conflict<'a>(ids: impl IntoIterator<Item = &'a EntryId>) -> Option<Conflict> {
    // Only IDs for one processor can conflict, and they do when they set different features. So
    // once they stand together, it is enough to compare neighbours.
    let mut ids: Vec<&EntryId> = ids.into_iter().collect();
    ids.sort_by_cached_key(|id| format!("{}-{}-{}", id.kind, id.triple, id.target.processor()));
    let mut neighbours = ids.windows(2);
    let pair = neighbours.find(|pair| pair[0].conflicts_with(pair[1]))?;
    let mut names = [pair[0].to_string(), pair[1].to_string()];
    names.sort();
    let [first, second] = names;
    Some(Conflict { first, second })
}

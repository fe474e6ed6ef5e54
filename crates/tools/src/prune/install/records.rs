//! Bringing the records inside an install up to date, once its other files have been judged.

use offloadkit_core::Result;
use offloadkit_core::storage::total_size;

use super::Store;
use super::decision::{Decision, Outcome};
use crate::records::{Changes, Record, Seal, signed_record};

/// Stages each record that lists a changed file. Gives all the changes, by paths from the top.
pub fn update(store: &dyn Store, outcomes: &mut [Outcome]) -> Result<Changes> {
    let items = store.items();
    let mut changes = Changes::new();
    for (item, outcome) in items.iter().zip(&*outcomes) {
        let change = match outcome.decision {
            Decision::Remove(_) => None,
            Decision::Rewrite {
                seal: Some(seal), ..
            } => Some(seal),
            _ => continue,
        };
        changes.extend(item.names().map(|name| (name.to_owned(), change)));
    }
    if changes.is_empty() {
        return Ok(changes);
    }

    let kind_of = |index: usize| Some((index, Record::at(&items[index].path)?));
    let mut records: Vec<(usize, Record)> = (0..items.len()).filter_map(kind_of).collect();
    records.sort_by_key(|(index, _)| Record::order(&items[*index].path));
    let signed_by = |index: usize| Some((index, signed_record(&items[index].path)?));
    let signatures: Vec<_> = (0..items.len()).filter_map(signed_by).collect();

    for (index, record) in records {
        let path = &items[index].path;
        let content = store.read(index)?;
        let Some(mut updated) = record.updated(path, &content, &changes)? else {
            continue;
        };
        for (signature, _) in signatures.iter().filter(|(_, signed)| signed == path) {
            outcomes[*signature].decision =
                Decision::Remove("it signs the RECORD, which changes".into());
            changes.insert(items[*signature].path.clone(), None);
            updated = record.updated(path, &updated, &changes)?.unwrap_or(updated);
        }
        let pieces = [updated];
        store.stage(index, &pieces)?;
        outcomes[index].decision = Decision::UpdatedRecord(total_size(&pieces) as u64);
        changes.insert(path.clone(), Some(Seal::of(&pieces)));
    }
    Ok(changes)
}

//! `replace` in a folder or a wheel, which are written as for `prune`.

use std::path::Path;

use offloadkit_core::format::Contents;
use offloadkit_core::{Error, Result};
use parking_lot::Mutex;

use super::decision::{Decision, Outcome};
use super::{Action, Store, change};
use crate::prune::{Choice, Destination, Refusal};
use crate::records::Seal;
use crate::replace::{Report, Request};
use crate::{Input, Unwatched};

/// Carries out `request` on the file at `member`, or on the only one with device code.
pub fn replace(
    input: &Input,
    member: Option<&Path>,
    request: &Request<'_>,
    destination: &Destination,
) -> Result<Report, Refusal> {
    let replaced = Mutex::new(None);
    let decide = |store: &dyn Store, _: &Choice<'_>| {
        let (index, tree) = find(store, member).map_err(|error| input.locate(error))?;
        let path = input.path().join(&store.items()[index].path);
        let replacement = request.prepare(&tree, &path)?;
        if let Some(written) = store.stage(index, &replacement.pieces)? {
            replacement.check_written(&written)?;
        }
        let mut outcomes = vec![Outcome::from(Decision::Keep); store.items().len()];
        outcomes[index].decision = Decision::Rewrite {
            action: Action::Replaced,
            reason: String::new(),
            size: replacement.report.bytes_after,
            seal: Some(Seal::of(&replacement.pieces)),
        };
        *replaced.lock() = Some(replacement.report);
        Ok(outcomes)
    };
    let whole = change(input, &Choice::KEEP_ALL, destination, &Unwatched, &decide)?;
    let report = replaced
        .into_inner()
        .ok_or_else(|| Error::internal("nothing was replaced"))?;
    Ok(Report {
        losses: whole.warnings,
        ..report
    })
}

fn find(store: &dyn Store, member: Option<&Path>) -> Result<(usize, Contents)> {
    let mut found = Vec::new();
    for (index, item) in store.items().iter().enumerate() {
        let tree = match member {
            Some(member) if item.names().any(|name| name.ends_with(member)) => store.walk(index)?,
            Some(_) => None,
            None => store.walk(index).ok().flatten(),
        };
        found.extend(
            tree.filter(Contents::has_any_sign_of_code)
                .map(|tree| (index, tree)),
        );
        if let [(first, _), (second, _)] = found[..] {
            let [first, second] = [first, second].map(|index| store.items()[index].path.display());
            let cause = format_args!("say which file is meant, such as {first} or {second}");
            return Err(Error::invalid_argument(cause));
        }
    }
    found
        .pop()
        .ok_or_else(|| Error::not_found("it has no such file with device code"))
}

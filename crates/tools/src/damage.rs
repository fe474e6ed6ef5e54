//! What can be wrong with a file as a whole, for both `check` and `verify`.

use offloadkit_core::Result;
use offloadkit_core::format::{Contents, FileKind};

use crate::scan::Found;

/// What is said of a file that is named as device code, and holds something else.
pub const NO_CODE: &str = "the file is not code of any known kind";

/// Whether a file with no sign of device code ought to have some, going by its name or its wrappers.
///
/// This is for [`scan_with`](crate::scan::scan_with).
pub fn should_have_code(found: &Found, tree: Option<&Contents>) -> bool {
    let Some(tree) = tree else {
        return found.is_named_as_code();
    };
    let is_empty = tree.root.bytes.is_empty();
    found.is_named_as_code()
        || (found.is_named() && is_empty)
        || (tree.has_wrappers && tree.kind == FileKind::Linked)
}

/// Why HIP cannot use the file, whatever its entries are.
pub fn of_file(tree: &Contents) -> Result<Option<String>> {
    if tree.root.bytes.is_empty() {
        return Ok(Some("the file is empty".into()));
    }
    Ok(match tree.stray_wrappers()?[..] {
        [] => None,
        [only] => Some(format!("wrapper {only} points at no bundle")),
        [first, ref others @ ..] => {
            let count = others.len();
            Some(format!(
                "wrapper {first} and {count} more point at no bundle"
            ))
        }
    })
}

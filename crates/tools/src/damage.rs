//! What can be wrong with a file as a whole, for both `check` and `verify`.

use offloadkit_core::Result;
use offloadkit_core::code_object::ptx_target;
use offloadkit_core::format::{self, Contents, FileKind};
use offloadkit_core::target::Vendor;
use offloadkit_core::text::without_bom;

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

/// Why a file's content cannot be what was meant to be there.
pub fn of_content(content: &[u8]) -> Option<&'static str> {
    if content.is_empty() {
        Some("the file is empty")
    } else if content.starts_with(b"version https://git-lfs") {
        Some("the file is a Git LFS pointer, and its content was never fetched")
    } else if without_bom(content).len() < content.len()
        && ptx_target(without_bom(content)).is_some()
    {
        Some("the PTX begins with a byte order mark, which NVIDIA's compiler refuses")
    } else {
        None
    }
}

/// Whose GPUs are harmed by the damage of a file. Only HIP's wrappers are followed.
pub fn vendor_harmed(found: &Found) -> Vendor {
    let container = format::named_by_extension(&found.path);
    container
        .and_then(|container| container.vendor)
        .unwrap_or(Vendor::Amd)
}

/// Why no runtime can use the file, whatever its entries are.
pub fn of_file(tree: &Contents) -> Result<Option<String>> {
    if let Some(damage) = of_content(&tree.root.bytes).filter(|_| tree.unread.is_empty()) {
        return Ok(Some(damage.into()));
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

//! Opening one member of a wheel by the path that reports give it, such as `a.whl/a/liba.so`.

use std::path::Path;

use offloadkit_core::format::{self, Contents, FileKind, Scope};
use offloadkit_core::storage::Bytes;
use offloadkit_core::{Error, Result};

use crate::Input;
use crate::scan::MOST_NESTED_ZIPS;

/// The member that `input` names, if its path leads through a wheel. Otherwise `input` itself.
pub fn resolve_member(input: Input) -> Result<Input> {
    let path = input.path();
    let outer_file = path.ancestors().skip(1).find(|above| above.is_file());
    let Some(wheel_path) = outer_file.filter(|_| input.is_on_disk()) else {
        return Ok(input);
    };
    let tree = Input::at(wheel_path, input.files()).walk(Scope::EVERYTHING)?;
    if tree.kind != FileKind::Wheel {
        return Ok(input);
    }
    let name = path.strip_prefix(wheel_path).unwrap_or(path);
    let content = read_member(&tree, name, 1).map_err(|error| input.locate(error))?;
    Ok(Input::in_memory(path, content, input.files()))
}

/// `zip_depth` is the number of zip files around the members of `tree`.
fn read_member(tree: &Contents, name: &Path, zip_depth: usize) -> Result<Bytes> {
    let mut wheel = tree.open_wheel()?;
    for index in 0..wheel.member_count() {
        let member_name = wheel.member_name(index);
        let Ok(rest) = name.strip_prefix(member_name.trim_start_matches('/')) else {
            continue;
        };
        if member_name.ends_with('/') {
            continue;
        }
        let content = wheel.read_whole_member(index)?;
        if rest.as_os_str().is_empty() {
            return Ok(content);
        }
        let member = format::walk_within(&content, Scope::EVERYTHING, wheel.budget())?;
        if member.kind == FileKind::Wheel && zip_depth < MOST_NESTED_ZIPS {
            return read_member(&member, rest, zip_depth + 1);
        }
    }
    Err(Error::not_found("the wheel has no such file"))
}

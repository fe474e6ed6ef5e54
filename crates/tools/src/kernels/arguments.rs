//! An AMD kernel's arguments, as its metadata lists them.

use offloadkit_core::Result;
use offloadkit_core::code_object::metadata::NodeRef;
use schemars::JsonSchema;
use serde::Serialize;

/// One argument. The field names are those of the JSON.
#[derive(Serialize, JsonSchema)]
pub struct Argument {
    /// Where it lies among the arguments, in bytes.
    pub offset: u64,
    /// Its size.
    pub bytes: u64,
    /// Such as `by_value` or `global_buffer`. The runtime fills in those that begin with `hidden`.
    pub kind: String,
    /// What a pointer points into.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address_space: Option<String>,
    /// Its type in the source, if the compiler recorded that.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub type_name: Option<String>,
    /// Its name in the source, if the compiler recorded that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

/// The arguments of the kernel that `node` describes.
pub fn of_kernel(node: NodeRef<'_>) -> Result<Vec<Argument>> {
    let list = node.get(".args").or_else(|| node.get("Args"));
    let Some(items) = list.and_then(NodeRef::items) else {
        return Ok(Vec::new());
    };
    let mut arguments = Vec::with_capacity(items.len());
    let mut end = 0;
    for item in items {
        let argument = read(item, end);
        end = argument.offset.saturating_add(argument.bytes);
        arguments.push(argument);
    }
    Ok(arguments)
}

/// Code objects of version 2 have other keys, and an alignment in place of the offset.
fn read(node: NodeRef<'_>, end_of_previous: u64) -> Argument {
    let field = |key: &str, old_key: &str| node.get(key).or_else(|| node.get(old_key));
    let text = |key, old_key| {
        let bytes = field(key, old_key)?.printed()?;
        Some(String::from_utf8_lossy(bytes).into_owned())
    };
    let stated_offset = node.get(".offset").and_then(NodeRef::count);
    let aligned_offset = || end_of_previous.checked_next_multiple_of(node.get("Align")?.count()?);
    let offset = stated_offset.or_else(aligned_offset);
    let bytes = field(".size", "Size").and_then(NodeRef::count);
    Argument {
        offset: offset.unwrap_or(end_of_previous),
        bytes: bytes.unwrap_or(0),
        kind: text(".value_kind", "ValueKind").unwrap_or_default(),
        address_space: text(".address_space", "AddrSpaceQual"),
        type_name: text(".type_name", "TypeName"),
        name: text(".name", "Name"),
    }
}

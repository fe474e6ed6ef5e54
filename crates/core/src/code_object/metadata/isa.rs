//! The metadata that describes a processor, as `amd_comgr_get_isa_metadata` gives it.

use super::document::{Document, ROOT};
use super::node::Node;
use super::scalar::{Booleans, Scalar};
use crate::Result;
use crate::target::{ISA_PREFIX, Processor, TargetId};

/// The names, feature settings and hardware limits of `target`, whose processor is `processor`.
pub fn describe_isa(processor: &Processor, target: &TargetId) -> Result<Document> {
    let mut document = Document::new(Booleans::Digits);
    let mut keys_and_values = vec![
        document.add_text("Features")?,
        add_features(&mut document, processor, target)?,
    ];
    let isa_name = format!("{ISA_PREFIX}{target}");
    for (key, text) in [
        ("Name", isa_name.as_str()),
        ("Architecture", "amdgcn"),
        ("Vendor", "amd"),
        ("OS", "amdhsa"),
        ("Environment", ""),
        ("Processor", processor.name()),
        ("Version", "1.0.0"),
    ] {
        keys_and_values.push(document.add_text(key)?);
        keys_and_values.push(document.add_text(text)?);
    }
    for (key, limit) in processor.limits.by_key() {
        keys_and_values.push(document.add_text(key)?);
        keys_and_values.push(document.add_scalar(Scalar::Unsigned(limit.into()))?);
    }
    let root = document.add_map(&keys_and_values)?;
    document.set(ROOT, root);
    Ok(document)
}

fn add_features(document: &mut Document, processor: &Processor, target: &TargetId) -> Result<Node> {
    let mut keys_and_values = Vec::new();
    for feature in processor.features {
        let setting = match target.setting(feature) {
            Some(true) => "on",
            Some(false) => "off",
            None => "any",
        };
        keys_and_values.push(document.add_text(feature)?);
        keys_and_values.push(document.add_text(setting)?);
    }
    document.add_map(&keys_and_values)
}

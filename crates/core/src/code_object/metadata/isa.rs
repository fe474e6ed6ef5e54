//! The metadata that describes a processor.

use super::document::{Document, Node};
use super::scalar::Scalar;
use crate::Result;
use crate::target::{ISA_PREFIX, Processor, TargetId};

pub fn describe_isa(processor: &Processor, target: &TargetId) -> Result<Document> {
    let mut document = Document::new();
    let mut features = Vec::new();
    for feature in processor.features {
        let setting = target
            .setting(feature)
            .map_or("any", |on| if on { "on" } else { "off" });
        features.push((*feature, document.add_text(setting)?));
    }
    let mut root = vec![("Features", add_map(&mut document, features)?)];
    for (key, text) in [
        ("Name", format!("{ISA_PREFIX}{target}").as_str()),
        ("Architecture", "amdgcn"),
        ("Vendor", "amd"),
        ("OS", "amdhsa"),
        ("Environment", ""),
        ("Processor", processor.name()),
        ("Version", "1.0.0"),
    ] {
        root.push((key, document.add_text(text)?));
    }
    for (key, limit) in processor.limits.by_key() {
        root.push((key, document.add_scalar(Scalar::Unsigned(limit.into()))?));
    }
    document.nodes[0] = add_map(&mut document, root)?;
    Ok(document)
}

fn add_map(document: &mut Document, pairs: Vec<(&str, Node)>) -> Result<Node> {
    let mut children = Vec::new();
    for (key, value) in pairs {
        children.extend([document.add_text(key)?, value]);
    }
    let children = document.add_children(&children)?;
    document.seal_map(children)
}

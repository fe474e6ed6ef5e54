//! The folders of rocBLAS and hipBLASLt, whose index for each GPU names the files that it needs.
//!
//! `TensileLibrary_lazy_GPU.dat` lists stems. Each stem has a `STEM.dat`, and its code in
//! `STEM.co` or `STEM.hsaco`. A stem that ends in `_fallback` is shared by all GPUs, so the name of
//! its code has `_GPU` added. The code may also come in a `-xnack-` and a `-xnack+` form.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use offloadkit_core::code_object::metadata::{Document, NodeRef};
use offloadkit_core::target::TargetId;
use offloadkit_core::{Error, Result};

use super::gpu_names::gpus_in;

const PREFIX: &str = "TensileLibrary";
const INDEX_PREFIX: &str = "TensileLibrary_lazy_";
const DATA_EXTENSION: &str = ".dat";
const CODE_ENDINGS: [&str; 6] = [
    ".co",
    ".hsaco",
    "-xnack-.hsaco",
    "-xnack+.hsaco",
    "-xnack-.co",
    "-xnack+.co",
];

/// Whether a file of this name makes its folder one of Tensile's.
pub fn is_data_file(name: &str) -> bool {
    name.starts_with(PREFIX) && name.ends_with(DATA_EXTENSION)
}

/// Whether a file of this name is the index for `processor`.
pub fn is_index_for(name: &str, processor: &str) -> bool {
    name.starts_with(INDEX_PREFIX) && is_data_file(name) && gpus_in(name) == [processor]
}

/// The stems that one index names, or why it cannot be read.
pub struct Index {
    pub path: PathBuf,
    stems: Result<BTreeSet<String>>,
}

impl Index {
    pub fn read(path: &Path, content: &[u8]) -> Self {
        let stems = Document::from_messagepack(content).map(|document| {
            let mut stems = BTreeSet::new();
            collect_stems(document.root(), &mut stems);
            stems
        });
        let path = path.into();
        Self { path, stems }
    }
}

/// A stem is the `value` of a map whose `type` is `Placeholder`. The parser has limited the depth.
fn collect_stems(node: NodeRef<'_>, stems: &mut BTreeSet<String>) {
    let text_of = |key| node.get(key).and_then(NodeRef::printed);
    if text_of("type") == Some(b"Placeholder")
        && let Some(stem) = text_of("value")
    {
        stems.insert(String::from_utf8_lossy(stem).into());
    }
    for item in node.items().into_iter().flatten() {
        collect_stems(item, stems);
    }
    for (_, value) in node.pairs().into_iter().flatten() {
        collect_stems(value, stems);
    }
}

/// What a Tensile folder can be asked about its files, by their names.
pub trait Folder {
    /// Whether it has the file, and that is not empty.
    fn has_data(&self, name: &str) -> bool;
    /// Whether it has the file, and that serves `device`.
    fn has_code(&self, name: &str, device: &TargetId) -> bool;
    /// The index of this name, if it has one.
    fn index(&self, name: &str) -> Option<&Index>;
}

/// The names of the files that `device` needs and `folder` lacks. A damaged index is an error.
pub fn missing_files(folder: &impl Folder, device: &TargetId) -> Result<Vec<String>, Error> {
    let processor = device.processor();
    let index_name = format!("{INDEX_PREFIX}{processor}{DATA_EXTENSION}");
    let xnack = if device.setting("xnack") == Some(true) {
        '+'
    } else {
        '-'
    };
    let variant_name = format!("{INDEX_PREFIX}{processor}-xnack{xnack}{DATA_EXTENSION}");

    let Some(index) = folder.index(&variant_name).or(folder.index(&index_name)) else {
        // Without lazy loading, one file has all the data and names no other.
        let for_gpu = format!("{PREFIX}_{processor}{DATA_EXTENSION}");
        let for_all = format!("{PREFIX}{DATA_EXTENSION}");
        if folder.has_data(&for_gpu) || folder.has_data(&for_all) {
            return Ok(Vec::new());
        }
        return Ok(vec![index_name]);
    };
    let stems = index.stems.as_ref();
    let stems = stems.map_err(|error| error.clone().in_file(&index.path))?;

    let mut missing = Vec::new();
    for stem in stems {
        let data = format!("{stem}{DATA_EXTENSION}");
        if !folder.has_data(&data) {
            missing.push(data);
        }
        let is_shared = stem.ends_with("_fallback");
        let code_stem = if is_shared {
            format!("{stem}_{processor}")
        } else {
            stem.clone()
        };
        let mut names = CODE_ENDINGS.iter().map(|ending| code_stem.clone() + ending);
        if !names.any(|name| folder.has_code(&name, device)) {
            let usual_ending = if is_shared { ".hsaco" } else { ".co" };
            missing.push(code_stem + usual_ending);
        }
    }
    Ok(missing)
}

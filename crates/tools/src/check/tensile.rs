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
    processor_of_index(name) == Some(processor)
}

/// The processor that a file of this name is the index for, if it is an index.
pub fn processor_of_index(name: &str) -> Option<&str> {
    match gpus_in(name)[..] {
        [only] if name.starts_with(INDEX_PREFIX) && is_data_file(name) => Some(only),
        _ => None,
    }
}

/// The stem of a data file's name. `None` for any other name.
pub fn stem_of(name: &str) -> Option<&str> {
    name.strip_suffix(DATA_EXTENSION)
        .filter(|_| is_data_file(name))
}

/// The name of a stem's data file.
pub fn data_name(stem: &str) -> String {
    format!("{stem}{DATA_EXTENSION}")
}

/// How the names of a stem's code files for `processor` start.
pub fn code_stem(stem: &str, processor: &str) -> String {
    if is_shared(stem) {
        format!("{stem}_{processor}")
    } else {
        stem.into()
    }
}

/// The names that the code may have, given how they start.
pub fn code_names(code_stem: &str) -> impl Iterator<Item = String> {
    CODE_ENDINGS
        .iter()
        .map(move |ending| format!("{code_stem}{ending}"))
}

fn is_shared(stem: &str) -> bool {
    stem.ends_with("_fallback")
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

    /// Its stems, or none if it cannot be read.
    pub fn stems(&self) -> impl Iterator<Item = &str> {
        self.stems.iter().flatten().map(String::as_str)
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
        let data = data_name(stem);
        if !folder.has_data(&data) {
            missing.push(data);
        }
        let code_stem = code_stem(stem, processor);
        if !code_names(&code_stem).any(|name| folder.has_code(&name, device)) {
            let usual_ending = if is_shared(stem) { ".hsaco" } else { ".co" };
            missing.push(code_stem + usual_ending);
        }
    }
    Ok(missing)
}

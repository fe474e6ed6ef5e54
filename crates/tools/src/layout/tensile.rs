//! The folders of rocBLAS and hipBLASLt, whose index for each GPU names the files that it needs.
//!
//! `TensileLibrary_lazy_GPU.dat` lists stems. Each stem has a `STEM.dat`, and its code in
//! `STEM.co` or `STEM.hsaco`. A stem that ends in `_fallback` is shared by all GPUs, so the name of
//! its code has `_GPU` added. The code may also come in a `-xnack-` and a `-xnack+` form.
//!
//! Newer releases of hipBLASLt compress each data file as `NAME.dat.zlib`, which they try first, and
//! have a mapping file for each GPU.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use offloadkit_core::code_object::metadata::{Document, NodeRef};
use offloadkit_core::target::TargetId;
use offloadkit_core::{Error, Result, limits};

use super::gpu_names::gpus_in;

const PREFIX: &str = "TensileLibrary";
const INDEX_PREFIX: &str = "TensileLibrary_lazy_";
const MAPPING_PREFIX: &str = "TensileLiteLibrary_lazy_";
const COMPRESSED_DATA: &str = ".dat.zlib";
const PLAIN_DATA: &str = ".dat";
const DATA_ENDINGS: [&str; 2] = [COMPRESSED_DATA, PLAIN_DATA];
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
    stem_of(name).is_some()
}

/// The processor that a file of this name is the index for, if it is an index.
pub fn processor_of_index(name: &str) -> Option<String> {
    processor_after(INDEX_PREFIX, name)
}

/// The processor that a file of this name is the mapping for, if it is one GPU's mapping.
pub fn processor_of_mapping(name: &str) -> Option<String> {
    processor_after(MAPPING_PREFIX, name)
}

fn processor_after(prefix: &str, name: &str) -> Option<String> {
    let rest = stem_of(name)?.strip_prefix(prefix)?;
    gpus_in(rest).pop().map(|gpu| gpu.processor)
}

/// The stem of a data file's name. `None` for any other name.
pub fn stem_of(name: &str) -> Option<&str> {
    let stem = DATA_ENDINGS
        .iter()
        .find_map(|ending| name.strip_suffix(ending))?;
    (stem.starts_with(PREFIX) || stem.starts_with(MAPPING_PREFIX)).then_some(stem)
}

/// The names that a stem's data file may have, in the order in which they are tried.
pub fn data_names(stem: &str) -> [String; 2] {
    DATA_ENDINGS.map(|ending| format!("{stem}{ending}"))
}

/// The stem of the mapping for `processor`.
pub fn mapping_stem(processor: &str) -> String {
    format!("{MAPPING_PREFIX}{processor}_Mapping")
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
        let document = if is_compressed(path) {
            inflate(content).and_then(|content| Document::from_messagepack(&content))
        } else {
            Document::from_messagepack(content)
        };
        let stems = document.map(|document| {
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

fn is_compressed(path: &Path) -> bool {
    path.to_string_lossy().ends_with(COMPRESSED_DATA)
}

fn inflate(stream: &[u8]) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    let mut decoder =
        flate2::bufread::ZlibDecoder::new(stream).take(limits::TENSILE_INDEX.most + 1);
    decoder.read_to_end(&mut content)?;
    limits::TENSILE_INDEX.check(content.len() as u64)?;
    Ok(content)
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
    /// Whether any GPU has a mapping of its own, here or in a sibling folder.
    fn has_mappings(&self) -> bool;
}

/// The names of the files that `device` needs and `folder` lacks. A damaged index is an error.
pub fn missing_files(folder: &impl Folder, device: &TargetId) -> Result<Vec<String>, Error> {
    let processor = device.processor();
    let has_data = |stem: &str| data_names(stem).iter().any(|name| folder.has_data(name));
    let index_stem = format!("{INDEX_PREFIX}{processor}");
    let xnack = if device.setting("xnack") == Some(true) {
        '+'
    } else {
        '-'
    };
    let index_names = [
        data_names(&format!("{index_stem}-xnack{xnack}")),
        data_names(&index_stem),
    ];

    let Some(index) = index_names
        .as_flattened()
        .iter()
        .find_map(|name| folder.index(name))
    else {
        // Without lazy loading, one file has all the data and names no other.
        if has_data(&format!("{PREFIX}_{processor}")) || has_data(PREFIX) {
            return Ok(Vec::new());
        }
        return Ok(vec![format!("{index_stem}{PLAIN_DATA}")]);
    };
    let stems = index.stems.as_ref();
    let stems = stems.map_err(|error| error.clone().in_file(&index.path))?;

    let usual_ending = if is_compressed(&index.path) {
        COMPRESSED_DATA
    } else {
        PLAIN_DATA
    };
    let mut missing = Vec::new();
    let mapping = mapping_stem(processor);
    let needs_mapping = folder.has_mappings() || is_compressed(&index.path);
    if needs_mapping && !has_data(&mapping) && !has_data(&format!("{MAPPING_PREFIX}Mapping")) {
        missing.push(mapping + usual_ending);
    }
    for stem in stems {
        if !has_data(stem) {
            missing.push(format!("{stem}{usual_ending}"));
        }
        let code_stem = code_stem(stem, processor);
        if !code_names(&code_stem).any(|name| folder.has_code(&name, device)) {
            let usual_ending = if is_shared(stem) { ".hsaco" } else { ".co" };
            missing.push(code_stem + usual_ending);
        }
    }
    Ok(missing)
}

//! The `UNPACKAGE` action, which takes images out of LLVM's offload binaries.

use std::ffi::CString;

use offloadkit_core::format::{self, Entry, FileKind, offload_binary};
use offloadkit_core::storage::Bytes;
use offloadkit_core::target::{TargetId, Triple};
use offloadkit_core::text::split_extension;
use offloadkit_core::{Error as CoreError, Result as CoreResult};

use crate::unbundle::{SCOPE, name_of};
use crate::{Data, DataKind, Error, Result};

/// The architecture of an image, or of a request, that suits every processor of its triple.
const ANY_ARCHITECTURE: &str = "generic";

/// What an image is for, or what a program asks for.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct PackageId {
    /// Such as `amdgcn-amd-amdhsa`.
    pub triple: CString,
    /// Such as `gfx90a:xnack-`.
    pub architecture: CString,
}

/// The two parts of an image's ID, as its package spells them.
struct Label {
    triple: String,
    target: TargetId,
}

impl Label {
    fn of_request(id: &PackageId) -> Self {
        Self {
            triple: id.triple.to_string_lossy().into_owned(),
            target: TargetId::new(id.architecture.to_string_lossy()),
        }
    }

    /// The walker joins the kind, a triple that it pads to four fields, and the architecture.
    fn of_entry(entry: &Entry) -> Option<Self> {
        let id = String::from_utf8_lossy(&entry.id);
        let fields: Vec<&str> = id.splitn(6, '-').collect();
        let [_kind, triple @ .., architecture] = &fields[..] else {
            return None;
        };
        Some(Self {
            triple: triple.join("-").trim_end_matches('-').into(),
            target: TargetId::new(*architecture),
        })
    }

    fn parsed_triple(&self) -> Triple {
        let fields: Vec<&str> = self.triple.split('-').collect();
        Triple::from_fields(&fields)
    }

    /// LLVM's rule for packages. Unlike that for bundles, either side may leave a feature open.
    fn is_compatible_with(&self, other: &Self) -> bool {
        if !self.parsed_triple().agrees_with(&other.parsed_triple()) {
            return false;
        }
        if [self.target.as_str(), other.target.as_str()].contains(&ANY_ARCHITECTURE) {
            return true;
        }
        let is_opposed = |(name, is_on): (&str, bool)| other.target.setting(name) == Some(!is_on);
        self.target.processor() == other.target.processor()
            && !self.target.features().any(is_opposed)
    }
}

/// What the images with one magic become.
struct ImageType {
    magic: &'static [u8],
    kind: DataKind,
    extension: &'static str,
}

#[rustfmt::skip]
const IMAGE_TYPES: [ImageType; 6] = [
    ImageType { magic: b"\x7fELF",          kind: DataKind::Executable, extension: "o" },
    ImageType { magic: b"BC\xc0\xde",       kind: DataKind::Bitcode,    extension: "bc" },
    ImageType { magic: b"\xde\xc0\x17\x0b", kind: DataKind::Bitcode,    extension: "bc" },
    ImageType { magic: b"\x50\xed\x55\xba", kind: DataKind::Fatbin,     extension: "fatbin" },
    ImageType { magic: b"\x03\x02\x23\x07", kind: DataKind::Spirv,      extension: "spv" },
    ImageType { magic: b"\x07\x23\x02\x03", kind: DataKind::Spirv,      extension: "spv" },
];

const UNKNOWN_IMAGE: Error =
    Error::invalid_argument(c"an image is not ELF, bitcode, a CUDA fatbin or SPIR-V");

/// Gives an output for each image and each ID that it suits, in the order of the images.
pub fn unpackage(ids: &[PackageId], inputs: &[&Data]) -> Result<Vec<Data>> {
    if inputs.iter().any(|input| input.kind != DataKind::Package) {
        return Err(Error::invalid_argument(c"an input is not a PACKAGE"));
    }
    let requests: Vec<Label> = ids.iter().map(Label::of_request).collect();
    let mut outputs = Vec::new();
    for input in inputs {
        let name = name_of(input);
        let (stem, _) = split_extension(&name);
        let images = wanted_images(input, &requests);
        let images = images.map_err(|error| error.within(String::from_utf8_lossy(&name)))?;
        for Image { label, content } in images {
            let has_magic = |image_type: &&ImageType| content.starts_with(image_type.magic);
            let image_type = IMAGE_TYPES.iter().find(has_magic).ok_or(UNKNOWN_IMAGE)?;
            let ending = format!(
                "-{}-{}.{}",
                label.triple, label.target, image_type.extension
            );
            let output_name = [stem, ending.as_bytes()].concat();
            outputs.push(Data::named(image_type.kind, output_name, content));
        }
    }
    Ok(outputs)
}

struct Image {
    label: Label,
    content: Bytes,
}

fn wanted_images(input: &Data, requests: &[Label]) -> CoreResult<Vec<Image>> {
    let content = input.content().unwrap_or_default();
    let contents = format::walk(&content, SCOPE)?;
    let first = contents.bundles.first().map(|bundle| bundle.container);
    if contents.kind == FileKind::Archive || first != Some(&offload_binary::CONTAINER) {
        return Err(CoreError::malformed(
            0,
            "the data is not an LLVM offload binary",
        ));
    }

    let mut images = Vec::new();
    for bundle in &contents.bundles {
        let mut entries = Vec::new();
        let mut labels = Vec::new();
        for entry in &bundle.entries {
            for request in requests {
                if let Some(label) = Label::of_entry(entry)
                    && label.is_compatible_with(request)
                {
                    entries.push(entry);
                    labels.push(label);
                }
            }
        }
        for (label, content) in labels.into_iter().zip(bundle.read(&entries)?) {
            images.push(Image { label, content });
        }
    }
    Ok(images)
}

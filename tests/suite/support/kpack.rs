//! kpack archives and split libraries, made from the format's description.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Scratch;

const DATA_OFFSET: usize = 64;
const VERSION: u32 = 1;

/// Where ROCm's libraries look for their archives.
pub const USUAL_PATH: &str = "../.kpack/demo_@GFXARCH@.kpack";

/// An archive with no compression. Each item is a key, a target and the code for them.
pub fn archive(objects: &[(&str, &str, Vec<u8>)]) -> Vec<u8> {
    let mut data = Vec::new();
    let mut blobs = Vec::new();
    let mut toc = json!({});
    let mut targets = BTreeSet::new();
    for (key, target, code) in objects {
        toc[key][target] = json!({"ordinal": blobs.len(), "original_size": code.len()});
        blobs.push(json!({"offset": DATA_OFFSET + data.len(), "size": code.len()}));
        data.extend_from_slice(code);
        targets.insert(target);
    }
    let index = json!({
        "gfx_arches": targets,
        "toc": toc,
        "compression_scheme": "none",
        "blobs": blobs,
    });

    let mut header = b"KPAK".to_vec();
    header.extend(VERSION.to_le_bytes());
    header.extend(((DATA_OFFSET + data.len()) as u64).to_le_bytes());
    header.resize(DATA_OFFSET, 0);
    [header, data, message_pack(&index)].concat()
}

/// A split library, whose name in the archives is `l`.
pub struct Library<'a> {
    pub search_paths: &'a [&'a str],
    pub wrapper_count: u32,
    /// Whether it is as `-fgpu-rdc` makes it.
    pub is_device_linked: bool,
}

impl Library<'_> {
    /// One wrapper, and ROCm's layout.
    pub const USUAL: Self = Self {
        search_paths: &[USUAL_PATH],
        wrapper_count: 1,
        is_device_linked: false,
    };

    /// Links it as `lib/l.so`.
    #[track_caller]
    pub fn build(&self, scratch: &Scratch) {
        const WRAPPER_MAGIC: u32 = u32::from_le_bytes(*b"HIPK");
        let marker = json!({"kernel_name": "l", "kpack_search_paths": self.search_paths});
        scratch.write("marker", message_pack(&marker));

        let mut source = String::from(".section .rocm_kpack_ref,\"a\"\n");
        source += "marker: .incbin \"marker\"\n";
        source += ".section .hipFatBinSegment,\"aw\"\n";
        for number in 0..self.wrapper_count {
            source += &format!(".long {WRAPPER_MAGIC}, 1\n.quad marker\n.long {number}, 0\n");
        }
        if self.is_device_linked {
            source += ".section .hip_gpubin_handle,\"aw\"\n.quad 0\n";
        }
        scratch.write("library.s", source);
        scratch.make_folder("lib");
        let link = "cc -shared -nostdlib library.s -o lib/l.so";
        scratch.command(link).succeeds();
    }
}

/// Encodes text, lists, maps and unsigned numbers, each in its widest form.
fn message_pack(value: &Value) -> Vec<u8> {
    const UINT_32: u8 = 0xce;
    const STR_32: u8 = 0xdb;
    const ARRAY_32: u8 = 0xdd;
    const MAP_32: u8 = 0xdf;
    let start =
        |marker: u8, number: usize| [&[marker][..], &(number as u32).to_be_bytes()].concat();
    let mut bytes;
    match value {
        Value::String(text) => {
            bytes = start(STR_32, text.len());
            bytes.extend(text.bytes());
        }
        Value::Array(items) => {
            bytes = start(ARRAY_32, items.len());
            bytes.extend(items.iter().flat_map(message_pack));
        }
        Value::Object(pairs) => {
            bytes = start(MAP_32, pairs.len());
            for (key, item) in pairs {
                bytes.extend(message_pack(&json!(key)));
                bytes.extend(message_pack(item));
            }
        }
        number => bytes = start(UINT_32, number.as_u64().unwrap() as usize),
    }
    bytes
}

//! Writes a checked conversion from an integer for each C enum, in one file for each ABI.

use std::fs;
use std::path::Path;

use quote::quote;
use syn::{Ident, Item, ItemEnum};

use crate::{Result, items};

/// LLVM's headers end each enum with a count, and with a number that makes it 32 bits wide. Neither
/// is a value that a caller may pass.
const MARKER_ENDINGS: [&str; 2] = ["_LAST", "_FORCE_UINT32"];

/// Writes `ol_enums.rs`, `ol23_enums.rs` and `comgr_enums.rs` into `out`.
pub fn generate(out: &Path) -> Result {
    write_conversions("src/ol/abi.rs", &out.join("ol_enums.rs"))?;
    write_conversions("src/ol/v23/abi.rs", &out.join("ol23_enums.rs"))?;
    write_conversions("src/comgr/abi.rs", &out.join("comgr_enums.rs"))
}

fn write_conversions(source: &str, output: &Path) -> Result {
    let mut conversions = String::new();
    for item in items(Path::new(source))? {
        if let Item::Enum(definition) = item {
            conversions += &conversion(&definition);
        }
    }
    Ok(fs::write(output, conversions)?)
}

/// The enum's implementation of `Enumeration`.
fn conversion(definition: &ItemEnum) -> String {
    let name = &definition.ident;
    let variants = definition.variants.iter().map(|variant| &variant.ident);
    let values: Vec<&Ident> = variants.filter(|variant| !is_marker(variant)).collect();
    let implementation = quote! {
        impl crate::arguments::Enumeration for #name {
            #[inline]
            fn from_integer(value: u32) -> Option<Self> {
                match value {
                    #(_ if value == Self::#values as u32 => Some(Self::#values),)*
                    _ => None,
                }
            }
        }
    };
    implementation.to_string()
}

pub fn is_marker(variant: &Ident) -> bool {
    let name = variant.to_string();
    MARKER_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

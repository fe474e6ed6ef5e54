//! Writes a checked conversion from an integer for each C enum, in one file for each ABI.

use std::fs;
use std::path::Path;

use quote::quote;
use syn::{Ident, Item, ItemEnum};

use crate::{Result, items};

pub fn generate(out: &Path) -> Result {
    write_conversions("src/ol/abi.rs", &out.join("ol_enums.rs"))?;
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

fn conversion(definition: &ItemEnum) -> String {
    let name = &definition.ident;
    let is_value = |variant: &&Ident| {
        !["_LAST", "_FORCE_UINT32"]
            .iter()
            .any(|end| variant.to_string().ends_with(end))
    };
    let variants = definition
        .variants
        .iter()
        .map(|variant| &variant.ident)
        .filter(is_value)
        .collect::<Vec<_>>();
    quote! {
        impl crate::arguments::Enumeration for #name {
            #[inline]
            fn from_integer(value: u32) -> Option<Self> {
                match value {
                    #(_ if value == Self::#variants as u32 => Some(Self::#variants),)*
                    _ => None,
                }
            }
        }
    }
    .to_string()
}

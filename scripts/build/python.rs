//! Writes the Python package's `_abi.py`: what `offloadkit.h` and LLVM 23's `OffloadAPI.h` declare,
//! for ctypes, from the Rust that those headers are made of.
//!
//! It goes to `OUT_DIR`, and a test compares it with the committed one. It is laid out as ruff
//! would leave it.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use quote::ToTokens;
use syn::{
    FnArg, GenericArgument, Item, ItemEnum, ItemStruct, PathArguments, ReturnType, Type, TypeBareFn,
};

use crate::enums::is_marker;
use crate::headers::{PREAMBLES, type_name};
use crate::liboffload_23::TWIN_ENDING;
use crate::{Result, items};

const LINE_LENGTH: usize = 120;

const OPENING: &str = r#"# Generated from OffloadKit's sources, as the C headers are; do not edit.
"""The constants, types and functions of offloadkit.h and of LLVM 23's OffloadAPI.h."""

import ctypes
from typing import Any

SIZE_MAX = ctypes.c_size_t(-1).value
"#;

/// Writes `out/_abi.py`. The headers must have been generated already.
pub fn generate(out: &Path) -> Result {
    let mut types = items(Path::new("src/olk/abi.rs"))?;
    types.extend(items(&out.join("ol23_types.rs"))?);

    let mut text = OPENING.to_owned() + &macros()?;
    for item in &types {
        if let Item::Enum(definition) = item {
            text += &constants(definition)?;
        }
    }

    let named = types
        .iter()
        .filter_map(|item| Some((type_name(item)?, item)));
    let mut translator = Translator {
        unwritten: named.collect(),
        structs: String::new(),
        aliases: String::new(),
    };
    let own = translator.functions("OLK_FUNCTIONS", Path::new("src/olk/exports.rs"))?;
    let liboffload = translator.functions("OL_FUNCTIONS", &out.join("ol23_api.rs"))?;
    text += &format!("{}\n\n{}", translator.structs, translator.aliases);
    text += "\n# Each function's result, and then its parameters.\n";
    text += &format!("{own}\n{liboffload}");
    Ok(fs::write(out.join("_abi.py"), text)?)
}

/// The macros of `offloadkit.h` whose value is one word.
fn macros() -> Result<String> {
    let preamble = fs::read_to_string(Path::new(PREAMBLES).join("offloadkit.h"))?;
    let mut text = String::new();
    for line in preamble.lines() {
        let words: Vec<&str> = line.split_whitespace().collect();
        if let ["#define", name, value] = words[..] {
            text += &format!("{name} = {value}\n");
        }
    }
    Ok(text)
}

fn constants(definition: &ItemEnum) -> Result<String> {
    let mut text = format!("\n# {}\n", definition.ident);
    for variant in &definition.variants {
        let name = &variant.ident;
        let Some((_, value)) = &variant.discriminant else {
            return Err(format!("{name} must state its value").into());
        };
        if !is_marker(name) {
            text += &format!("{name} = {}\n", value.to_token_stream());
        }
    }
    Ok(text)
}

/// Turns Rust types into ctypes' expressions, and defines the structs and aliases that they use.
struct Translator<'a> {
    /// The ABI's types by name. A struct or an alias leaves when it is defined.
    unwritten: HashMap<String, &'a Item>,
    /// The definitions so far. No struct uses an alias, so the aliases can all come last.
    structs: String,
    aliases: String,
}

impl Translator<'_> {
    /// A dictionary called `name`, with the signature of each export in `source`.
    fn functions(&mut self, name: &str, source: &Path) -> Result<String> {
        let mut text = format!("{name}: dict[str, list[Any]] = {{\n");
        for item in items(source)? {
            let Item::Fn(function) = item else { continue };
            let name = function.sig.ident.to_string();
            if function.sig.abi.is_none() || name.ends_with(TWIN_ENDING) {
                continue;
            }
            let mut types = vec![self.result(&function.sig.output)?];
            for input in &function.sig.inputs {
                if let FnArg::Typed(parameter) = input {
                    types.push(self.translate(&parameter.ty)?);
                }
            }
            text += &dictionary_item(&name, &types);
        }
        Ok(text + "}\n")
    }

    fn result(&mut self, result: &ReturnType) -> Result<String> {
        match result {
            ReturnType::Default => Ok("None".into()),
            ReturnType::Type(_, rust_type) => self.translate(rust_type),
        }
    }

    fn translate(&mut self, rust_type: &Type) -> Result<String> {
        let spelling = rust_type.to_token_stream().to_string();
        if let Type::Ptr(pointer) = rust_type {
            return self.pointer_to(&pointer.elem);
        }
        if let Some(inner) = wrapped_in("MaybeUninit", rust_type) {
            return self.translate(inner);
        }
        if let Some(name) = primitive(&spelling) {
            return Ok(format!("ctypes.{name}"));
        }
        match self.unwritten.get(&spelling).copied() {
            Some(Item::Enum(_)) => Ok("ctypes.c_uint32".into()),
            Some(Item::Type(alias)) => self.define_alias(spelling, &alias.ty),
            Some(Item::Struct(definition)) => self.define_struct(definition),
            // It has been defined.
            _ if spelling.ends_with("_t") => Ok(spelling),
            _ => Err(format!("ctypes has no type for {spelling}").into()),
        }
    }

    fn pointer_to(&mut self, pointee: &Type) -> Result<String> {
        let spelling = pointee.to_token_stream().to_string();
        let is_handle = spelling.ends_with("_impl_t");
        if is_handle || spelling == "c_void" {
            return Ok("ctypes.c_void_p".into());
        }
        if spelling == "c_char" {
            return Ok("ctypes.c_char_p".into());
        }
        Ok(format!("ctypes.POINTER({})", self.translate(pointee)?))
    }

    fn define_struct(&mut self, definition: &ItemStruct) -> Result<String> {
        let name = definition.ident.to_string();
        self.unwritten.remove(&name);
        let mut text = format!("\n\nclass {name}(ctypes.Structure):\n    _fields_ = (\n");
        for field in &definition.fields {
            let field_name = field.ident.to_token_stream().to_string();
            let field_name = field_name.trim_start_matches("r#");
            let field_type = self.translate(&field.ty)?;
            text += &format!("        (\"{field_name}\", {field_type}),\n");
        }
        self.structs += &(text + "    )\n");
        Ok(name)
    }

    fn define_alias(&mut self, name: String, meaning: &Type) -> Result<String> {
        self.unwritten.remove(&name);
        let value = match wrapped_in("Option", meaning) {
            Some(Type::BareFn(function)) => self.callback(function)?,
            _ => self.translate(meaning)?,
        };
        self.aliases += &format!("{name} = {value}\n");
        Ok(name)
    }

    fn callback(&mut self, function: &TypeBareFn) -> Result<String> {
        let mut types = vec![self.result(&function.output)?];
        for parameter in &function.inputs {
            types.push(self.translate(&parameter.ty)?);
        }
        Ok(format!("ctypes.CFUNCTYPE({})", types.join(", ")))
    }
}

fn primitive(rust_type: &str) -> Option<&'static str> {
    match rust_type {
        "bool" => Some("c_bool"),
        "c_uint" => Some("c_uint"),
        "f32" => Some("c_float"),
        "u32" => Some("c_uint32"),
        "u64" => Some("c_uint64"),
        "usize" => Some("c_size_t"),
        _ => None,
    }
}

/// The `T` of a type that is written `wrapper<T>`.
fn wrapped_in<'a>(wrapper: &str, rust_type: &'a Type) -> Option<&'a Type> {
    let Type::Path(path) = rust_type else {
        return None;
    };
    let segment = path.path.segments.last()?;
    let PathArguments::AngleBracketed(generics) = &segment.arguments else {
        return None;
    };
    match generics.args.first()? {
        GenericArgument::Type(inner) if segment.ident == wrapper => Some(inner),
        _ => None,
    }
}

/// `"key": [values],` on one line if that fits, and otherwise with a line for each value.
fn dictionary_item(key: &str, values: &[String]) -> String {
    let line = format!("    \"{key}\": [{}],", values.join(", "));
    if line.len() <= LINE_LENGTH {
        return line + "\n";
    }
    let values = values.join(",\n        ");
    format!("    \"{key}\": [\n        {values},\n    ],\n")
}

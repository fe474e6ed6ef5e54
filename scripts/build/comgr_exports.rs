//! Lists the `amd_comgr_*` functions that the sources export.

use std::ffi::OsString;
use std::fs;

use quote::ToTokens;
use syn::{FnArg, Item, ItemFn, ReturnType};

use crate::{Result, sources};

/// One source file's exports.
pub struct Module {
    pub file_name: OsString,
    pub exports: Vec<Export>,
}

pub struct Export {
    pub name: String,
    pub parameter_names: Vec<String>,
    pub returns_status: bool,
}

pub fn list() -> Result<Vec<Module>> {
    let mut modules = Vec::new();
    for path in sources("src/comgr")? {
        let mut exports = Vec::new();
        for item in syn::parse_file(&fs::read_to_string(&path)?)?.items {
            if let Item::Fn(function) = item
                && function.sig.abi.is_some()
            {
                exports.push(describe(&function));
            }
        }
        let file_name = path.file_name().unwrap_or_default().to_owned();
        modules.push(Module { file_name, exports });
    }
    Ok(modules)
}

fn describe(function: &ItemFn) -> Export {
    let mut parameter_names = Vec::new();
    for input in &function.sig.inputs {
        if let FnArg::Typed(parameter) = input {
            parameter_names.push(parameter.pat.to_token_stream().to_string());
        }
    }
    Export {
        name: function.sig.ident.to_string(),
        parameter_names,
        returns_status: !matches!(function.sig.output, ReturnType::Default),
    }
}

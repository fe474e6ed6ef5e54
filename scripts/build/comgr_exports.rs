//! Lists the functions that `src/comgr` exports, with their signatures as C spells them.

use std::ffi::OsString;
use std::path::Path;

use quote::ToTokens;
use syn::{
    FnArg, GenericArgument, Item, ItemFn, Pat, PathArguments, PathSegment, ReturnType, Type,
};

use crate::{Result, items, sources};

/// One source file's exports.
pub struct Module {
    pub file_name: OsString,
    pub exports: Vec<Export>,
}

/// One exported function.
pub struct Export {
    pub name: String,
    pub parameters: Vec<Parameter>,
    /// `None` if it returns nothing.
    pub result_type: Option<String>,
}

/// One of an export's parameters.
pub struct Parameter {
    pub name: String,
    pub c_type: String,
}

/// Every file of `src/comgr`, also those that export nothing.
pub fn list() -> Result<Vec<Module>> {
    let mut modules = Vec::new();
    for path in sources("src/comgr")? {
        let exports = in_file(&path)?;
        let file_name = path.file_name().unwrap_or_default().to_owned();
        modules.push(Module { file_name, exports });
    }
    Ok(modules)
}

/// The exports of any one Rust file.
pub fn in_file(path: &Path) -> Result<Vec<Export>> {
    let mut exports = Vec::new();
    for item in items(path)? {
        if let Item::Fn(function) = item
            && is_exported(&function)
        {
            let name = &function.sig.ident;
            let export = describe(&function).map_err(|error| format!("{name}: {error}"))?;
            exports.push(export);
        }
    }
    Ok(exports)
}

/// Whether the function is marked `#[unsafe(no_mangle)]`.
fn is_exported(function: &ItemFn) -> bool {
    function.attrs.iter().any(|attribute| {
        let inner = attribute.parse_args::<syn::Path>();
        attribute.path().is_ident("unsafe") && inner.is_ok_and(|path| path.is_ident("no_mangle"))
    })
}

fn describe(function: &ItemFn) -> Result<Export> {
    let signature = &function.sig;
    let parameters = signature.inputs.iter().map(describe_parameter);
    let result_type = match &signature.output {
        ReturnType::Default => None,
        ReturnType::Type(_, rust_type) => Some(c_type(rust_type)?),
    };
    Ok(Export {
        name: signature.ident.to_string(),
        parameters: parameters.collect::<Result<_>>()?,
        result_type,
    })
}

fn describe_parameter(input: &FnArg) -> Result<Parameter> {
    if let FnArg::Typed(parameter) = input
        && let Pat::Ident(pattern) = &*parameter.pat
    {
        return Ok(Parameter {
            name: pattern.ident.to_string(),
            c_type: c_type(&parameter.ty)?,
        });
    }
    Err(format!("`{}` is not a named parameter", input.to_token_stream()).into())
}

/// C's spelling of a type. A mistake here cannot go unnoticed, since the C compiler checks the
/// stand-in's definitions against the header.
fn c_type(rust_type: &Type) -> Result<String> {
    if let Type::Ptr(pointer) = rust_type {
        let pointee = c_type(&pointer.elem)?;
        // After the pointee, `const` means the right thing at any depth of pointers.
        let qualifier = if pointer.const_token.is_some() {
            " const"
        } else {
            ""
        };
        return Ok(format!("{pointee}{qualifier} *"));
    }
    if let Type::Path(path) = rust_type
        && let Some(last) = path.path.segments.last()
    {
        if let Some(inner) = inside_maybe_uninit(last) {
            return c_type(inner);
        }
        return Ok(c_name(&last.ident.to_string()).to_owned());
    }
    Err(format!("`{}` has no C spelling", rust_type.to_token_stream()).into())
}

/// The `T` of `MaybeUninit<T>`, which to C is just a `T`.
fn inside_maybe_uninit(segment: &PathSegment) -> Option<&Type> {
    if segment.ident == "MaybeUninit"
        && let PathArguments::AngleBracketed(generics) = &segment.arguments
        && let Some(GenericArgument::Type(inner)) = generics.args.first()
    {
        return Some(inner);
    }
    None
}

fn c_name(rust_name: &str) -> &str {
    match rust_name {
        "c_char" => "char",
        "c_int" => "int",
        "c_void" => "void",
        "f32" => "float",
        "u32" => "uint32_t",
        "u64" => "uint64_t",
        "usize" => "size_t",
        // `bool`, and the header's own types.
        same_in_both => same_in_both,
    }
}

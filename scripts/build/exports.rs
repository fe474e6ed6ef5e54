//! Writes the repetitive part of the C API, which cbindgen could not see inside a macro.
//!
//! Each `olName` function in `src/ol` gets two exports, `olName` and `olNameWithCodeLoc`, that guard and
//! trace it, and its `ol_name_params_t`.

use std::fs;
use std::path::Path;

use heck::{ToSnakeCase, ToUpperCamelCase};
use quote::{ToTokens, format_ident, quote};
use syn::{FnArg, Ident, Item, ItemFn, Type};

use crate::{Result, items, sources};

pub fn generate(out: &Path) -> Result {
    let mut exports = String::new();
    for file in sources("src/ol")? {
        let module = format_ident!("{}", file.file_stem().unwrap_or_default().to_string_lossy());
        for item in items(&file)? {
            if let Item::Fn(function) = item
                && function.sig.ident.to_string().starts_with("ol")
            {
                exports += &export(&module, &function);
            }
        }
    }
    Ok(fs::write(out.join("ol_exports.rs"), exports)?)
}

fn export(module: &Ident, function: &ItemFn) -> String {
    let name = &function.sig.ident;
    let text = name.to_string();
    let (twin, shared) = (
        format_ident!("{name}WithCodeLoc"),
        format_ident!("call_{name}"),
    );
    let twin_docs = format!(" The same as `{name}`.");
    let docs = function
        .attrs
        .iter()
        .filter(|attribute| attribute.path().is_ident("doc"));
    let (names, types): (Vec<Ident>, Vec<&Type>) = (function.sig.inputs.iter())
        .filter_map(|input| {
            if let FnArg::Typed(input) = input {
                Some(input)
            } else {
                None
            }
        })
        .map(|input| {
            (
                format_ident!(
                    "{}",
                    input
                        .pat
                        .to_token_stream()
                        .to_string()
                        .to_upper_camel_case()
                ),
                &*input.ty,
            )
        })
        .unzip();
    let labels = names.iter().map(Ident::to_string);
    let shown = names
        .iter()
        .zip(&types)
        .enumerate()
        .map(|(index, (name, ty))| {
            let ty = ty.to_token_stream().to_string().replace(' ', "");
            match ty.as_str() {
                "*constc_char" => quote!(trace::text(#name)),
                "usize" | "ol_memory_register_flags_t" => quote!(#name.to_string()),
                _ if ty.starts_with("MaybeUninit") => quote!(trace::enumerator(#name)),
                _ if ty.ends_with("_cb_t") => {
                    quote!(format!("{:#x}", #name.map_or(0, |function| function as usize)))
                }
                _ if index + 1 == names.len() && ty.starts_with('*') && ty != "*mutc_void" => {
                    quote!(trace::pointee(#name, result))
                }
                _ => quote!(format!("{:p}", #name)),
            }
        });
    let started = (text != "olInit").then(|| quote!(lifecycle::epoch()?;));
    let (parameters, fields) = (
        format_ident!("{}_params_t", text.to_snake_case()),
        names.iter().map(|name| format_ident!("p{name}")),
    );
    let parameters = (!names.is_empty())
        .then(|| quote!(#[repr(C)] pub struct #parameters { #(pub #fields: *mut #types),* }));
    quote! {
        #parameters

        #[inline(always)]
        unsafe fn #shared(#(#names: #types),*) -> ol_result_t {
            let result = guard(|| { #started unsafe { #module::#name(#(#names),*) } });
            if trace::is_on() {
                trace::print(#text, result, move || unsafe { vec![#((#labels, #shown)),*] });
            }
            result
        }

        #(#docs)*
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn #name(#(#names: #types),*) -> ol_result_t {
            unsafe { #shared(#(#names),*) }
        }

        #[doc = #twin_docs]
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn #twin(#(#names: #types,)* CodeLocation: *mut ol_code_location_t) -> ol_result_t {
            let _ = CodeLocation;
            unsafe { #shared(#(#names),*) }
        }
    }
    .to_string()
}

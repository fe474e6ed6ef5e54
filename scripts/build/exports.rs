//! Writes the repetitive part of the `ol*` API, which cbindgen could not see inside a macro.
//!
//! A function in `src/ol` is one of the API's calls if it returns `CallResult` or `InitResult`. For
//! a call named `olName`, this writes the exports `olName` and `olNameWithCodeLoc`, and the struct
//! `ol_name_params_t`. Both exports go through `call::run`, which guards and traces them.
//!
//! LLVM 23's API is the same calls, with those of `src/ol/v23` replacing or joining them.
//!
//! A parameter's type says what C passes, wherever in the list it stands:
//!
//! | The call takes | C passes |
//! | --- | --- |
//! | `Output<T>` | `T *`, which may be null |
//! | `Input<T>` | `const T *`, which may be null |
//! | `Text` | `const char *`, which may be null |
//! | `Enumerator<E>` | the enum `E`, holding any integer |
//! | Any other type | that type |
//!
//! The four are defined in `src/ol/parameters.rs`. How a type is traced is up to its `Traced`
//! implementation, so a call with a type that has none does not compile.

use std::fs;
use std::path::Path;

use heck::{ToSnakeCase, ToUpperCamelCase};
use quote::ToTokens;
use syn::{FnArg, GenericArgument, Item, ItemFn, PatType, PathArguments, ReturnType, Type};

use crate::liboffload_23::PREFIX;
use crate::{Result, items, sources};

/// One call of the API.
struct Call {
    name: String,
    /// The path of the module that defines it.
    module: String,
    /// Its `#[doc]` attributes, which become the header's comment.
    docs: String,
    /// A variant of `call::Precondition`.
    precondition: &'static str,
    is_unsafe: bool,
    parameters: Vec<Parameter>,
}

struct Parameter {
    /// As the header spells it, such as `PropSize`.
    name: String,
    /// The type in the export's signature.
    c_type: String,
    /// The type of `src/ol/parameters.rs` that the call takes in its place, if any.
    wrapper: Option<String>,
}

/// Writes `ol_exports.rs`, `ol23_exports.rs` and `ol23_api.rs` into the folder `out`.
pub fn generate(out: &Path) -> Result {
    let mut calls = read_calls("ol")?;
    let mut exports = String::new();
    for call in &calls {
        exports += &call.params_struct();
        exports += &call.shared_body();
        exports += &call.exports();
    }
    fs::write(out.join("ol_exports.rs"), exports)?;

    for newer in read_calls("ol::v23")? {
        match calls.iter_mut().find(|call| call.name == newer.name) {
            Some(older) => *older = newer,
            None => calls.push(newer),
        }
    }
    let mut exports = String::new();
    // This is never compiled. The header and the stand-in are made from it.
    let mut api = String::new();
    for call in &calls {
        exports += &call.shared_body();
        exports += &call.prefixed_export();
        api += &call.params_struct();
        api += &call.exports();
    }
    fs::write(out.join("ol23_exports.rs"), exports)?;
    fs::write(out.join("ol23_api.rs"), api)?;
    Ok(())
}

/// The calls in the files of one of the library's modules.
fn read_calls(parent: &str) -> Result<Vec<Call>> {
    let folder = format!("src/{}", parent.replace("::", "/"));
    let mut calls = Vec::new();
    for file in sources(&folder)? {
        let stem = file.file_stem().unwrap_or_default().display();
        let module = format!("crate::{parent}::{stem}");
        for item in items(&file)? {
            if let Item::Fn(function) = item {
                calls.extend(Call::read(&module, &function));
            }
        }
    }
    Ok(calls)
}

impl Call {
    /// `None` if the function is only a helper.
    fn read(module: &str, function: &ItemFn) -> Option<Self> {
        let signature = &function.sig;
        let ReturnType::Type(_, return_type) = &signature.output else {
            return None;
        };
        let precondition = match NamedType::read(return_type)?.name.as_str() {
            "CallResult" => "Started",
            "InitResult" => "None",
            _ => return None,
        };

        let mut docs = String::new();
        for attribute in &function.attrs {
            if attribute.path().is_ident("doc") {
                docs += &source_of(attribute);
            }
        }
        let mut parameters = Vec::new();
        for input in &signature.inputs {
            if let FnArg::Typed(parameter) = input {
                parameters.push(Parameter::read(parameter));
            }
        }
        Some(Self {
            name: signature.ident.to_string(),
            module: module.into(),
            docs,
            precondition,
            is_unsafe: signature.unsafety.is_some(),
            parameters,
        })
    }

    /// The struct with a pointer to each argument, which LLVM's header declares for tracing tools.
    fn params_struct(&self) -> String {
        if self.parameters.is_empty() {
            return String::new();
        }
        let name = self.name.to_snake_case();
        let fields = self.for_each_parameter(|Parameter { name, c_type, .. }| {
            format!("pub p{name}: *mut {c_type}, ")
        });
        format!("#[repr(C)] pub struct {name}_params_t {{ {fields} }}\n")
    }

    /// The function that both exports call: it wraps the arguments and runs the call.
    fn shared_body(&self) -> String {
        let name = &self.name;
        let precondition = self.precondition;
        let declarations = self.declarations();
        let wrapping = self.for_each_parameter(Parameter::wrapping);
        let invocation = self.invocation();
        let tracing = self.for_each_parameter(Parameter::tracing);
        format!(
            r#"
            #[inline(always)]
            #[allow(clippy::too_many_arguments)]
            unsafe fn run_{name}({declarations}) -> ol_result_t {{
                {wrapping}
                let body = move || {{
                    {invocation}
                }};
                let describe = move |_line: &mut crate::ol::trace::Line| {{
                    {tracing}
                }};
                let precondition = crate::ol::call::Precondition::{precondition};
                crate::ol::call::run("{name}", precondition, body, describe)
            }}
            "#
        )
    }

    fn exports(&self) -> String {
        let name = &self.name;
        let docs = &self.docs;
        let declarations = self.declarations();
        let arguments = self.arguments();
        format!(
            r#"
            {docs}
            #[unsafe(no_mangle)]
            pub unsafe extern "C" fn {name}({declarations}) -> ol_result_t {{
                // SAFETY: passed on to the caller.
                unsafe {{ run_{name}({arguments}) }}
            }}

            /// The same as `{name}`.
            #[unsafe(no_mangle)]
            pub unsafe extern "C" fn {name}WithCodeLoc(
                {declarations} CodeLocation: *mut ol_code_location_t
            ) -> ol_result_t {{
                let _ = CodeLocation;
                // SAFETY: passed on to the caller.
                unsafe {{ run_{name}({arguments}) }}
            }}
            "#
        )
    }

    /// The export that both of the stand-in's functions jump to.
    fn prefixed_export(&self) -> String {
        let name = &self.name;
        let declarations = self.declarations();
        let arguments = self.arguments();
        format!(
            r#"
            #[unsafe(no_mangle)]
            pub unsafe extern "C" fn {PREFIX}{name}({declarations}) -> ol_result_t {{
                // SAFETY: passed on to the caller.
                unsafe {{ run_{name}({arguments}) }}
            }}
            "#
        )
    }

    /// The expression that calls the function in `src/ol`.
    fn invocation(&self) -> String {
        let call = format!("{}::{}({})", self.module, self.name, self.arguments());
        if self.is_unsafe {
            format!("// SAFETY: passed on to the caller.\nunsafe {{ {call} }}")
        } else {
            call
        }
    }

    fn declarations(&self) -> String {
        self.for_each_parameter(|Parameter { name, c_type, .. }| format!("{name}: {c_type}, "))
    }

    fn arguments(&self) -> String {
        self.for_each_parameter(|Parameter { name, .. }| format!("{name}, "))
    }

    /// Joins the text that `write` gives for each parameter.
    fn for_each_parameter(&self, write: impl Fn(&Parameter) -> String) -> String {
        self.parameters.iter().map(write).collect()
    }
}

impl Parameter {
    fn read(parameter: &PatType) -> Self {
        let name = source_of(&parameter.pat).to_upper_camel_case();
        if let Some(named) = NamedType::read(&parameter.ty)
            && let Some(c_type) = named.wrapped_c_type()
        {
            let wrapper = Some(named.name);
            return Self {
                name,
                c_type,
                wrapper,
            };
        }
        Self {
            name,
            c_type: source_of(&parameter.ty),
            wrapper: None,
        }
    }

    /// The statement that turns C's argument into the call's, if they differ.
    fn wrapping(&self) -> String {
        let name = &self.name;
        let Some(wrapper) = &self.wrapper else {
            return String::new();
        };
        format!(
            "// SAFETY: the argument is valid for what the header says, until the call returns.
            let {name} = unsafe {{ crate::ol::parameters::{wrapper}::new({name}) }};\n"
        )
    }

    /// The statement that adds the argument to the trace.
    fn tracing(&self) -> String {
        let name = &self.name;
        format!(
            "// SAFETY: it is an argument of the call whose line this is.
            unsafe {{ _line.add(\"{name}\", &{name}) }};\n"
        )
    }
}

/// A type that is written as a name, such as `Text` or `Output<bool>`.
struct NamedType<'a> {
    name: String,
    /// The first type in its angle brackets.
    argument: Option<&'a Type>,
}

impl<'a> NamedType<'a> {
    /// `None` for a pointer, a tuple and the like.
    fn read(written: &'a Type) -> Option<Self> {
        let Type::Path(written) = written else {
            return None;
        };
        let segment = written.path.segments.last()?;
        let mut argument = None;
        if let PathArguments::AngleBracketed(brackets) = &segment.arguments
            && let Some(GenericArgument::Type(first)) = brackets.args.first()
        {
            argument = Some(first);
        }
        let name = segment.ident.to_string();
        Some(Self { name, argument })
    }

    /// What C passes in its place, if this is one of the types of `src/ol/parameters.rs`.
    fn wrapped_c_type(&self) -> Option<String> {
        let argument = self.argument.map(source_of);
        match (self.name.as_str(), argument) {
            ("Output", Some(target)) => Some(format!("*mut {target}")),
            ("Input", Some(target)) => Some(format!("*const {target}")),
            ("Text", None) => Some("*const c_char".into()),
            ("Enumerator", Some(c_enum)) => Some(format!("MaybeUninit<{c_enum}>")),
            _ => None,
        }
    }
}

fn source_of(syntax: &impl ToTokens) -> String {
    syntax.to_token_stream().to_string()
}

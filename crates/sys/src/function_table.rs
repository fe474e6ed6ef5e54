//! Tables of functions from libraries that are loaded at run time.

use std::error::Error;

use libloading::os::unix::Library;

/// What the dynamic loader said; `libloading` keeps that in the error's source.
pub fn loader_message(error: &libloading::Error) -> String {
    match error.source() {
        Some(source) => source.to_string(),
        None => error.to_string(),
    }
}

/// The function called `name`, or the loader's reason for not having it.
///
/// # Safety
/// `F` is that function's pointer type, and the library stays loaded while the result is in use.
pub unsafe fn function<F: Copy>(library: &Library, name: &str) -> Result<F, String> {
    // SAFETY: passed on to the caller.
    match unsafe { library.get::<F>(name) } {
        Ok(symbol) => Ok(*symbol),
        Err(error) => Err(loader_message(&error)),
    }
}

/// Declares a struct of C functions that each return a 32-bit status.
///
/// Its `bind` fills the struct from a library, and asks a closure for the symbol name of each
/// field. A library may lack the functions under `optional`, whose fields are then `None`.
///
/// ```
/// offloadkit_sys::function_table! {
///     pub struct Driver { init(u32); }
///     optional { device_count(*mut i32); }
/// }
/// ```
#[macro_export]
macro_rules! function_table {
    (
        $(#[$attribute:meta])*
        pub struct $table:ident { $($name:ident($($parameter:ty),*);)* }
        optional { $($optional:ident($($optional_parameter:ty),*);)* }
    ) => {
        $(#[$attribute])*
        pub struct $table {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> u32,)*
            $(pub $optional: Option<unsafe extern "C" fn($($optional_parameter),*) -> u32>,)*
        }

        impl $table {
            /// # Safety
            /// The symbols are functions with the declared signatures, and the library is never
            /// unloaded.
            unsafe fn bind(
                library: &libloading::os::unix::Library,
                symbol_name: impl Fn(&str) -> String,
            ) -> Result<Self, String> {
                use $crate::function_table::function;
                Ok(Self {
                    $($name: {
                        let name = symbol_name(stringify!($name));
                        // SAFETY: passed on to the caller.
                        unsafe { function(library, &name) }?
                    },)*
                    $($optional: {
                        let name = symbol_name(stringify!($optional));
                        // SAFETY: passed on to the caller.
                        unsafe { function(library, &name) }.ok()
                    },)*
                })
            }
        }
    };
}
pub use function_table;

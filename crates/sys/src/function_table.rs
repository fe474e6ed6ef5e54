//! Tables of functions from libraries that are loaded at run time.

use libloading::os::unix::Library;

/// What the dynamic loader said; `libloading` keeps that in the error's source.
pub fn loader_message(error: &libloading::Error) -> String {
    std::error::Error::source(error).map_or_else(|| error.to_string(), ToString::to_string)
}

/// The function called `name`.
///
/// # Safety
/// `F` is that function's pointer type, and the library stays loaded while the result is in use.
pub unsafe fn function<F: Copy>(library: &Library, name: &str) -> Result<F, String> {
    // SAFETY: passed on to the caller.
    unsafe { library.get::<F>(name) }
        .map(|symbol| *symbol)
        .map_err(|error| loader_message(&error))
}

/// Declares a struct of C functions that return a 32-bit status, and `bind`, which fills it from a library.
/// `bind` takes the symbol name of each field from a closure. Functions under `optional` may be absent.
#[macro_export]
macro_rules! function_table {
    (
        pub struct $table:ident { $($name:ident($($parameter:ty),*);)* }
        optional { $($optional:ident($($optional_parameter:ty),*);)* }
    ) => {
        pub struct $table {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> u32,)*
            $(pub $optional: Option<unsafe extern "C" fn($($optional_parameter),*) -> u32>,)*
        }

        impl $table {
            /// # Safety
            /// The names are those of functions with the declared signatures, and the library is never unloaded.
            unsafe fn bind(library: &libloading::os::unix::Library, symbol: impl Fn(&str) -> String) -> Result<Self, String> {
                use $crate::function_table::function;
                // SAFETY: passed on to the caller.
                unsafe {
                    Ok(Self {
                        $($name: function(library, &symbol(stringify!($name)))?,)*
                        $($optional: function(library, &symbol(stringify!($optional))).ok(),)*
                    })
                }
            }
        }
    };
}
pub use function_table;

//! Fuzz targets. Each takes any bytes, and panics only where the product is wrong.
//!
//! `fuzz/run` drives them with libFuzzer. This package's tests replay `fuzz/regressions/TARGET/*`.

mod cache_entry;
mod calls;
mod code_objects;
mod containers;
mod kpack;
mod names;
mod packages;
mod replace;
#[cfg(test)]
mod replay;
mod tensile;
mod texts;
mod wheel;

/// A fuzz target.
pub type Target = fn(&[u8]);

/// The target that `fuzz/run` and `fuzz/regressions` know by this name.
pub fn target(name: &str) -> Option<Target> {
    match name {
        "walker" => Some(containers::walk),
        "fatbin" => Some(containers::walk_fatbin),
        "offload_binary" => Some(containers::walk_offload_binary),
        "kpack" => Some(kpack::follow),
        "prune" => Some(containers::prune),
        "replace" => Some(replace::first_entries),
        "wheel" => Some(wheel::read_and_prune),
        "tar" => Some(packages::tar),
        "aks2" => Some(packages::aks2),
        "embedded" => Some(packages::embedded),
        "tensile" => Some(tensile::index),
        "cache_entry" => Some(cache_entry::read),
        "ids" => Some(names::entry_ids),
        "demangle" => Some(names::demangle),
        "metadata" => Some(code_objects::notes),
        "code_object" => Some(code_objects::code_object),
        "ptx" => Some(texts::ptx),
        "typed" => Some(texts::typed),
        "calls" => Some(calls::run_script),
        _ => None,
    }
}

//! Tests of the built library and command, as their users run them.
//!
//! Those marked `ignore` are slow, or need the reference tools that `scripts/peers` fetches.
//! `.ci/run` runs them too. To write one, start from [`support`].

mod support;

mod abi;
mod bundler;
mod bundler_against_llvm;
mod bundler_under_clang;
mod cache;
mod cases;
mod choice;
mod comgr;
mod comgr_last_error;
mod comgr_later;
mod commands;
mod containers;
mod demangling;
mod devices;
mod drivers;
mod hip_loading;
mod hip_programs;
mod hip_replaced;
mod hip_shipped_cache;
mod hip_start;
mod hip_verdicts;
mod hiprtc;
mod manual;
mod nvidia_against_cuobjdump;
mod nvidia_targets;
mod occupancy_against_clang;
mod packaging;
mod process;
mod prune;
mod prune_compression;
mod prune_failures;
mod prune_fatbins;
mod prune_folders;
mod prune_linked;
mod prune_recompression;
mod prune_records;
mod prune_rights;
mod prune_wheels;
mod python;
mod real_libraries;
mod round_trips;
mod run;
mod rust_core;
mod rust_runtime;
mod rust_runtime_on_cuda;
mod split;
mod stored;
mod thread_limit;
mod threads;
mod unbundle_archive;
mod workers;

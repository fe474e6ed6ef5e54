//! The objects and jobs of AMD's COMGR, in Rust types. This crate is internal to OffloadKit.
//!
//! A program puts bytes in [`Data`] objects, gathers those in a [`DataSet`], and has an [`Action`]
//! [performed](perform) on them with the settings of an [`ActionInfo`].
//!
//! Unbundling and the reading of code objects are done here. Whatever needs LLVM is forwarded to
//! the [`vendor`]'s library in a [`worker`] process, unless the [`cache`] already has its result.
//! The programs of [`hiprtc`] are compiled there too.

mod action;
pub mod cache;
mod code_object;
mod data;
mod error;
pub mod hiprtc;
mod isa;
mod kinds;
mod lookup;
mod names;
mod set;
pub mod trial;
mod unbundle;
mod unpackage;
pub mod vendor;
pub mod worker;

pub use action::{ActionInfo, Outcome, Output, perform};
pub use code_object::Symbol;
pub use data::Data;
pub use error::{Error, Result, Status};
pub use isa::isa_metadata;
pub use kinds::{Action, DataKind, Language};
pub use lookup::lookup_code_objects;
pub use set::DataSet;
pub use unpackage::PackageId;

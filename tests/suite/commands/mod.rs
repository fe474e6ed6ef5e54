//! The `offloadkit` command: a module for each subcommand that reads files, and for what they
//! share.

mod check;
mod choosing_files;
mod damage;
mod diff;
mod doctor;
mod extract;
mod folders;
mod forms;
mod gaps;
mod help;
mod kernels;
mod kernels_nvidia;
mod kpack;
mod kpack_search;
mod layouts;
mod least_driver;
mod list;
mod nvidia;
mod odd_names;
mod outputs;
mod per_gpu_files;
mod replace;
mod scans;
mod typed_targets;
mod verify;

//! What an AMD code object's metadata says about its kernels. HIP has no calls that tell.

use std::collections::HashMap;

use offloadkit_core::code_object::Elf;
use offloadkit_core::code_object::metadata::NodeRef;

use crate::Result;

/// How the kind of each argument that HIP fills in itself begins.
const HIDDEN_KIND: &[u8] = b"hidden_";

/// One of the arguments that a kernel's caller gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// From the start of the arguments.
    pub offset: usize,
    pub size: usize,
}

/// The metadata of one kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelMetadata {
    /// In order, without the hidden ones.
    pub parameters: Vec<Parameter>,
    /// The size of all its arguments, with the hidden ones and any padding.
    pub segment_size: usize,
    /// The most work items that it was compiled for in a group: its launch bounds.
    pub max_group_size: Option<u32>,
    /// The shared memory that it declares itself, in bytes.
    pub static_shared_memory: usize,
}

/// The kernels of one code object, by name.
pub struct AmdKernels(HashMap<Vec<u8>, KernelMetadata>);

impl AmdKernels {
    /// An object with no metadata has no kernels, as far as HIP is concerned.
    pub fn read(elf: &Elf) -> Result<Self> {
        let mut kernels = HashMap::new();
        if let Some(document) = elf.metadata_if_any()? {
            for kernel in items_of(document.root(), "amdhsa.kernels") {
                if let Some(name) = text_of(kernel, ".name") {
                    kernels.insert(name.to_vec(), read_kernel(kernel));
                }
            }
        }
        Ok(Self(kernels))
    }

    pub fn get(&self, name: &[u8]) -> Option<&KernelMetadata> {
        self.0.get(name)
    }
}

fn read_kernel(kernel: NodeRef) -> KernelMetadata {
    let mut parameters = Vec::new();
    for argument in items_of(kernel, ".args") {
        let kind = text_of(argument, ".value_kind").unwrap_or_default();
        if !kind.starts_with(HIDDEN_KIND) {
            parameters.push(Parameter {
                offset: size_of_field(argument, ".offset"),
                size: size_of_field(argument, ".size"),
            });
        }
    }
    KernelMetadata {
        parameters,
        segment_size: size_of_field(kernel, ".kernarg_segment_size"),
        max_group_size: number_of(kernel, ".max_flat_workgroup_size"),
        static_shared_memory: size_of_field(kernel, ".group_segment_fixed_size"),
    }
}

fn items_of<'a>(map: NodeRef<'a>, key: &str) -> impl Iterator<Item = NodeRef<'a>> {
    map.get(key).and_then(NodeRef::items).into_iter().flatten()
}

fn text_of<'a>(map: NodeRef<'a>, key: &str) -> Option<&'a [u8]> {
    map.get(key)?.printed()
}

/// Numbers are held to 32 bits, so that a sum of two cannot overflow.
fn number_of(map: NodeRef, key: &str) -> Option<u32> {
    let number = map.get(key)?.count()?;
    Some(u32::try_from(number).unwrap_or(u32::MAX))
}

/// A missing size or offset is 0, as it is to HIP.
fn size_of_field(map: NodeRef, key: &str) -> usize {
    number_of(map, key).unwrap_or(0) as usize
}

//! An entry's bytes, and the kernels in them.

use std::fmt;
use std::ops::Deref;

use crate::code_object::metadata::{Document, NodeRef, Scalar};
use crate::code_object::{CubinKernel, Elf, demangle};
use crate::storage::{self, Bytes};
use crate::{Error, Result, limits};

/// The bytes of an [`Entry`](crate::Entry): as a rule an ELF file, but also PTX, SPIR-V or bitcode.
///
/// It may outlive its binary, and is cheap to clone.
#[derive(Clone, PartialEq, Eq)]
pub struct Code(pub(super) Bytes);

/// One kernel of some [`Code`], and what it takes of the GPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    name: String,
    registers: Option<u64>,
    shared_bytes: u64,
    stack_bytes: Option<u64>,
}

impl Code {
    /// The kernels of an AMDGPU code object or a cubin.
    ///
    /// # Errors
    /// [`Unsupported`](crate::ErrorKind::Unsupported), for any other kind of code.
    pub fn kernels(&self) -> Result<Vec<Kernel>> {
        let elf = self.compiled()?;
        if elf.is_cubin() {
            return storage::collect(elf.cubin_kernels()?.iter().map(Kernel::of_cubin));
        }
        let document = elf.metadata_if_any()?;
        let root = document.as_ref().map(Document::root);
        let list = root.and_then(|root| root.get("amdhsa.kernels").or_else(|| root.get("Kernels")));
        let Some(nodes) = list.and_then(NodeRef::items) else {
            return Ok(Vec::new());
        };
        limits::KERNELS.check(nodes.len() as u64)?;
        storage::collect(nodes.map(Kernel::of_metadata))
    }

    /// All the metadata of an AMDGPU code object, as JSON.
    ///
    /// The keys are LLVM's. `amdhsa.kernels` lists the kernels, each with its `.args`.
    ///
    /// # Errors
    /// [`Unsupported`](crate::ErrorKind::Unsupported), for any other kind of code.
    pub fn metadata_json(&self) -> Result<String> {
        let elf = self.compiled()?;
        if elf.is_cubin() {
            return Err(Error::unsupported("a cubin has no metadata document"));
        }
        String::from_utf8(elf.metadata()?.to_json()?).map_err(Error::internal)
    }

    /// The bytes as a whole AMDGPU code object or cubin.
    fn compiled(&self) -> Result<Elf<'_>> {
        if self.starts_with(&object::elf::ELFMAG) {
            let elf = Elf::parse(self)?;
            if elf.is_amdgpu() || elf.is_cubin() {
                elf.check_extent()?;
                return Ok(elf);
            }
        }
        let cause = "the code is neither an AMDGPU code object nor a cubin";
        Err(Error::unsupported(cause))
    }
}

impl Deref for Code {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl AsRef<[u8]> for Code {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl fmt::Debug for Code {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Code")
            .field("len", &self.len())
            .finish_non_exhaustive()
    }
}

impl Kernel {
    /// The name by which a runtime finds it, which may be mangled.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name as its source has it. One that is not mangled stays as it is.
    pub fn demangled_name(&self) -> String {
        demangle(self.name.as_bytes()).unwrap_or_else(|| self.name.clone())
    }

    /// The registers of each work item, if the code says. On an AMD GPU these are the VGPRs.
    pub fn registers(&self) -> Option<u64> {
        self.registers
    }

    /// The memory that each work-group shares, before a launch adds any. AMD calls it LDS.
    pub fn shared_bytes(&self) -> u64 {
        self.shared_bytes
    }

    /// The stack of each work item, which AMD calls scratch. `None` if it has no known bound.
    pub fn stack_bytes(&self) -> Option<u64> {
        self.stack_bytes
    }

    fn of_cubin(kernel: &CubinKernel<'_>) -> Result<Self> {
        Ok(Self {
            name: owned_name(kernel.name)?,
            registers: kernel.registers.map(u64::from),
            shared_bytes: kernel.shared_bytes,
            stack_bytes: kernel.stack_bytes.map(u64::from),
        })
    }

    /// Code objects of version 2 have other keys, most of them under `CodeProps`.
    fn of_metadata(node: NodeRef<'_>) -> Result<Self> {
        let old_properties = node.get("CodeProps");
        let field =
            |key: &str, old_key: &str| node.get(key).or_else(|| old_properties?.get(old_key));
        let number = |key, old_key| field(key, old_key).and_then(NodeRef::count);

        let name = node.get(".name").or_else(|| node.get("Name"));
        let shared_bytes = number(".group_segment_fixed_size", "GroupSegmentFixedSize");
        let fixed_stack = number(".private_segment_fixed_size", "PrivateSegmentFixedSize");
        let dynamic_stack = field(".uses_dynamic_stack", "IsDynamicCallStack");
        let is_bounded = dynamic_stack.and_then(NodeRef::scalar) != Some(Scalar::Bool(true));
        Ok(Self {
            name: owned_name(name.and_then(NodeRef::printed).unwrap_or_default())?,
            registers: number(".vgpr_count", "NumVGPRs"),
            shared_bytes: shared_bytes.unwrap_or(0),
            stack_bytes: is_bounded.then_some(fixed_stack.unwrap_or(0)),
        })
    }
}

fn owned_name(stored: &[u8]) -> Result<String> {
    let name = String::from_utf8(storage::to_vec(stored)?);
    Ok(name.unwrap_or_else(|_| String::from_utf8_lossy(stored).into_owned()))
}

//! Code with no container around it, seen as a bundle whose one entry is the whole file.

use object::elf::ELFMAG;

use super::budget::Budget;
use super::container::{Container, Reader, Table, Writer};
use super::{Entry, Record, object_bundle};
use crate::Result;
use crate::code_object::Elf;
use crate::storage::Bytes;
use crate::target::{Form, Vendor};

const BARE_CODE: Container = Container {
    name: "code-object",
    title: "a code object",
    writer: Writer::None {
        advice: "it has just one target",
    },
    is_bare_code: true,
    has_one_target: true,
    ..Container::DEFAULTS
};

/// An AMDGPU code object.
pub static AMDGPU: Container = Container {
    reader: Reader::File {
        magic: &ELFMAG,
        confirms: is_amdgpu,
        read: read_amdgpu,
    },
    extensions: &["co", "hsaco"],
    is_llvms: true,
    ..BARE_CODE
};

/// A cubin.
pub static CUBIN: Container = Container {
    reader: Reader::File {
        magic: &ELFMAG,
        confirms: |bytes| Elf::parse(bytes).is_ok_and(|elf| elf.machine() == object::elf::EM_CUDA),
        read: read_cubin,
    },
    ..BARE_CODE
};

/// The bundler takes any ELF object for the host's, even a GPU's.
fn is_amdgpu(bytes: &[u8]) -> bool {
    Elf::parse(bytes).is_ok_and(|elf| elf.is_amdgpu()) && !object_bundle::has_entries(bytes)
}

fn read_amdgpu(bytes: &Bytes, _: &Budget) -> Result<Vec<Table>> {
    let elf = Elf::parse(bytes)?;
    elf.check_extent()?;
    // The triple may name another system than HSA.
    let mut entry = Entry::from(Record {
        id: format!("hipv4-{}", elf.isa_name()?).into_bytes().into(),
        payload: 0..bytes.len(),
    });
    entry.form = Form::MachineCode;
    Ok(vec![Table::new(&AMDGPU, bytes.len(), vec![entry])])
}

fn read_cubin(bytes: &Bytes, _: &Budget) -> Result<Vec<Table>> {
    let elf = Elf::parse(bytes)?;
    elf.check_extent()?;
    let target = elf.cubin_target()?.to_string();
    let entry = Entry::of_gpu(Vendor::Nvidia, &target, Form::MachineCode, 0..bytes.len());
    Ok(vec![Table::new(&CUBIN, bytes.len(), vec![entry])])
}

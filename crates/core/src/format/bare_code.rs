//! Code with no container around it, seen as a bundle whose one entry is the whole file.

use object::elf::ELFMAG;

use super::budget::Budget;
use super::container::{Container, Reader, Table, Writer};
use super::{Entry, Record, object_bundle};
use crate::code_object::{Elf, ptx_target};
use crate::storage::Bytes;
use crate::target::{Form, Vendor};
use crate::{Error, Result};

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
    vendor: Some(Vendor::Amd),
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
    extensions: &["cubin"],
    vendor: Some(Vendor::Nvidia),
    ..BARE_CODE
};

/// PTX text.
pub static PTX: Container = Container {
    name: "ptx",
    title: "PTX",
    reader: Reader::File {
        magic: b"",
        confirms: |text| ptx_target(text).is_some(),
        read: read_ptx,
    },
    extensions: &["ptx"],
    vendor: Some(Vendor::Nvidia),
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

fn read_ptx(text: &Bytes, _: &Budget) -> Result<Vec<Table>> {
    let target = ptx_target(text).ok_or_else(|| Error::malformed(0, "the PTX names no target"))?;
    let entry = Entry::of_gpu(
        Vendor::Nvidia,
        &target.to_string(),
        Form::Ptx,
        0..text.len(),
    );
    Ok(vec![Table::new(&PTX, text.len(), vec![entry])])
}

/// The table of the code object or cubin that starts `bytes`, and may be followed by anything.
pub(super) fn read_start(bytes: &Bytes, budget: &Budget) -> Result<Table> {
    let elf = Elf::parse(bytes)?;
    let code = bytes.slice(..elf.extent()?);
    let read = if elf.is_amdgpu() {
        read_amdgpu
    } else {
        read_cubin
    };
    Ok(read(&code, budget)?.remove(0))
}

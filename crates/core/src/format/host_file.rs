//! The sections of ELF, COFF and PE files that have to do with device code.

use std::ops::Range;

use object::{FileKind, Object, ObjectKind, ObjectSection};

use super::elf_layout::ElfLayout;
use super::{Record, kpack, plain};
use crate::reader::slice;
use crate::{Result, limits};

pub const WRAPPER_MAGIC: u32 = 0x4849_5046;
pub const WRAPPER_SIZE: usize = 24;
/// PE cuts section names to eight bytes.
const CONTAINER_SECTIONS: [&str; 4] = [".hip_fatbin", ".hip_fat", ".llvm.offloading", ".llvm.of"];

#[derive(Default)]
pub struct HostFile<'a> {
    pub is_relocatable: bool,
    /// The sections that make this an object bundle.
    pub entries: Vec<Record<'a>>,
    /// The sections that hold whole containers, one after another.
    pub containers: Vec<(&'static str, Range<usize>)>,
    pub kpack: Option<kpack::Reference>,
}

pub fn is_host_file(bytes: &[u8]) -> bool {
    use FileKind::*;
    match FileKind::parse(bytes) {
        // COFF's magic is just a machine number, so also ask for the empty optional header that objects have.
        Ok(Coff) => bytes.get(16..18) == Some(&[0, 0]),
        Ok(CoffBig | Pe32 | Pe64) => true,
        _ => bytes.starts_with(&object::elf::ELFMAG),
    }
}

pub fn read(bytes: &[u8]) -> Result<HostFile<'_>> {
    // Our own ELF reader says where a file is cut, so its complaint is the better one.
    let file = object::File::parse(bytes).map_err(|error| {
        match bytes.starts_with(&object::elf::ELFMAG) {
            true => ElfLayout::read(bytes).err().unwrap_or(error.into()),
            false => error.into(),
        }
    })?;
    let mut host = HostFile {
        is_relocatable: file.kind() == ObjectKind::Relocatable,
        ..HostFile::default()
    };
    for section in file.sections() {
        let name = section.name_bytes()?;
        let range = || -> Result<Range<usize>> {
            let (offset, size) = section.file_range().unwrap_or_default();
            let field = format!("the section {}", String::from_utf8_lossy(name));
            let size = slice(bytes, offset, size, &field)?.len();
            Ok(offset as usize..offset as usize + size)
        };
        if let Some(id) = name.strip_prefix(plain::MAGIC) {
            limits::ID_LENGTH
                .check(id.len() as u64)
                .map_err(|error| error.at(0))?;
            host.entries.push(Record {
                id: id.into(),
                payload: range()?,
            });
        } else if let Some(name) = CONTAINER_SECTIONS
            .into_iter()
            .find(|known| known.as_bytes() == name)
        {
            host.containers.push((name, range()?));
        } else if matches!(name, b".rocm_kpack_ref" | b".kpackrf") {
            host.kpack = Some(kpack::Reference::read(&bytes[range()?]));
        } else if matches!(name, b".hipFatBinSegment" | b".hipFatB") {
            let magic = kpack::WRAPPER_MAGIC;
            let magic = if file.is_little_endian() {
                magic.to_le_bytes()
            } else {
                magic.to_be_bytes()
            };
            if bytes[range()?]
                .chunks(WRAPPER_SIZE)
                .any(|wrapper| wrapper.starts_with(&magic))
            {
                host.kpack.get_or_insert_default();
            }
        }
    }
    Ok(host)
}

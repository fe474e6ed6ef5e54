//! Small ELF files for unit tests.

const HEADER_SIZE: u16 = 64;
const SECTION_HEADER_SIZE: u16 = 64;

/// A little-endian 64-bit ELF file with one section and no segments.
#[derive(Default)]
pub struct ElfFile<'a> {
    pub machine: u16,
    pub os_abi: u8,
    pub abi_version: u8,
    pub flags: u32,
    pub section_type: u32,
    pub section: &'a [u8],
}

impl ElfFile<'_> {
    pub fn to_bytes(&self) -> Vec<u8> {
        let section_offset = u64::from(HEADER_SIZE);
        let section_size = self.section.len() as u64;
        let table_offset = section_offset + section_size;

        let mut file = b"\x7fELF\x02\x01\x01".to_vec();
        file.extend([self.os_abi, self.abi_version]);
        file.resize(16, 0);
        file.extend(object::elf::ET_DYN.to_le_bytes());
        file.extend(self.machine.to_le_bytes());
        file.extend(1u32.to_le_bytes()); // e_version
        file.extend([0; 16]); // e_entry, e_phoff
        file.extend(table_offset.to_le_bytes());
        file.extend(self.flags.to_le_bytes());
        file.extend(HEADER_SIZE.to_le_bytes());
        file.extend([0; 4]); // e_phentsize, e_phnum
        file.extend(SECTION_HEADER_SIZE.to_le_bytes());
        file.extend(2u16.to_le_bytes()); // e_shnum
        file.extend(1u16.to_le_bytes()); // e_shstrndx: no test reads a name, so any section will do

        file.extend(self.section);

        file.extend([0; SECTION_HEADER_SIZE as usize]); // The null section.
        file.extend([0; 4]); // sh_name
        file.extend(self.section_type.to_le_bytes());
        file.extend([0; 16]); // sh_flags, sh_addr
        file.extend(section_offset.to_le_bytes());
        file.extend(section_size.to_le_bytes());
        file.extend([0; 24]); // sh_link, sh_info, sh_addralign, sh_entsize
        file
    }
}

/// One note, as a section of type `SHT_NOTE` holds it.
pub fn note(owner: &str, kind: u32, content: &[u8]) -> Vec<u8> {
    let owner = format!("{owner}\0");
    let header = [owner.len() as u32, content.len() as u32, kind];
    let mut note = header.map(u32::to_le_bytes).concat();
    for part in [owner.as_bytes(), content] {
        note.extend(part);
        note.resize(note.len().next_multiple_of(4), 0);
    }
    note
}

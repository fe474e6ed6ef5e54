//! Targets for code objects, and their metadata.

use object::elf;
use offloadkit_core::code_object::metadata::{Document, NodeRef};
use offloadkit_core::code_object::{Elf, SymbolTable};

/// What parts one note from the next in an input of [`notes`]. MessagePack gives it no meaning.
const SEPARATOR: u8 = 0xc1;
/// The type of the YAML notes of code object version 2.
const NT_AMD_HSA_METADATA: u32 = 10;
/// The type of the MessagePack notes of later versions.
const NT_AMDGPU_METADATA: u32 = 32;
const NOTE_ALIGNMENT: usize = 4;
const FILE_HEADER_SIZE: u16 = 64;
const PROGRAM_HEADER_SIZE: u16 = 56;
/// Looking up every key of a large map would take the fuzzer's time for nothing.
const MOST_KEYS_CHECKED: usize = 64;

/// Asks everything that can be asked of a code object or a cubin.
pub fn code_object(input: &[u8]) {
    let Ok(elf) = Elf::parse(input) else {
        return;
    };
    let _ = elf.isa_name();
    let _ = elf.check_extent();
    let _ = elf.name_expressions();
    for table in [SymbolTable::Static, SymbolTable::Dynamic] {
        let Ok(symbols) = elf.symbols(table) else {
            continue;
        };
        for symbol in symbols.flatten() {
            let _ = elf.locate(symbol.value);
        }
    }
    check_metadata(&elf);
    check_cubin(&elf, input.len());
}

/// Whatever a cubin claims, its kernels' names take no more memory than it does.
fn check_cubin(elf: &Elf<'_>, size: usize) {
    let _ = elf.cubin_target();
    if let Ok(kernels) = elf.cubin_kernels() {
        let names: usize = kernels.iter().map(|kernel| kernel.name.len()).sum();
        assert!(names <= size);
    }
}

/// Reads the input as notes alone, so that no mutation is spent on the ELF file around them.
pub fn notes(input: &[u8]) {
    let mut segment = Vec::new();
    for content in input.split(|&byte| byte == SEPARATOR) {
        // YAML opens with `---`.
        if content.starts_with(b"-") {
            append_note(&mut segment, b"AMD\0", NT_AMD_HSA_METADATA, content);
        } else {
            append_note(&mut segment, b"AMDGPU\0", NT_AMDGPU_METADATA, content);
        }
    }
    let file = file_around(&segment);
    check_metadata(&Elf::parse(&file).unwrap());
}

fn append_note(segment: &mut Vec<u8>, owner: &[u8], kind: u32, content: &[u8]) {
    segment.extend((owner.len() as u32).to_le_bytes());
    segment.extend((content.len() as u32).to_le_bytes());
    segment.extend(kind.to_le_bytes());
    for part in [owner, content] {
        segment.extend(part);
        segment.resize(segment.len().next_multiple_of(NOTE_ALIGNMENT), 0);
    }
}

/// A code object with no sections, whose one segment holds these notes.
fn file_around(notes: &[u8]) -> Vec<u8> {
    let mut file = Vec::from(elf::ELFMAG);
    file.extend([elf::ELFCLASS64, elf::ELFDATA2LSB, elf::EV_CURRENT]);
    file.resize(size_of::<elf::Ident>(), 0);
    file.extend(elf::ET_DYN.to_le_bytes());
    file.extend(elf::EM_AMDGPU.to_le_bytes());
    file.extend(u32::from(elf::EV_CURRENT).to_le_bytes());
    file.extend(0u64.to_le_bytes()); // e_entry
    file.extend(u64::from(FILE_HEADER_SIZE).to_le_bytes()); // e_phoff
    file.extend(0u64.to_le_bytes()); // e_shoff
    file.extend(0u32.to_le_bytes()); // e_flags
    file.extend(FILE_HEADER_SIZE.to_le_bytes());
    file.extend(PROGRAM_HEADER_SIZE.to_le_bytes());
    file.extend(1u16.to_le_bytes()); // e_phnum
    file.resize(FILE_HEADER_SIZE.into(), 0);

    let notes_offset = u64::from(FILE_HEADER_SIZE + PROGRAM_HEADER_SIZE);
    file.extend(elf::PT_NOTE.to_le_bytes());
    file.extend(0u32.to_le_bytes()); // p_flags
    file.extend(notes_offset.to_le_bytes());
    file.extend(0u64.to_le_bytes()); // p_vaddr
    file.extend(0u64.to_le_bytes()); // p_paddr
    file.extend((notes.len() as u64).to_le_bytes()); // p_filesz
    file.extend(0u64.to_le_bytes()); // p_memsz
    file.extend((NOTE_ALIGNMENT as u64).to_le_bytes());

    file.extend(notes);
    file
}

fn check_metadata(elf: &Elf<'_>) {
    if let Ok(document) = elf.metadata() {
        check_keys(document.root());
        check_json(&document);
    }
}

/// Every key that a map lists can be looked up in it.
fn check_keys(node: NodeRef<'_>) {
    for item in node.items().into_iter().flatten() {
        check_keys(item);
    }
    let pairs = node.pairs().into_iter().flatten();
    for (key, value) in pairs.take(MOST_KEYS_CHECKED) {
        assert!(node.get(key.printed().unwrap()).is_some());
        check_keys(value);
    }
}

/// Any document prints as a valid JSON object.
fn check_json(document: &Document) {
    let json = document.to_json().unwrap();
    let value: serde_json::Value = serde_json::from_slice(&json).unwrap();
    assert!(value.is_object());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_made_up_file_brings_its_note_to_the_parser() {
        // {"key": 1}
        let content = b"\x81\xa3key\x01";
        let mut segment = Vec::new();
        append_note(&mut segment, b"AMDGPU\0", NT_AMDGPU_METADATA, content);
        let file = file_around(&segment);
        let document = Elf::parse(&file).unwrap().metadata().unwrap();
        assert!(document.root().get(b"key").is_some());
    }
}

//! Code objects, and their metadata.

use offloadkit_core::code_object::metadata::{Document, NodeRef};
use offloadkit_core::code_object::{Elf, SymbolTable};

/// What parts one note from the next in an input of [`notes`].
const SEPARATOR: u8 = 0xc1;

pub fn code_object(input: &[u8]) {
    let Ok(elf) = Elf::parse(input) else { return };
    let _ = (elf.isa_name(), elf.check_extent(), elf.name_expressions());
    for table in [SymbolTable::Static, SymbolTable::Dynamic] {
        for symbol in elf.symbols(table).into_iter().flatten().flatten() {
            let _ = elf.locate(symbol.value);
        }
    }
    elf.metadata().iter().for_each(check);
}

/// Notes alone, so that no mutation is spent on the ELF file around them. One that starts with `-` is YAML.
pub fn notes(input: &[u8]) {
    let mut notes = Vec::new();
    for note in input.split(|&byte| byte == SEPARATOR) {
        let (name, length, kind) = if note.starts_with(b"-") {
            (&b"AMD\0"[..], 4, 10)
        } else {
            (&b"AMDGPU\0\0"[..], 7, 32)
        };
        notes.extend(
            [length, note.len() as u32, kind]
                .map(u32::to_le_bytes)
                .concat(),
        );
        notes.extend([name, note].concat());
        notes.resize(notes.len().next_multiple_of(4), 0);
    }
    // An ELF header, and one PT_NOTE segment for the rest of the file.
    let header = [
        0x0001_0102_464c_457f,
        0,
        0x0001_00e0_0003,
        0,
        64,
        0,
        0x0038_0040_0000_0000,
        1,
    ];
    let segment = [4, 120, 0, 0, notes.len() as u64, 0, 4];
    let file = [
        header.map(u64::to_le_bytes).concat(),
        segment.map(u64::to_le_bytes).concat(),
        notes,
    ]
    .concat();
    Elf::parse(&file).unwrap().metadata().iter().for_each(check);
}

fn check(document: &Document) {
    visit(document.root());
    assert!(
        serde_json::from_slice::<serde_json::Value>(&document.to_json().unwrap())
            .unwrap()
            .is_object()
    );
}

fn visit(node: NodeRef<'_>) {
    node.items().into_iter().flatten().for_each(visit);
    for (key, value) in node.pairs().into_iter().flatten().take(64) {
        assert!(node.get(key.printed().unwrap()).is_some());
        visit(value);
    }
}

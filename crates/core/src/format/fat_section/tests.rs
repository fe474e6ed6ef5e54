//! The edits, on small made-up files. The command's tests run what real linkers produce.

use super::*;
use crate::format::elf_layout::Section;
use crate::format::elf_layout::sample::{BASE, Sample, content_of, section_named};
use crate::format::elf_layout::sample::{relocation, symbol, words};
use crate::format::host_file::WRAPPER_MAGIC;

const NAME: &str = SectionKind::HIP.name;
const ALIGNMENT: u64 = SectionKind::HIP.alignment;

/// Each sample has two bundles of this size, so this is also where the second one starts.
const OLD_SIZE: u64 = 4 * ALIGNMENT;
const NEW_BUNDLES: [&[u8]; 2] = [b"first", b"second"];
const NEW_SECOND_START: u64 = ALIGNMENT;
const NEW_SECOND_SIZE: u64 = NEW_BUNDLES[1].len() as u64;

const WRAPPERS: &str = ".hipFatBinSegment";

/// Adds the bundles' section, and gives its index.
fn add_bundles(sample: &mut Sample) -> usize {
    let content = [1; 2 * OLD_SIZE as usize];
    sample.add_aligned(NAME, elf::SHT_PROGBITS, &content, ALIGNMENT)
}

fn wrapper(pointer: u64) -> Vec<u8> {
    let magic_and_version = u64::from(WRAPPER_MAGIC) | 1 << 32;
    words(&[magic_and_version, pointer, 0])
}

/// A linked sample that has the bundles in its second page.
struct Library {
    sample: Sample,
    bundles: usize,
}

impl Library {
    const ADDRESS: u64 = BASE + ALIGNMENT;
    const OLD_SECOND: u64 = Self::ADDRESS + OLD_SIZE;
    const NEW_SECOND: u64 = Self::ADDRESS + NEW_SECOND_START;

    fn new() -> Self {
        Self::after(Sample::linked())
    }

    /// Adds the bundles behind the sections that `sample` has.
    fn after(mut sample: Sample) -> Self {
        let bundles = add_bundles(&mut sample);
        assert_eq!(sample.address(bundles), Self::ADDRESS);
        Self { sample, bundles }
    }

    fn with(mut self, name: &str, kind: u32, content: &[u8]) -> Self {
        self.sample.add(name, kind, content);
        self
    }

    /// Adds a wrapper for the second bundle.
    fn with_wrapper(self) -> Self {
        self.with(WRAPPERS, elf::SHT_PROGBITS, &wrapper(Self::OLD_SECOND))
    }

    fn finish(self) -> Bytes {
        self.sample.finish()
    }
}

fn replace_with(file: &Bytes, bundles: [&[u8]; 2]) -> Result<Option<Vec<u8>>> {
    let pieces = replace(file, vec![edit_for(file, bundles)])?;
    Ok(pieces.map(|pieces| pieces.concat()))
}

fn grown(file: &Bytes, bundles: [&[u8]; 2]) -> Bytes {
    let mut edit = edit_for(file, bundles);
    edit.may_grow = true;
    let pieces = replace(file, vec![edit]).unwrap();
    pieces.unwrap().concat().into()
}

fn edit_for(file: &Bytes, bundles: [&[u8]; 2]) -> SectionEdit {
    let mut old_offset = section_named(file, NAME).offset;
    let mut replacements = Vec::new();
    for bundle in bundles {
        let pieces = vec![Bytes::copy_from_slice(bundle)];
        replacements.push(Replacement { old_offset, pieces });
        old_offset += OLD_SIZE;
    }
    SectionEdit {
        kind: &SectionKind::HIP,
        replacements,
        may_grow: false,
    }
}

fn pruned(file: &Bytes) -> Vec<u8> {
    replace_with(file, NEW_BUNDLES).unwrap().unwrap()
}

#[track_caller]
fn assert_refused(file: &Bytes, cause: &str) {
    let error = replace_with(file, NEW_BUNDLES).unwrap_err();
    assert!(error.to_string().ends_with(cause), "{error}");
    assert_eq!(error.kind(), ErrorKind::Unsupported);
}

/// What a loader would put at a section's address.
fn loaded<'a>(file: &'a [u8], section: &Section) -> &'a [u8] {
    let layout = ElfLayout::read(file).unwrap();
    let start = layout.offset_of(section.address).unwrap();
    let last = layout
        .offset_of(section.address + section.size - 1)
        .unwrap();
    &file[start as usize..=last as usize]
}

#[test]
fn the_new_bundles_are_packed_on_page_boundaries() {
    let file = pruned(&Library::new().with_wrapper().finish());
    let content = loaded(&file, &section_named(&file, NAME));
    assert!(content.starts_with(NEW_BUNDLES[0]));
    assert_eq!(&content[NEW_SECOND_START as usize..], NEW_BUNDLES[1]);
}

#[test]
fn a_wrapper_follows_its_bundle() {
    let file = pruned(&Library::new().with_wrapper().finish());
    assert_eq!(content_of(&file, WRAPPERS), wrapper(Library::NEW_SECOND));
    let second_offset = section_named(&file, NAME).offset + NEW_SECOND_START;
    let targets = pointer_targets(&file, &SectionKind::HIP).unwrap();
    assert_eq!(targets, [second_offset]);
}

#[test]
fn a_relative_relocation_follows_its_bundle() {
    let pointing_at = |address| relocation(elf::R_X86_64_RELATIVE, 0, address);
    let library = Library::new().with(".rela", elf::SHT_RELA, &pointing_at(Library::OLD_SECOND));
    let file = pruned(&library.finish());
    assert_eq!(content_of(&file, ".rela"), pointing_at(Library::NEW_SECOND));
}

#[test]
fn only_the_words_that_a_relr_table_lists_are_pointers() {
    let mut sample = Library::new().sample;
    let data = sample.add(
        ".data",
        elf::SHT_PROGBITS,
        &words(&[Library::OLD_SECOND; 3]),
    );
    // The first word by its address, and the third by a bitmap.
    let table = words(&[sample.address(data), 0b101]);
    sample.add(".relr", elf::SHT_RELR, &table);
    let file = pruned(&sample.finish());
    let expected = [
        Library::NEW_SECOND,
        Library::OLD_SECOND,
        Library::NEW_SECOND,
    ];
    assert_eq!(content_of(&file, ".data"), words(&expected));
}

#[test]
fn a_relr_table_with_an_impossible_address_is_malformed() {
    let library = Library::new().with(".relr", elf::SHT_RELR, &words(&[u64::MAX - 7, 0b11]));
    let error = replace_with(&library.finish(), NEW_BUNDLES).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Malformed);
}

#[test]
fn a_symbol_gets_its_bundles_new_address_and_size() {
    let library = Library::new();
    let old = symbol(
        elf::STT_OBJECT,
        library.bundles,
        Library::OLD_SECOND,
        OLD_SIZE,
    );
    let new = symbol(
        elf::STT_OBJECT,
        library.bundles,
        Library::NEW_SECOND,
        NEW_SECOND_SIZE,
    );
    let file = pruned(&library.with(".dynsym", elf::SHT_DYNSYM, &old).finish());
    assert_eq!(content_of(&file, ".dynsym"), new);
}

#[test]
fn what_follows_the_bundles_keeps_its_address_in_a_segment_of_its_own() {
    let library = Library::new().with(".eh_frame", elf::SHT_PROGBITS, b"frames");
    let before = library.with_wrapper().finish();
    let after = pruned(&before);
    assert_eq!(
        loaded(&after, &section_named(&before, ".eh_frame")),
        b"frames"
    );
    assert_eq!(before.len() - after.len(), 6 * ALIGNMENT as usize);

    let layout = ElfLayout::read(&after).unwrap();
    assert_eq!(layout.loadable_segments().count(), 2);
    let program_headers = layout.segments[0];
    assert_eq!(program_headers.end(), layout.segment_table_end());
}

#[test]
fn a_segment_that_ends_with_the_bundles_is_only_shortened() {
    let mut sample = Sample::linked();
    sample.add(WRAPPERS, elf::SHT_PROGBITS, &wrapper(Library::OLD_SECOND));
    let file = pruned(&Library::after(sample).finish());
    let layout = ElfLayout::read(&file).unwrap();
    assert_eq!(layout.segments.len(), 2);
    assert_eq!(layout.segments[1].end(), section_named(&file, NAME).end());
}

#[test]
fn the_cut_is_a_multiple_of_the_largest_segment_alignment() {
    const LARGE_PAGE: u64 = 4 * ALIGNMENT;
    let mut library = Library::new().with_wrapper();
    library.sample.layout.segments[1].alignment = LARGE_PAGE;
    let before = library.finish();
    assert_eq!(before.len() - pruned(&before).len(), LARGE_PAGE as usize);
}

#[test]
fn a_note_slides_along_behind_the_longer_table() {
    let mut sample = Sample::linked();
    sample.add(".note", elf::SHT_NOTE, b"build ID");
    let file = pruned(&Library::after(sample).with_wrapper().finish());
    let note = section_named(&file, ".note");
    assert_eq!(
        note.offset,
        ElfLayout::read(&file).unwrap().segment_table_end()
    );
    assert_eq!(loaded(&file, &note), b"build ID");
}

#[test]
fn a_loaders_table_is_evicted_to_behind_the_bundles() {
    let tag = |address| words(&[elf::DT_GNU_HASH.into(), address]);
    let mut sample = Sample::linked();
    let hash = sample.add(".gnu.hash", elf::SHT_GNU_HASH, b"buckets");
    let dynamic = tag(sample.address(hash));
    let library = Library::after(sample).with(".dynamic", elf::SHT_DYNAMIC, &dynamic);
    let file = pruned(&library.with_wrapper().finish());

    let hash = section_named(&file, ".gnu.hash");
    assert_eq!(
        hash.offset,
        section_named(&file, NAME).end().next_multiple_of(8)
    );
    assert_eq!(loaded(&file, &hash), b"buckets");
    assert_eq!(content_of(&file, ".dynamic"), tag(hash.address));
}

#[test]
fn an_executable_at_a_fixed_address_evicts_only_its_last_table() {
    const TYPE_OFFSET: usize = 16;
    let mut sample = Sample::linked();
    let first = sample.add(".gnu.hash", elf::SHT_GNU_HASH, &[1; 64]);
    let last = sample.add(".hash", elf::SHT_HASH, &[2; 64]);
    sample.add(".text", elf::SHT_PROGBITS, b"code");
    let tags = |first, last| words(&[elf::DT_GNU_HASH.into(), first, elf::DT_HASH.into(), last]);
    let dynamic = tags(sample.address(first), sample.address(last));
    let library = Library::after(sample).with(".dynamic", elf::SHT_DYNAMIC, &dynamic);
    let mut before = library.with_wrapper().finish().to_vec();
    before[TYPE_OFFSET] = elf::ET_EXEC as u8;
    let file = pruned(&before.into());

    let first = section_named(&file, ".gnu.hash");
    let last = section_named(&file, ".hash");
    let table_end = ElfLayout::read(&file).unwrap().segment_table_end();
    assert_eq!(first.offset, table_end);
    assert!(last.offset >= section_named(&file, NAME).end());
    assert_eq!(loaded(&file, &first), [1; 64]);
    assert_eq!(loaded(&file, &last), [2; 64]);
    let new_tags = tags(first.address, last.address);
    assert_eq!(content_of(&file, ".dynamic"), new_tags);
}

#[test]
fn code_in_the_way_of_the_longer_table_is_refused() {
    let mut sample = Sample::linked();
    sample.add(".text", elf::SHT_PROGBITS, b"code");
    let file = Library::after(sample).with_wrapper().finish();
    assert_refused(&file, "cannot grow, since .text is in the way");
}

#[test]
fn bundles_that_free_less_than_a_page_leave_the_segments_alone() {
    let before = Library::new().with_wrapper().finish();
    let almost_as_large = [2; OLD_SIZE as usize - 1];
    let after = replace_with(&before, [&almost_as_large; 2])
        .unwrap()
        .unwrap();
    assert_eq!(after.len(), before.len());
    let segments = |file| ElfLayout::read(file).unwrap().segments;
    assert_eq!(segments(&after), segments(&before));
}

#[test]
fn larger_bundles_do_not_fit_a_linked_file() {
    let file = Library::new().with_wrapper().finish();
    let larger = [2; OLD_SIZE as usize + 1];
    assert_eq!(replace_with(&file, [&larger; 2]).unwrap(), None);
}

/// The first is as large as before, so that the second starts as far into the section.
const LARGER_BUNDLES: [&[u8]; 2] = [&[2; OLD_SIZE as usize], &[3; 3 * OLD_SIZE as usize]];

#[test]
fn a_section_that_grows_moves_and_leaves_its_neighbours_their_addresses() {
    let mut sample = Sample::linked();
    sample.add(".note", elf::SHT_NOTE, b"build ID");
    let library = Library::after(sample).with(".eh_frame", elf::SHT_PROGBITS, b"frames");
    let before = library.with_wrapper().finish();
    let after = grown(&before, LARGER_BUNDLES);

    let bundles = section_named(&after, NAME);
    assert_eq!(loaded(&after, &bundles), LARGER_BUNDLES.concat());
    let old_wrappers = section_named(&before, WRAPPERS);
    let new_wrapper = wrapper(bundles.address + OLD_SIZE);
    assert_eq!(loaded(&after, &old_wrappers), new_wrapper);
    let old_frames = section_named(&before, ".eh_frame");
    assert_eq!(loaded(&after, &old_frames), b"frames");
    assert_eq!(loaded(&after, &section_named(&after, ".note")), b"build ID");

    let growth = 2 * OLD_SIZE;
    assert!((after.len() - before.len()) as u64 <= growth + ALIGNMENT);
}

#[test]
fn a_section_that_has_moved_grows_where_it_is() {
    let moved = grown(&Library::new().with_wrapper().finish(), LARGER_BUNDLES);
    let larger_still = [LARGER_BUNDLES[0], &[4; 5 * OLD_SIZE as usize + 1]];
    let file = grown(&moved, larger_still);

    let bundles = section_named(&file, NAME);
    assert_eq!(bundles.address, section_named(&moved, NAME).address);
    assert_eq!(loaded(&file, &bundles), larger_still.concat());
    let segment_count = |file| ElfLayout::read(file).unwrap().segments.len();
    assert_eq!(segment_count(&file), segment_count(&moved));
}

#[test]
fn an_evicted_table_lies_before_the_bundles_in_their_new_segment() {
    let tag = |address| words(&[elf::DT_GNU_HASH.into(), address]);
    let mut sample = Sample::linked();
    let hash = sample.add(".gnu.hash", elf::SHT_GNU_HASH, b"buckets");
    let dynamic = tag(sample.address(hash));
    let library = Library::after(sample).with(".dynamic", elf::SHT_DYNAMIC, &dynamic);
    let file = grown(&library.with_wrapper().finish(), LARGER_BUNDLES);

    let hash = section_named(&file, ".gnu.hash");
    assert_eq!(hash.address + ALIGNMENT, section_named(&file, NAME).address);
    assert_eq!(loaded(&file, &hash), b"buckets");
    assert_eq!(content_of(&file, ".dynamic"), tag(hash.address));
}

#[test]
fn a_pointer_into_the_middle_of_a_bundle_is_refused() {
    let stray = wrapper(Library::ADDRESS + 8);
    let file = Library::new()
        .with(WRAPPERS, elf::SHT_PROGBITS, &stray)
        .finish();
    assert_refused(&file, "8 bytes into .hip_fatbin, where no bundle starts");
}

#[test]
fn bundles_that_nothing_points_at_are_refused() {
    assert_refused(&Library::new().finish(), "how the code finds them");
}

#[test]
fn an_unknown_wrapper_is_refused() {
    let file = Library::new()
        .with(WRAPPERS, elf::SHT_PROGBITS, &[0; 24])
        .finish();
    assert_refused(&file, "wrapper has an unknown magic or version");
}

#[test]
fn relocations_without_addends_are_refused() {
    let file = Library::new()
        .with_wrapper()
        .with(".rel", elf::SHT_REL, &[])
        .finish();
    assert_refused(&file, "in a form other than RELA and RELR");
}

#[test]
fn a_section_that_overlaps_the_bundles_is_refused() {
    let mut library = Library::new().with_wrapper();
    let sections = &mut library.sample.layout.sections;
    sections.push(Section {
        name: 0,
        ..sections[library.bundles]
    });
    assert_refused(&library.finish(), "by itself in one loadable segment");
}

#[test]
fn an_objects_symbols_and_relocations_follow_their_bundles() {
    let mut sample = Sample::relocatable();
    let bundles = add_bundles(&mut sample);
    let symbols = |start, size| {
        let whole_section = symbol(elf::STT_SECTION, bundles, 0, 0);
        let second_bundle = symbol(elf::STT_OBJECT, bundles, start, size);
        [whole_section, second_bundle].concat()
    };
    let relocations = |start| {
        let from_section = relocation(elf::R_X86_64_64, 0, start);
        let from_symbol = relocation(elf::R_X86_64_64, 1, 0);
        [from_section, from_symbol].concat()
    };
    sample.add(".symtab", elf::SHT_SYMTAB, &symbols(OLD_SIZE, OLD_SIZE));
    sample.add(".rela", elf::SHT_RELA, &relocations(OLD_SIZE));

    let file = pruned(&sample.finish());
    let new_symbols = symbols(NEW_SECOND_START, NEW_SECOND_SIZE);
    assert_eq!(content_of(&file, ".symtab"), new_symbols);
    assert_eq!(content_of(&file, ".rela"), relocations(NEW_SECOND_START));
}

#[test]
fn an_object_has_room_for_larger_bundles() {
    let mut sample = Sample::relocatable();
    add_bundles(&mut sample);
    let larger = [2; 2 * OLD_SIZE as usize];
    let file = replace_with(&sample.finish(), [&larger; 2])
        .unwrap()
        .unwrap();
    assert_eq!(content_of(&file, NAME), [larger; 2].concat());
}

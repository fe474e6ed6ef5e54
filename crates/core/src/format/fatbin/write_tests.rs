//! The writer, on what nvcc has made.

use super::header::KIND_GROUP;
use super::{Layout, edited};
use crate::format::codec::{Method, encode_lz4};
use crate::format::samples::{fixture, walked};
use crate::format::{Edit, Packing};
use crate::storage::{Bytes, join};
use crate::{ErrorKind, Result};

/// PTX by itself, then a group of three cubins, and then a group of two.
const GROUPS: &str = "nvidia/groups.fatbin";
const HEADER_SIZE: usize = 16;
/// The byte of an entry's header that has the flags for compression.
const PACKING_BYTE: usize = 41;

fn keeping(fatbin: &Bytes, stays: &[bool]) -> Result<Vec<Bytes>> {
    let edit_for = |&stays| if stays { &Edit::Keep } else { &Edit::Drop };
    edited(fatbin, &stays.iter().map(edit_for).collect::<Vec<_>>())
}

fn replaced(fatbin: &Bytes, position: usize, code: &Bytes) -> Bytes {
    let replacement = Edit::Replace(code.clone());
    let mut edits = vec![&Edit::Keep; entries(fatbin).len()];
    edits[position] = &replacement;
    join(&edited(fatbin, &edits).unwrap()).unwrap()
}

fn kept(fatbin: &Bytes, stays: &[bool]) -> Bytes {
    join(&keeping(fatbin, stays).unwrap()).unwrap()
}

/// Each entry's ID and expanded bytes.
fn entries(fatbin: &Bytes) -> Vec<(Vec<u8>, Bytes)> {
    let bundle = &walked(fatbin).bundles[0];
    assert_eq!(bundle.stored.len(), fatbin.len());
    let read = |entry| bundle.read_one(entry).unwrap();
    let entries = bundle.entries.iter();
    entries
        .map(|entry| (entry.id.clone(), read(entry)))
        .collect()
}

/// [`GROUPS`] with only its first group, which starts right after the fatbin's header.
fn one_group() -> Bytes {
    kept(&fixture(GROUPS), &[false, true, true, true, false, false])
}

#[test]
fn keeping_everything_changes_nothing() {
    let fatbin = fixture(GROUPS);
    assert_eq!(kept(&fatbin, &[true; 6]), fatbin);
}

#[test]
fn keeping_nothing_leaves_the_header() {
    let empty = kept(&fixture(GROUPS), &[false; 6]);
    assert_eq!(empty.len(), HEADER_SIZE);
    assert_eq!(entries(&empty), []);
}

#[test]
fn a_kept_entry_is_copied_as_it_is_stored() {
    let fatbin = fixture("nvidia/lz4.fatbin");
    let last = kept(&fatbin, &[false, false, false, true]);
    assert!(fatbin.ends_with(&last[HEADER_SIZE..]));
}

#[test]
fn any_choice_of_a_groups_members_reads_back() {
    let fatbin = one_group();
    let all = entries(&fatbin);
    for bits in 0..1 << all.len() {
        let stays: Vec<bool> = (0..all.len()).map(|bit| bits >> bit & 1 == 1).collect();
        let mut expected = all.clone();
        let mut answers = stays.iter();
        expected.retain(|_| *answers.next().unwrap());
        assert!(entries(&kept(&fatbin, &stays)) == expected, "{stays:?}");
    }
}

#[test]
fn only_several_members_make_a_group() {
    let is_group = |stays: &[bool]| {
        let items = Layout::read(&kept(&one_group(), stays)).unwrap().items;
        assert_eq!(items.len(), 1);
        items[0].header.kind == KIND_GROUP
    };
    assert!(is_group(&[true, false, true]));
    assert!(!is_group(&[false, true, false]));
}

/// [`one_group`], compressed with LZ4 instead of zstd.
fn lz4_group() -> Bytes {
    const FLAG_LZ4_IN_ITS_BYTE: u8 = 0x20;
    let fatbin = one_group();
    let group = &Layout::read(&fatbin).unwrap().items[0];
    let block = encode_lz4(&group.stream(&fatbin).unwrap().expand().unwrap(), 9).unwrap();

    let mut header = fatbin[HEADER_SIZE..group.payload.start].to_vec();
    header[PACKING_BYTE] = FLAG_LZ4_IN_ITS_BYTE;
    header[8..16].copy_from_slice(&(block.len() as u64).to_le_bytes());
    header[16..20].copy_from_slice(&(block.len() as u32).to_le_bytes());
    let size = (header.len() + block.len()) as u64;
    join(&[&fatbin[..8], &size.to_le_bytes(), &header, &block]).unwrap()
}

#[test]
fn lz4_stays_lz4_since_older_drivers_lack_zstd() {
    for stays in [[true, true, false], [true, false, false]] {
        let smaller = kept(&lz4_group(), &stays);
        let packing = Layout::read(&smaller).unwrap().items[0].header.packing();
        assert_eq!(packing, Packing::Compressed(Method::Lz4));
        assert!(entries(&smaller)[0] == entries(&one_group())[0]);
    }
}

#[test]
fn a_group_in_an_unknown_packing_can_be_kept_but_not_split() {
    const UNKNOWN_FLAG_IN_ITS_BYTE: u8 = 0x10;
    let mut fatbin = one_group().to_vec();
    fatbin[HEADER_SIZE + PACKING_BYTE] = UNKNOWN_FLAG_IN_ITS_BYTE;
    let fatbin = Bytes::from(fatbin);
    assert_eq!(kept(&fatbin, &[true; 3]), fatbin);
    let error = keeping(&fatbin, &[true, true, false]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
}

#[test]
fn a_group_with_more_than_its_listed_members_is_not_split() {
    const COUNT_OFFSET: usize = HEADER_SIZE + 64;
    let mut fatbin = one_group().to_vec();
    fatbin[COUNT_OFFSET] -= 1;
    let error = keeping(&fatbin.into(), &[true, false]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
}

#[test]
fn an_entry_that_gets_its_own_code_back_is_as_nvcc_wrote_it() {
    let fatbin = fixture("nvidia/plain.fatbin");
    for (position, (_, code)) in entries(&fatbin).iter().enumerate() {
        assert!(replaced(&fatbin, position, code) == fatbin, "{position}");
    }
}

#[test]
fn new_ptx_gets_a_closing_nul_and_its_version_in_the_header() {
    const VERSION_AT: usize = HEADER_SIZE + 24;
    let lone_ptx = kept(&fixture(GROUPS), &[true, false, false, false, false, false]);
    let fatbin = replaced(&lone_ptx, 0, &".version 7.4 .target sm_80".into());
    assert_eq!(entries(&fatbin)[0].1, ".version 7.4 .target sm_80\0");
    assert_eq!(fatbin[VERSION_AT..][..4], [4, 0, 7, 0]);
}

#[test]
fn a_header_repeats_the_new_cubins_compatibility_records() {
    const OPTIONS: std::ops::Range<usize> = HEADER_SIZE + 64..HEADER_SIZE + 120;
    let both = fixture("nvidia/zstd.fatbin");
    let sm_100 = kept(&both, &[false, false, false, false, true, false]);
    let sm_120 = kept(&both, &[false, false, false, false, false, true]);
    assert_ne!(sm_100[OPTIONS], sm_120[OPTIONS]);
    let fatbin = replaced(&sm_100, 0, &entries(&sm_120)[0].1);
    assert_eq!(fatbin[OPTIONS], sm_120[OPTIONS]);
}

#[test]
fn any_member_of_a_group_is_replaced_and_the_others_stay() {
    let code = Bytes::from("sixteen bytes...");
    for fatbin in [one_group(), lz4_group()] {
        for position in 0..3 {
            let mut expected = entries(&fatbin);
            expected[position].1 = code.clone();
            assert!(entries(&replaced(&fatbin, position, &code)) == expected);
        }
    }
}

//! Works out how long each page of a zstd frame's output is still copied from, without decoding it.
//!
//! A bundle's window is as large as the bundle, but its entries copy mostly from their neighbours.
//! zstd has no call that says so, and so this reads the sequences itself, as RFC 8878 lays them out.
//! Whatever is unusual or damaged gives `None`, and is left to the decoder.

mod bits;
mod fse;

use offloadkit_sys::pages::HUGE_PAGE;

use crate::reader::Reader;
use bits::BackwardBits;
use fse::{LITERAL_LENGTHS, MATCH_LENGTHS, OFFSETS, Table};

const FRAME_MAGIC: u32 = 0xfd2f_b528;
const FIRST_RECENT_OFFSETS: [usize; 3] = [1, 4, 8];
/// A copy from nearer than this is not recorded, since every page is kept that long anyway.
const NEAR: usize = HUGE_PAGE / 2;

/// The kinds of a block, and the first two of a block's literals.
const RAW: u64 = 0;
const REPEATED_BYTE: u64 = 1;
const COMPRESSED: u64 = 2;

/// A pass over one frame.
pub struct Scan<'a> {
    blocks: Reader<'a>,
    is_at_end: bool,
    /// How much output the blocks so far make.
    position: usize,
    recent_offsets: [usize; 3],
    /// For literal lengths, offsets and match lengths. A block may use those of the one before.
    tables: [Table; 3],
    /// For each page, how much output there is once it has been copied from for the last time.
    last_uses: Vec<usize>,
}

impl<'a> Scan<'a> {
    /// Starts on the frame that begins `stream`, and will report on `page_count` pages.
    pub fn new(stream: &'a [u8], page_count: usize) -> Option<Self> {
        let mut blocks = Reader::little_endian(stream, 0);
        skip_frame_header(&mut blocks)?;
        Some(Self {
            blocks,
            is_at_end: false,
            position: 0,
            recent_offsets: FIRST_RECENT_OFFSETS,
            tables: Default::default(),
            last_uses: (1..=page_count)
                .map(|count| count * HUGE_PAGE + NEAR)
                .collect(),
        })
    }

    /// How much output the blocks so far make.
    pub fn position(&self) -> usize {
        self.position
    }

    /// For each page, how much output there is once none of the blocks so far needs it.
    pub fn into_last_uses(self) -> Vec<usize> {
        self.last_uses
    }

    /// Reads one more block. The frame must have one.
    pub fn advance(&mut self) -> Option<()> {
        if self.is_at_end {
            return None;
        }
        let header = number(&mut self.blocks, 3)?;
        self.is_at_end = header & 1 == 1;
        let kind = header >> 1 & 3;
        let size = header >> 3;
        let stored_size = if kind == REPEATED_BYTE { 1 } else { size };
        let content = self.blocks.bytes(stored_size, "a block").ok()?;
        match kind {
            RAW | REPEATED_BYTE => self.position += size as usize,
            COMPRESSED => self.read_compressed_block(content)?,
            _ => return None,
        }
        Some(())
    }

    fn read_compressed_block(&mut self, content: &[u8]) -> Option<()> {
        let mut reader = Reader::little_endian(content, 0);
        let literal_count = skip_literals(&mut reader)?;
        let sequence_count = sequence_count(&mut reader)?;
        let mut literals_used = 0;
        if sequence_count > 0 {
            let modes = number(&mut reader, 1)?;
            let mut rest = &content[reader.position() as usize..];
            let alphabets = [(&LITERAL_LENGTHS, 6), (&OFFSETS, 4), (&MATCH_LENGTHS, 2)];
            for (table, (alphabet, shift)) in self.tables.iter_mut().zip(alphabets) {
                rest = table.update(alphabet, modes >> shift & 3, rest)?;
            }
            literals_used = self.read_sequences(rest, sequence_count)?;
        }
        self.position += literal_count.checked_sub(literals_used)?;
        Some(())
    }

    /// Gives the number of literals that they use.
    fn read_sequences(&mut self, stream: &[u8], count: usize) -> Option<usize> {
        let [literal_lengths, offsets, match_lengths] = &self.tables;
        let mut bits = BackwardBits::new(stream)?;
        let mut literal_state = literal_lengths.first_state(&mut bits)?;
        let mut offset_state = offsets.first_state(&mut bits)?;
        let mut match_state = match_lengths.first_state(&mut bits)?;

        let mut position = self.position;
        let mut recent_offsets = self.recent_offsets;
        let mut literals_used = 0;
        for remaining in (0..count).rev() {
            bits.refill();
            let offset_code = offset_state.value(&mut bits);
            let match_length = match_state.value(&mut bits);
            bits.refill();
            let literal_length = literal_state.value(&mut bits);
            if remaining > 0 {
                literal_state = literal_lengths.after(literal_state, &mut bits)?;
                match_state = match_lengths.after(match_state, &mut bits)?;
                offset_state = offsets.after(offset_state, &mut bits)?;
            }

            let offset = resolve_offset(offset_code, literal_length, &mut recent_offsets);
            literals_used += literal_length;
            position += literal_length + match_length;
            if offset >= NEAR {
                let source_end = position.checked_sub(offset)?;
                let source_start = source_end.checked_sub(match_length)?;
                // A match is shorter than a page, so it touches at most these two.
                for page in [source_start / HUGE_PAGE, source_end / HUGE_PAGE] {
                    if let Some(last_use) = self.last_uses.get_mut(page) {
                        *last_use = position.max(*last_use);
                    }
                }
            }
        }
        self.position = position;
        self.recent_offsets = recent_offsets;
        bits.is_used_up().then_some(literals_used)
    }
}

/// Codes 1 to 3 choose among the recent offsets, and one place further on if there are no literals.
#[inline]
fn resolve_offset(code: usize, literal_length: usize, recent: &mut [usize; 3]) -> usize {
    let [first, second, third] = *recent;
    *recent = if code > recent.len() {
        [code - recent.len(), first, second]
    } else {
        match code + usize::from(literal_length == 0) {
            1 => [first, second, third],
            2 => [second, first, third],
            3 => [third, first, second],
            _ => [first.saturating_sub(1), first, second],
        }
    };
    recent[0]
}

/// A number of so many bytes.
fn number(reader: &mut Reader<'_>, size: u64) -> Option<u64> {
    let bytes = reader.bytes(size, "a number").ok()?;
    Some(
        bytes
            .iter()
            .rfold(0, |sum, &byte| sum << 8 | u64::from(byte)),
    )
}

fn skip_frame_header(reader: &mut Reader<'_>) -> Option<()> {
    let magic = reader.u32("the magic").ok()?;
    let descriptor = number(reader, 1)?;
    let has_dictionary = descriptor & 3 != 0;
    if magic != FRAME_MAGIC || has_dictionary {
        return None;
    }
    let has_window_size = descriptor >> 5 & 1 == 0;
    let content_size_bytes = match descriptor >> 6 {
        0 => u64::from(!has_window_size),
        power => 1 << power,
    };
    let rest = u64::from(has_window_size) + content_size_bytes;
    reader.bytes(rest, "the frame's header").ok().map(drop)
}

/// Gives the number of literals.
fn skip_literals(reader: &mut Reader<'_>) -> Option<usize> {
    let first_byte = number(reader, 1)?;
    let kind = first_byte & 3;
    let size_format = first_byte >> 2 & 3;
    let mut sizes = |more_bytes| Some(number(reader, more_bytes)? << 4 | first_byte >> 4);

    let (count, stored_size) = if kind == RAW || kind == REPEATED_BYTE {
        let count = match size_format {
            1 => sizes(1)?,
            3 => sizes(2)?,
            _ => first_byte >> 3,
        };
        (count, if kind == RAW { count } else { 1 })
    } else {
        let (both, bits_each) = match size_format {
            2 => (sizes(3)?, 14),
            3 => (sizes(4)?, 18),
            _ => (sizes(2)?, 10),
        };
        (both & ((1 << bits_each) - 1), both >> bits_each)
    };
    reader.bytes(stored_size, "the literals").ok()?;
    Some(count as usize)
}

fn sequence_count(reader: &mut Reader<'_>) -> Option<usize> {
    let count = match number(reader, 1)? {
        small @ 0..0x80 => small,
        0xff => number(reader, 2)? + 0x7f00,
        high => (high - 0x80) << 8 | number(reader, 1)?,
    };
    Some(count as usize)
}

#[cfg(test)]
mod tests {
    use super::super::{Settings, encode};
    use super::*;

    const PAGES: usize = 5;

    /// Noise, runs and short copies, which between them give every kind of block and table.
    fn varied_content(random: &mut fastrand::Rng, size: usize) -> Vec<u8> {
        let mut content = vec![0; 1];
        while content.len() < size {
            let length = 1 << random.usize(..12);
            let start = content.len() - random.usize(1..=content.len().min(NEAR / 4));
            match random.u32(..4000) {
                0 => content.extend(vec![random.u8(..); 300_000]),
                1 => content.extend(std::iter::repeat_with(|| random.u8(..)).take(300_000)),
                2..2000 => content.extend_from_within(start..content.len().min(start + length)),
                _ => {
                    content.extend(std::iter::repeat_with(|| random.u8(..40)).take(length / 64 + 1))
                }
            }
        }
        content.truncate(size);
        content
    }

    fn compress(content: &[u8], level: i32) -> Vec<u8> {
        encode(&[], &[content], Settings { level, workers: 0 })
            .unwrap()
            .to_vec()
    }

    fn scan_all(stream: &[u8]) -> Scan<'_> {
        let mut scan = Scan::new(stream, PAGES).unwrap();
        while !scan.is_at_end {
            scan.advance().unwrap();
        }
        scan
    }

    #[test]
    fn the_sequences_add_up_to_the_content_at_every_level() {
        let mut random = fastrand::Rng::with_seed(1);
        for level in [-5, 1, 3, 9, 19] {
            for size in [1, 200, 5000, 70_000, 2_000_000] {
                let stream = compress(&varied_content(&mut random, size), level);
                assert_eq!(scan_all(&stream).position(), size, "level {level}");
            }
        }
    }

    #[test]
    fn a_page_is_needed_until_its_last_copy_and_no_longer() {
        const COPY_SIZE: usize = 50_000;
        let mut content = vec![0; PAGES * HUGE_PAGE];
        fastrand::Rng::with_seed(2).fill(&mut content);
        // The source lies across the first two pages.
        let source = HUGE_PAGE - COPY_SIZE / 2;
        let copy = 4 * HUGE_PAGE + 1000;
        content.copy_within(source..source + COPY_SIZE, copy);

        let last_uses = scan_all(&compress(&content, 3)).into_last_uses();
        assert_eq!(
            last_uses[..3],
            [copy + COPY_SIZE, copy + COPY_SIZE, 3 * HUGE_PAGE + NEAR]
        );
    }

    #[test]
    fn damage_ends_a_scan_without_a_panic() {
        let mut random = fastrand::Rng::with_seed(3);
        let sound = compress(&varied_content(&mut random, 20_000), 3);
        let mut refusals = 0;
        for _ in 0..3000 {
            let mut stream = sound.clone();
            stream[random.usize(..sound.len())] = random.u8(..);
            let scanned = Scan::new(&stream, PAGES).and_then(|mut scan| scan.advance());
            refusals += usize::from(scanned.is_none());
        }
        assert!(refusals > 0);
    }
}

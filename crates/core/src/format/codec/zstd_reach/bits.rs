//! The two kinds of bit stream in a zstd block. Both read as zeros beyond their ends.

/// The 64 bits from byte `start` on.
#[inline]
fn word_at(bytes: &[u8], start: usize) -> u64 {
    let rest = bytes.get(start..).unwrap_or_default();
    match rest.first_chunk() {
        Some(word) => u64::from_le_bytes(*word),
        None => rest
            .iter()
            .rfold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

/// Bits that are read from the first on, as in a table's description.
pub struct ForwardBits<'a> {
    bytes: &'a [u8],
    used: usize,
}

impl<'a> ForwardBits<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, used: 0 }
    }

    pub fn peek(&self, count: u32) -> u32 {
        let word = word_at(self.bytes, self.used / 8) >> (self.used % 8);
        word as u32 & ((1 << count) - 1)
    }

    pub fn take(&mut self, count: u32) -> u32 {
        let value = self.peek(count);
        self.used += count as usize;
        value
    }

    /// The bytes after those that have been touched. `None` if more was taken than there is.
    pub fn rest(&self) -> Option<&'a [u8]> {
        self.bytes.get(self.used.div_ceil(8)..)
    }
}

/// Bits that are read from the last on, as in a block's sequences.
pub struct BackwardBits<'a> {
    bytes: &'a [u8],
    /// Negative once more has been taken than there is.
    unread: isize,
    /// The next bits, from the top down.
    buffer: u64,
}

impl<'a> BackwardBits<'a> {
    /// The last byte's highest set bit marks the end.
    pub fn new(bytes: &'a [u8]) -> Option<Self> {
        let (last, others) = bytes.split_last()?;
        let unread = others.len() * 8 + last.checked_ilog2()? as usize;
        let mut bits = Self {
            bytes,
            unread: unread as isize,
            buffer: 0,
        };
        bits.refill();
        Some(bits)
    }

    /// After this, 56 bits can be taken.
    #[inline]
    pub fn refill(&mut self) {
        let unread = self.unread.max(1) as usize;
        let start = unread.div_ceil(8).saturating_sub(size_of::<u64>());
        let unread_in_word = (unread - start * 8) as u32;
        self.buffer = word_at(self.bytes, start) << (u64::BITS - unread_in_word);
    }

    #[inline]
    pub fn take(&mut self, count: u8) -> usize {
        // In two steps, since a shift by all 64 bits is not defined.
        let value = self.buffer >> 1 >> (63 - count);
        self.buffer <<= count;
        self.unread -= isize::from(count);
        value as usize
    }

    pub fn is_used_up(&self) -> bool {
        self.unread == 0
    }
}

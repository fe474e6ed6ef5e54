//! Deflating on every core, and not at all where that would gain nothing.

use std::io::{self, Write};

use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};
use offloadkit_core::storage::Bytes;
use rayon::prelude::*;

/// Each is deflated by itself. A longer one would gain under 1%.
const CHUNK_SIZE: usize = 512 << 10;
const CHUNKS_FOR_EACH_THREAD: usize = 16;
/// Bytes with this much entropy, in bits, have been compressed already.
const INCOMPRESSIBLE: f64 = 7.95;

/// Writes `pieces` as one raw stream, and gives their checksum.
pub fn write(pieces: &[Bytes], out: &mut dyn Write) -> io::Result<u32> {
    let mut checksum = Crc::new();
    for batch in chunks_of(pieces).chunks(CHUNKS_FOR_EACH_THREAD * rayon::current_num_threads()) {
        let deflated: Vec<(Vec<u8>, Crc)> = batch
            .par_iter()
            .map(|chunk| deflate_chunk(&chunk.concat()))
            .collect::<io::Result<_>>()?;
        for (blocks, own_checksum) in deflated {
            out.write_all(&blocks)?;
            checksum.combine(&own_checksum);
        }
    }
    // An empty stream is just the last block that the others lack.
    DeflateEncoder::new(out, Compression::none()).finish()?;
    Ok(checksum.sum())
}

/// How many bytes `content` would take in a zip file.
pub fn size_of(content: &[u8]) -> u64 {
    deflate_chunk(content).map_or(content.len(), |(blocks, _)| blocks.len()) as u64
}

fn chunks_of(pieces: &[Bytes]) -> Vec<Vec<&[u8]>> {
    let mut chunks = Vec::<Vec<&[u8]>>::new();
    let mut room = 0;
    for mut rest in pieces.iter().map(|piece| &piece[..]) {
        while !rest.is_empty() {
            if room == 0 {
                chunks.push(Vec::new());
                room = CHUNK_SIZE;
            }
            let part;
            (part, rest) = rest.split_at(room.min(rest.len()));
            room -= part.len();
            chunks.last_mut().expect("a chunk was begun").push(part);
        }
    }
    chunks
}

/// Blocks that end on a whole byte, and that others may follow.
fn deflate_chunk(content: &[u8]) -> io::Result<(Vec<u8>, Crc)> {
    let level = if entropy(content) < INCOMPRESSIBLE {
        Compression::default()
    } else {
        Compression::none()
    };
    let mut encoder = DeflateEncoder::new(Vec::new(), level);
    encoder.write_all(content)?;
    encoder.flush()?;
    let mut checksum = Crc::new();
    checksum.update(content);
    Ok((std::mem::take(encoder.get_mut()), checksum))
}

fn entropy(content: &[u8]) -> f64 {
    let mut counts = [0_u32; 256];
    for &byte in content {
        counts[usize::from(byte)] += 1;
    }
    let shares = counts
        .iter()
        .filter(|&&count| count > 0)
        .map(|&count| f64::from(count) / content.len() as f64);
    shares.map(|share| -share * share.log2()).sum()
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn pieces_of_any_size_and_kind_inflate_to_themselves() {
        let text = b"a kernel ".repeat(CHUNK_SIZE / 4);
        let even: Vec<u8> = (0..CHUNK_SIZE * 2).map(|index| index as u8).collect();
        let pieces = [
            text.into(),
            Bytes::new(),
            even.into(),
            Bytes::from_static(b"end"),
        ];
        let mut stream = Vec::new();
        let checksum = write(&pieces, &mut stream).unwrap();

        let mut inflated = flate2::CrcReader::new(flate2::read::DeflateDecoder::new(&stream[..]));
        let mut content = Vec::new();
        inflated.read_to_end(&mut content).unwrap();
        assert_eq!(content, pieces.concat());
        assert_eq!(checksum, inflated.crc().sum());
    }
}

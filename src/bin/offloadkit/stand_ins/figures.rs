//! What the bundler's `-verbose` says of a compressed bundle, line for line as LLVM's does.

use std::time::{Duration, Instant};

use indicatif::HumanCount;
use offloadkit_core::format::ccob;
use offloadkit_tools::bundler::CompressedBundle;

use crate::terminal::remark;

const BYTES_PER_MB: f64 = (1 << 20) as f64;

/// Prints the figures of a bundle that took `time` to compress.
pub fn print_compression(bundle: &CompressedBundle, level: i32, time: Duration) {
    let header = &bundle.header;
    let version = header.version;
    let total_size = HumanCount(bundle.stored.len() as u64);
    let method = header.method.name();
    let content_size = HumanCount(header.content_size);
    let stream_size = HumanCount(stream_size(bundle));
    let rates = rates(bundle);
    let speed = speed(bundle, time);
    let hash = u64::from_le_bytes(header.hash);
    remark(format_args!(
        "Compressed bundle format version: {version}\n\
         Total file size (including headers): {total_size} bytes\n\
         Compression method used: {method}\n\
         Compression level: {level}\n\
         Binary size before compression: {content_size} bytes\n\
         Binary size after compression: {stream_size} bytes\n\
         {rates}\n\
         Compression speed: {speed:.2} MB/s\n\
         Truncated MD5 hash: {hash:#018x}"
    ));
}

/// Decompresses all of a bundle, which the job itself may not have needed, and prints its figures.
pub fn print_decompression(bundle: &CompressedBundle) {
    let header = &bundle.header;
    let start = Instant::now();
    let content = match header.decode_part(&bundle.stored, 0..usize::MAX) {
        Ok(content) => content,
        Err(error) => return remark(format_args!("Failed to decompress input: {error}")),
    };
    let speed = speed(bundle, start.elapsed());

    let version = header.version;
    remark(format_args!("Compressed bundle format version: {version}"));
    if let Some(length) = header.stated_length.map(HumanCount) {
        remark(format_args!(
            "Total file size (from header): {length} bytes"
        ));
    }
    let method = header.method.name();
    let stream_size = HumanCount(stream_size(bundle));
    let content_size = HumanCount(header.content_size);
    let rates = rates(bundle);
    let stored = u64::from_le_bytes(header.hash);
    let actual = u64::from_le_bytes(ccob::hash(&[&content]));
    let verdict = if stored == actual { "Yes" } else { "No" };
    remark(format_args!(
        "Decompression method: {method}\n\
         Size before decompression: {stream_size} bytes\n\
         Size after decompression: {content_size} bytes\n\
         {rates}\n\
         Decompression speed: {speed:.2} MB/s\n\
         Stored hash: {stored:#018x}\n\
         Recalculated hash: {actual:#018x}\n\
         Hashes match: {verdict}"
    ));
}

fn stream_size(bundle: &CompressedBundle) -> u64 {
    bundle.header.stream(&bundle.stored).len() as u64
}

fn rates(bundle: &CompressedBundle) -> String {
    let rate = bundle.header.content_size as f64 / stream_size(bundle) as f64;
    let percent = 100.0 / rate;
    format!("Compression rate: {rate:.2}\nCompression ratio: {percent:.2}%")
}

fn speed(bundle: &CompressedBundle, time: Duration) -> f64 {
    bundle.header.content_size as f64 / BYTES_PER_MB / time.as_secs_f64()
}

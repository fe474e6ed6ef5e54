//! AOTriton's AKS2 files, which hold the tunings of one of PyTorch's attention kernels for ROCm.
//!
//! A short header leads to an xz stream of a directory, and then the code objects. The directory
//! names no targets, so each comes from its code object's own header.

use std::ops::Range;
use std::sync::Arc;

use super::codec::Method;
use super::container::{self, Container, Final, Table, Writer};
use super::{Budget, Entry, Packing, Stream};
use crate::code_object::Elf;
use crate::reader::{Reader, slice};
use crate::storage::{self, Bytes};
use crate::target::{Form, Vendor};
use crate::{Error, Result, limits};

const MAGIC: &[u8] = b"AKS2";

pub static CONTAINER: Container = Container {
    name: "aks2",
    title: "an AKS2 file",
    reader: container::Reader::File {
        magic: MAGIC,
        confirms: |_| true,
        read,
    },
    writer: Writer::None {
        advice: "prune the whole folder or wheel, which removes other GPUs' files",
    },
    extensions: &["aks2"],
    vendor: Some(Vendor::Amd),
    repeats_targets: true,
    is_final: Final::Always,
    ..Container::DEFAULTS
};

fn read(file: &Bytes, budget: &Budget) -> Result<Vec<Table>> {
    let mut header = Reader::little_endian(&file[..], MAGIC.len() as u64);
    let expanded_size = header.u32("the AKS2 file's expanded size")?.into();
    let kernel_count = header.u32("the AKS2 file's kernel count")?.into();
    let directory_size = header.u32("the size of the AKS2 directory")?.into();
    limits::ENTRIES.check(kernel_count)?;
    limits::TABLE_SIZE.check(directory_size)?;

    let stream_offset = header.position();
    let stored = file.slice(stream_offset as usize..);
    let stream = Stream::packed(Packing::Compressed(Method::Xz), stored, expanded_size)?;
    budget.charge(expanded_size)?;
    let stream = stream.kept_expanded();
    let stream = Arc::new(stream.map_err(|error| error.shifted(stream_offset))?);

    let content = stream.expand()?;
    let images = read_directory(&content, directory_size, kernel_count);
    let entries = images.and_then(|images| {
        let entries = images.into_iter().map(|image| entry_for(&content, image));
        storage::collect(entries.map(|entry| Ok(entry?.in_stream(Arc::clone(&stream)))))
    });
    let entries = entries.map_err(Error::after_decompression)?;
    Ok(vec![Table::new(&CONTAINER, file.len(), entries)])
}

/// Where each code object lies in `content`.
fn read_directory(content: &[u8], directory_size: u64, count: u64) -> Result<Vec<Range<usize>>> {
    const ROW: &str = "a row of the AKS2 directory";
    let directory = slice(content, 0, directory_size, "the AKS2 directory")?;
    let mut rows = Reader::little_endian(directory, 0);
    let mut images = Vec::new();
    for _ in 0..count {
        let _shared_bytes = rows.u32(ROW)?;
        let _threads = rows.u32(ROW)?;
        let start = directory_size + u64::from(rows.u32(ROW)?);
        let size = rows.u32(ROW)?.into();
        let name_length = rows.u32(ROW)?.into();
        rows.bytes(name_length, ROW)?;
        slice(content, start, size, "a code object")?;
        // A tuning that did not compile keeps its row, and AOTriton passes over it.
        if size > 0 {
            storage::push(&mut images, start as usize..(start + size) as usize)?;
        }
    }
    Ok(images)
}

fn entry_for(content: &[u8], image: Range<usize>) -> Result<Entry> {
    let locate = |error: Error| error.shifted(image.start as u64);
    let target = Elf::parse(&content[image.clone()]).and_then(|elf| elf.target());
    let target = target.map_err(locate)?;
    Ok(Entry::of_gpu(
        Vendor::Amd,
        target.as_str(),
        Form::MachineCode,
        image,
    ))
}

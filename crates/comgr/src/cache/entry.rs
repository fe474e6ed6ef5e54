//! The bytes of one entry.
//!
//! An entry is [`FORMAT`], the length of its table, the table, a digest of all that, and then the
//! content of each new output. The table has the digest of each content, so every byte is checked.
//! A large output is hashed only once: the digest that checked it also goes into the next step's
//! key. The table may end before its [`Lineage`].
//!
//! Numbers are 64 bits, little-endian. A text is its length and then its bytes.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use offloadkit_core::reader::Reader;
use offloadkit_core::storage::Bytes;
use offloadkit_core::{Error, ErrorKind, Result};

use super::compiler::{Library, LoadedCompiler};
use super::key::{Digest, FORMAT, Fields};
use crate::{Data, DataKind, Output};

/// In place of the name of an output's kind: it is an input, passed on, and its index follows.
const PASSED_ON: &[u8] = b"";

/// The outputs of one action, with the request and the compiler that they came from.
pub struct Entry {
    pub(super) request: Digest,
    pub(super) compiler: Digest,
    pub(super) libraries: Vec<Library>,
    /// The action's result.
    pub outputs: Vec<Output>,
    /// `None` in an entry of release 0.2.
    pub(super) lineage: Option<Lineage>,
}

/// Where a step stands among the steps of one compile.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Lineage {
    /// The [results](Entry::result) that its inputs came from.
    pub earlier_steps: Vec<Digest>,
    /// The name of HIP's file in the process that stored it, or nothing.
    pub hip: String,
}

/// Names what a request gave, whichever compiler answered it. Logs do not count.
pub(super) fn result_of(request: &Digest, outputs: &[Output]) -> Digest {
    let mut fields = Fields::new();
    fields.bytes(request);
    for output in outputs {
        if let Output::New(data) = output
            && data.kind != DataKind::Log
        {
            fields.bytes(data.digest());
        }
    }
    fields.finish()
}

impl Entry {
    /// As [`result_of`].
    pub(super) fn result(&self) -> Digest {
        result_of(&self.request, &self.outputs)
    }

    /// Its first new output of this kind.
    pub(super) fn output(&self, kind: DataKind) -> Option<&Data> {
        self.outputs.iter().find_map(|output| match output {
            Output::New(data) if data.kind == kind => Some(data),
            _ => None,
        })
    }

    /// The pieces of the file, in order. The first has a digest of all the others.
    pub(super) fn encode(
        request: &Digest,
        compiler: &LoadedCompiler,
        outputs: &[Output],
        lineage: &Lineage,
    ) -> Vec<Bytes> {
        let mut table = [*request, compiler.digest].concat();
        put_number(&mut table, compiler.libraries.len() as u64);
        for library in &compiler.libraries {
            put_text(&mut table, library.path.as_os_str().as_bytes());
            table.extend(library.stamp);
        }

        let mut contents = Vec::new();
        put_number(&mut table, outputs.len() as u64);
        for output in outputs {
            match output {
                Output::Input(index) => {
                    put_text(&mut table, PASSED_ON);
                    put_number(&mut table, *index as u64);
                }
                Output::New(data) => {
                    let content = data.content().unwrap_or_default();
                    put_text(&mut table, data.kind.name().as_bytes());
                    put_text(&mut table, &data.name().unwrap_or_default());
                    put_number(&mut table, content.len() as u64);
                    table.extend(data.digest());
                    contents.push(content);
                }
            }
        }

        put_number(&mut table, lineage.earlier_steps.len() as u64);
        table.extend(lineage.earlier_steps.as_flattened());
        put_text(&mut table, lineage.hip.as_bytes());

        let mut head = Vec::from(FORMAT);
        put_text(&mut head, &table);
        head.extend(*blake3::hash(&head).as_bytes());
        contents.insert(0, head.into());
        contents
    }

    /// Gives `None` for a file that is damaged, or of another format.
    pub fn decode(file: &Bytes) -> Option<Self> {
        Self::read(file).ok()
    }

    /// Whether an action with `input_count` inputs has every one that this entry passes on.
    pub fn fits(&self, input_count: usize) -> bool {
        self.outputs.iter().all(|output| match output {
            Output::Input(index) => *index < input_count,
            Output::New(_) => true,
        })
    }

    fn read(file: &Bytes) -> Result<Self> {
        let mut rest = Reader::little_endian(&file[..], 0);
        let format = rest.bytes(FORMAT.len() as u64, "the format")?;
        if format != FORMAT.as_bytes() {
            return Err(Error::unsupported("the cache entry has another format"));
        }

        let table_bytes = take_text(&mut rest)?;
        let mut table = Reader::little_endian(table_bytes, 0);
        let head = &file[..rest.position() as usize];
        let head_digest: Digest = rest.array("the table's digest")?;
        if blake3::hash(head) != head_digest {
            return Err(damaged());
        }

        let request = table.array("the request's digest")?;
        let compiler = table.array("the compiler's digest")?;
        let mut libraries = Vec::new();
        for _ in 0..table.u64("the number of libraries")? {
            let path = OsStr::from_bytes(take_text(&mut table)?).into();
            let stamp = table.array("a library's stamp")?;
            libraries.push(Library { path, stamp });
        }

        let mut outputs = Vec::new();
        for _ in 0..table.u64("the number of outputs")? {
            outputs.push(take_output(file, &mut table, &mut rest)?);
        }
        if rest.position() != file.len() as u64 {
            return Err(damaged());
        }
        let has_lineage = table.position() < table_bytes.len() as u64;
        let lineage = has_lineage.then(|| take_lineage(&mut table)).transpose()?;
        Ok(Self {
            request,
            compiler,
            libraries,
            outputs,
            lineage,
        })
    }
}

fn take_lineage(table: &mut Reader<'_>) -> Result<Lineage> {
    let mut earlier_steps = Vec::new();
    for _ in 0..table.u64("the number of earlier steps")? {
        earlier_steps.push(table.array("an earlier step")?);
    }
    let hip = String::from_utf8_lossy(take_text(table)?).into_owned();
    Ok(Lineage { earlier_steps, hip })
}

fn take_output(file: &Bytes, table: &mut Reader<'_>, contents: &mut Reader<'_>) -> Result<Output> {
    let kind_name = take_text(table)?;
    if kind_name == PASSED_ON {
        let index = table.u64("an input's index")?;
        return Ok(Output::Input(index as usize));
    }
    let kind = DataKind::ALL
        .into_iter()
        .find(|kind| kind.name().as_bytes() == kind_name)
        .ok_or_else(damaged)?;
    let name = file.slice_ref(take_text(table)?);
    let size = table.u64("an output's size")?;
    let content = file.slice_ref(contents.bytes(size, "an output")?);
    let data = Data::named(kind, name, content);
    let digest: Digest = table.array("an output's digest")?;
    if data.digest() != digest {
        return Err(damaged());
    }
    Ok(Output::New(data))
}

fn put_number(bytes: &mut Vec<u8>, number: u64) {
    bytes.extend(number.to_le_bytes());
}

fn put_text(bytes: &mut Vec<u8>, text: &[u8]) {
    put_number(bytes, text.len() as u64);
    bytes.extend(text);
}

fn take_text<'a>(reader: &mut Reader<'a>) -> Result<&'a [u8]> {
    let length = reader.u64("a length")?;
    reader.bytes(length, "a text")
}

fn damaged() -> Error {
    Error::new(ErrorKind::Malformed, "the cache entry is damaged")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Vec<u8> {
        let libraries = vec![Library {
            path: "/lib/libLLVM.so".into(),
            stamp: [3; 32],
        }];
        let outputs = [
            Output::Input(1),
            Output::New(Data::named(DataKind::Bitcode, "k.bc", "bitcode")),
            Output::New(Data::named(DataKind::Log, "comgr.log", "")),
        ];
        let compiler = LoadedCompiler {
            path: "/lib/libamd_comgr.so.3".into(),
            digest: [2; 32],
            libraries,
        };
        Entry::encode(&[1; 32], &compiler, &outputs, &lineage()).concat()
    }

    fn lineage() -> Lineage {
        Lineage {
            earlier_steps: vec![[4; 32]],
            hip: "libamdhip64.so.7".into(),
        }
    }

    #[test]
    fn an_entry_reads_back() {
        let entry = Entry::decode(&sample().into()).unwrap();
        assert_eq!((entry.request, entry.compiler), ([1; 32], [2; 32]));
        assert_eq!(entry.libraries[0].path.to_str(), Some("/lib/libLLVM.so"));
        let [Output::Input(1), Output::New(bitcode), Output::New(log)] = &entry.outputs[..] else {
            panic!("the outputs changed shape");
        };
        assert_eq!(bitcode.name().unwrap(), "k.bc");
        assert_eq!(bitcode.content().unwrap(), "bitcode");
        assert_eq!(log.content().unwrap(), "");
        assert_eq!(entry.lineage, Some(lineage()));
        assert!(entry.fits(2) && !entry.fits(1));
    }

    #[test]
    fn any_changed_byte_is_noticed() {
        for position in 0..sample().len() {
            let mut file = sample();
            file[position] ^= 1;
            assert!(Entry::decode(&file.into()).is_none(), "byte {position}");
        }
    }

    #[test]
    fn any_other_length_is_noticed() {
        for length in (0..sample().len() + 8).filter(|length| *length != sample().len()) {
            let mut file = sample();
            file.resize(length, 0);
            assert!(Entry::decode(&file.into()).is_none(), "{length} bytes");
        }
    }
}

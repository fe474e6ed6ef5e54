//! Data objects: a kind, a name and some bytes, which many threads may share.

use std::fs::File;
use std::mem;
use std::os::fd::BorrowedFd;
use std::sync::{Arc, OnceLock};

use offloadkit_core::Error as CoreError;
use offloadkit_core::storage::{Bytes, FileReader};
use parking_lot::Mutex;

use crate::names::Names;
use crate::{DataKind, Error, Result};

/// Smaller slices of a file are read, since a mapping costs more than copying them.
const SMALLEST_MAPPED_SLICE: u64 = 64 << 10;

/// A cryptographic hash.
pub(crate) type Digest = [u8; blake3::OUT_LEN];

/// An input or an output of an action. Its name and content may be replaced at any time.
pub struct Data {
    /// What the content is said to be. Nothing has checked that.
    pub kind: DataKind,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    name: Option<Bytes>,
    content: Content,
}

/// The bytes, and what has been worked out from them. They are replaced together.
#[derive(Clone, Default)]
struct Content {
    bytes: Option<Bytes>,
    is_file_slice: bool,
    names: Option<Arc<Names>>,
    digest: Option<Arc<OnceLock<Digest>>>,
}

impl Content {
    fn new(bytes: Bytes) -> Self {
        Self {
            bytes: Some(bytes),
            ..Self::default()
        }
    }

    /// A copy that shares its digest with this, whichever of the two works that out.
    fn share(&mut self) -> Self {
        self.digest.get_or_insert_default();
        self.clone()
    }
}

impl Data {
    /// Data with no name and no content.
    pub fn new(kind: DataKind) -> Self {
        Self::from_state(kind, State::default())
    }

    /// Data with a name and content.
    pub fn named(kind: DataKind, name: impl Into<Bytes>, content: impl Into<Bytes>) -> Self {
        let state = State {
            name: Some(name.into()),
            content: Content::new(content.into()),
        };
        Self::from_state(kind, state)
    }

    fn from_state(kind: DataKind, state: State) -> Self {
        let state = Mutex::new(state);
        Self { kind, state }
    }

    /// The data as it is now, which later changes do not reach. The bytes are shared, not copied.
    pub(crate) fn snapshot(&self) -> Self {
        let mut state = self.state.lock();
        let name = state.name.clone();
        let content = state.content.share();
        Self::from_state(self.kind, State { name, content })
    }

    /// The name, or `None` until it is set.
    pub fn name(&self) -> Option<Bytes> {
        self.state.lock().name.clone()
    }

    /// Replaces the name.
    pub fn set_name(&self, name: Bytes) {
        self.state.lock().name = Some(name);
    }

    /// The content, or `None` until it is set.
    pub fn content(&self) -> Option<Bytes> {
        self.state.lock().content.bytes.clone()
    }

    /// The content, for a call that is invalid without any.
    pub fn required_content(&self) -> Result<Bytes> {
        self.content()
            .ok_or(Error::invalid_argument(c"the data has no content"))
    }

    /// Replaces the content.
    pub fn set_content(&self, bytes: Bytes) {
        self.replace_content(Content::new(bytes));
    }

    /// The content, if it was set from a file.
    pub(crate) fn file_slice(&self) -> Option<Bytes> {
        let content = &self.state.lock().content;
        content.bytes.clone().filter(|_| content.is_file_slice)
    }

    fn replace_content(&self, content: Content) {
        let old = mem::replace(&mut self.state.lock().content, content);
        // Freeing may unmap a file or call the vendor's library, so the lock is released first.
        drop(old);
    }

    /// Replaces the content with a part of a file, which stops at the file's end. A large part is
    /// read by `files`, which may map it.
    pub fn set_file_slice(
        &self,
        descriptor: BorrowedFd<'_>,
        offset: u64,
        size: u64,
        files: FileReader,
    ) -> Result<()> {
        let file = descriptor.try_clone_to_owned().map_err(CoreError::from)?;
        let file = File::from(file);
        // Clients pass a bundle's offset with the size of the whole file. Touching a mapping past
        // the file's end would raise SIGBUS.
        let size = size.min(length_of(&file)?.saturating_sub(offset));

        // A mapping shows later writes to its file, but the cache knows a compiler's input by its
        // digest. Such an input must therefore be a copy.
        let must_copy = size < SMALLEST_MAPPED_SLICE || may_be_compiled(self.kind);
        let files = if must_copy {
            FileReader::COPYING
        } else {
            files
        };
        let bytes = files.read_range(&file, offset, size as usize)?;
        self.replace_content(Content {
            is_file_slice: true,
            ..Content::new(bytes)
        });
        Ok(())
    }

    /// The hash of the content. It is worked out only once, and with the lock released.
    pub(crate) fn digest(&self) -> Digest {
        let content = self.state.lock().content.share();
        let bytes = content.bytes.unwrap_or_default();
        let digest = content.digest.unwrap_or_default();
        *digest.get_or_init(|| blake3::hash(&bytes).into())
    }

    /// Where the names that are found in the present content are kept.
    pub(crate) fn names(&self) -> Arc<Names> {
        let mut state = self.state.lock();
        Arc::clone(state.content.names.get_or_insert_default())
    }
}

fn may_be_compiled(kind: DataKind) -> bool {
    use DataKind::*;
    matches!(
        kind,
        Source | Include | PrecompiledHeader | Bitcode | Relocatable
    )
}

fn length_of(file: &File) -> Result<u64> {
    let status = file.metadata().map_err(CoreError::from)?;
    if !status.is_file() {
        return Err(Error::failed(
            c"the descriptor is not that of a regular file",
        ));
    }
    Ok(status.len())
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsFd;
    use std::os::unix::fs::FileExt;

    use super::*;

    #[test]
    fn source_from_a_file_slice_does_not_change_with_the_file() {
        let original = vec![b'a'; SMALLEST_MAPPED_SLICE as usize];
        let file = tempfile::tempfile().unwrap();
        file.write_all_at(&original, 0).unwrap();
        // SAFETY: source is copied, whatever the reader.
        let files = unsafe { FileReader::mapping() };
        let source = Data::new(DataKind::Source);
        source
            .set_file_slice(file.as_fd(), 0, SMALLEST_MAPPED_SLICE, files)
            .unwrap();

        file.write_all_at(b"b", 0).unwrap();
        assert!(source.content().unwrap() == original);
    }

    #[test]
    fn a_slice_stops_at_the_end_of_its_file() {
        const LENGTH: u64 = 3 * SMALLEST_MAPPED_SLICE;
        let file = tempfile::tempfile().unwrap();
        file.set_len(LENGTH).unwrap();
        // SAFETY: the file has no name, and is not written to again.
        let files = unsafe { FileReader::mapping() };
        let data = Data::new(DataKind::Fatbin);
        for offset in [1, LENGTH - 1, LENGTH, u64::MAX] {
            data.set_file_slice(file.as_fd(), offset, u64::MAX, files)
                .unwrap();
            let expected = vec![0; LENGTH.saturating_sub(offset) as usize];
            assert!(data.content().unwrap() == expected);
        }
    }

    #[test]
    fn a_snapshot_keeps_the_old_content() {
        let data = Data::named(DataKind::Source, "a", "old");
        let snapshot = data.snapshot();
        data.set_content("new".into());
        assert_eq!(snapshot.content().unwrap(), "old");
        assert_ne!(snapshot.digest(), data.digest());
    }
}

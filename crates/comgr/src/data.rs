//! Data objects, and sets of them.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::os::fd::BorrowedFd;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::abi::amd_comgr_data_kind_t as Kind;
use super::names::Names;
use super::{Failure, Result, require};
use offloadkit_core::storage::{Bytes, FileReader};

/// Smaller slices are read, since a mapping costs more than copying them.
const LEAST_MAPPED: u64 = 64 << 10;

pub struct Data {
    pub kind: Kind,
    state: Mutex<State>,
}

#[derive(Clone, Default)]
struct State {
    content: Option<Bytes>,
    name: Option<Bytes>,
    /// This and the digest are replaced along with the content that they describe.
    names: Option<Arc<Names>>,
    digest: Arc<OnceLock<[u8; blake3::OUT_LEN]>>,
}

impl Data {
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            state: Mutex::default(),
        }
    }

    pub fn with(kind: Kind, name: impl Into<Bytes>, content: impl Into<Bytes>) -> Self {
        let state = State {
            content: Some(content.into()),
            name: Some(name.into()),
            ..State::default()
        };
        Self {
            kind,
            state: Mutex::new(state),
        }
    }

    /// The data as it is now, sharing its bytes.
    pub(crate) fn snapshot(&self) -> Self {
        Self {
            kind: self.kind,
            state: Mutex::new(self.state.lock().clone()),
        }
    }

    /// A cryptographic hash of the content, which is worked out only once.
    pub(crate) fn digest(&self) -> [u8; blake3::OUT_LEN] {
        let State {
            content, digest, ..
        } = self.state.lock().clone();
        *digest.get_or_init(|| blake3::hash(&content.unwrap_or_default()).into())
    }

    /// `None` until it is set.
    pub fn content(&self) -> Option<Bytes> {
        self.state.lock().content.clone()
    }

    pub fn set_content(&self, content: Bytes) {
        let mut state = self.state.lock();
        let old = (
            state.content.replace(content),
            state.names.take(),
            std::mem::take(&mut state.digest),
        );
        drop(state);
        drop(old);
    }

    pub fn set_file_slice(
        &self,
        descriptor: BorrowedFd<'_>,
        offset: u64,
        size: u64,
        files: FileReader,
    ) -> Result<()> {
        let read = || -> offloadkit_core::Result<Bytes> {
            let file = File::from(descriptor.try_clone_to_owned()?);
            let length = file.metadata()?.len();
            if offset.checked_add(size).is_none_or(|end| end > length) {
                return Err(offloadkit_core::reader::cut(
                    offset,
                    size,
                    length,
                    "the file slice",
                ));
            }
            let is_worth_mapping = size >= LEAST_MAPPED && !self.may_be_compiled();
            let files = if is_worth_mapping {
                files
            } else {
                FileReader::COPYING
            };
            files.read_range(&file, offset, size as usize)
        };
        self.set_content(read()?);
        Ok(())
    }

    /// A mapping shows later writes to its file, so what the cache knows by its digest must be a copy.
    fn may_be_compiled(&self) -> bool {
        matches!(
            self.kind,
            Kind::AMD_COMGR_DATA_KIND_SOURCE
                | Kind::AMD_COMGR_DATA_KIND_INCLUDE
                | Kind::AMD_COMGR_DATA_KIND_PRECOMPILED_HEADER
                | Kind::AMD_COMGR_DATA_KIND_BC
                | Kind::AMD_COMGR_DATA_KIND_RELOCATABLE
        )
    }

    /// `None` until it is set.
    pub fn name(&self) -> Option<Bytes> {
        self.state.lock().name.clone()
    }

    pub fn set_name(&self, name: Bytes) {
        self.state.lock().name = Some(name);
    }

    pub(crate) fn names(&self) -> Arc<Names> {
        Arc::clone(self.state.lock().names.get_or_insert_default())
    }
}

/// Members in the order of their addition. `M` is however the caller holds a [`Data`].
pub struct DataSet<M> {
    by_kind: BTreeMap<Kind, Vec<(u64, M)>>,
    /// The members' addresses, so that a repeated addition is noticed at once.
    present: HashSet<usize>,
    additions: u64,
}

impl<M> Default for DataSet<M> {
    fn default() -> Self {
        Self {
            by_kind: BTreeMap::new(),
            present: HashSet::new(),
            additions: 0,
        }
    }
}

fn address(member: &impl AsRef<Data>) -> usize {
    std::ptr::from_ref(member.as_ref()).addr()
}

impl<M: AsRef<Data>> DataSet<M> {
    pub fn add(&mut self, member: M) -> Result<()> {
        let data = member.as_ref();
        // Sources find an include by its name.
        require(data.kind != Kind::AMD_COMGR_DATA_KIND_INCLUDE || data.name().is_some())?;
        if self.present.insert(address(&member)) {
            self.additions += 1;
            self.by_kind
                .entry(data.kind)
                .or_default()
                .push((self.additions, member));
        }
        Ok(())
    }

    /// `UNDEF` stands for every kind.
    pub fn remove(&mut self, kind: Kind) {
        if kind == Kind::AMD_COMGR_DATA_KIND_UNDEF {
            *self = Self::default();
        }
        for (_, member) in self.by_kind.remove(&kind).into_iter().flatten() {
            self.present.remove(&address(&member));
        }
    }

    pub fn count(&self, kind: Kind) -> usize {
        self.by_kind.get(&kind).map_or(0, Vec::len)
    }

    pub fn get(&self, kind: Kind, index: usize) -> Result<&M> {
        self.by_kind
            .get(&kind)
            .and_then(|members| members.get(index))
            .map(|(_, member)| member)
            .ok_or(Failure::InvalidArgument)
    }

    pub fn members(&self) -> impl Iterator<Item = &M> {
        let mut members: Vec<_> = self.by_kind.values().flatten().collect();
        members.sort_unstable_by_key(|(order, _)| *order);
        members.into_iter().map(|(_, member)| member)
    }
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsFd;
    use std::os::unix::fs::FileExt;

    use super::*;

    #[test]
    fn source_from_a_file_slice_does_not_change_with_the_file() {
        let original = vec![b'a'; LEAST_MAPPED as usize];
        let file = tempfile::tempfile().unwrap();
        file.write_all_at(&original, 0).unwrap();
        // SAFETY: source is copied, whatever the reader.
        let files = unsafe { FileReader::mapping() };
        let source = Data::new(Kind::AMD_COMGR_DATA_KIND_SOURCE);
        source
            .set_file_slice(file.as_fd(), 0, LEAST_MAPPED, files)
            .unwrap();

        file.write_all_at(b"b", 0).unwrap();
        assert!(source.content().unwrap() == original);
    }
}

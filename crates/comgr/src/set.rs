//! Sets of data objects, which are what an action takes and gives.

use std::collections::{BTreeMap, HashSet};
use std::ptr;

use crate::{Data, DataKind, Error, Result};

/// Data objects in the order of their addition, each at most once.
///
/// `M` is however the caller holds a [`Data`], such as a counted reference.
pub struct DataSet<M> {
    by_kind: BTreeMap<DataKind, Vec<Addition<M>>>,
    /// Where each member's data lies in memory, so that a repeated addition is noticed at once.
    addresses: HashSet<usize>,
    addition_count: u64,
}

struct Addition<M> {
    /// Puts members of different kinds in order.
    number: u64,
    member: M,
}

impl<M> Default for DataSet<M> {
    fn default() -> Self {
        Self {
            by_kind: BTreeMap::new(),
            addresses: HashSet::new(),
            addition_count: 0,
        }
    }
}

impl<M: AsRef<Data>> DataSet<M> {
    /// Adds the data, unless it is a member already.
    pub fn add(&mut self, member: M) -> Result<()> {
        let data = member.as_ref();
        let kind = data.kind;
        // Sources find an include by its name.
        if kind == DataKind::Include && data.name().is_none() {
            return Err(Error::invalid_argument(c"an INCLUDE needs a name"));
        }

        let is_new = self.addresses.insert(address_of(data));
        if is_new {
            self.addition_count += 1;
            let number = self.addition_count;
            let additions = self.by_kind.entry(kind).or_default();
            additions.push(Addition { number, member });
        }
        Ok(())
    }

    /// Removes the members of one kind.
    pub fn remove(&mut self, kind: DataKind) {
        for addition in self.by_kind.remove(&kind).unwrap_or_default() {
            self.addresses.remove(&address_of(addition.member.as_ref()));
        }
    }

    /// Removes every member.
    pub fn clear(&mut self) {
        *self = Self::default();
    }

    /// How many members are of this kind.
    pub fn count(&self, kind: DataKind) -> usize {
        self.of_kind(kind).len()
    }

    /// The member at `index` among those of this kind.
    pub fn get(&self, kind: DataKind, index: usize) -> Result<&M> {
        match self.of_kind(kind).get(index) {
            Some(addition) => Ok(&addition.member),
            None => Err(Error::invalid_argument(
                c"the set has no member of that kind at that index",
            )),
        }
    }

    /// The members of every kind, in the order of their addition.
    pub fn members(&self) -> impl Iterator<Item = &M> {
        let mut additions: Vec<_> = self.by_kind.values().flatten().collect();
        additions.sort_unstable_by_key(|addition| addition.number);
        additions.into_iter().map(|addition| &addition.member)
    }

    fn of_kind(&self, kind: DataKind) -> &[Addition<M>] {
        self.by_kind.get(&kind).map_or(&[], Vec::as_slice)
    }
}

fn address_of(data: &Data) -> usize {
    ptr::from_ref(data).addr()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    fn data(kind: DataKind, name: &'static str) -> Arc<Data> {
        Arc::new(Data::named(kind, name, ""))
    }

    #[test]
    fn members_of_different_kinds_keep_their_order() {
        let mut set = DataSet::default();
        set.add(data(DataKind::Bitcode, "a")).unwrap();
        set.add(data(DataKind::Source, "b")).unwrap();
        set.add(data(DataKind::Bitcode, "c")).unwrap();
        let names: Vec<_> = set.members().filter_map(|data| data.name()).collect();
        assert_eq!(names, ["a", "b", "c"]);
    }

    #[test]
    fn data_joins_once_until_it_is_removed() {
        let source = data(DataKind::Source, "a");
        let mut set = DataSet::default();
        set.add(Arc::clone(&source)).unwrap();
        set.add(Arc::clone(&source)).unwrap();
        assert_eq!(set.count(DataKind::Source), 1);

        set.remove(DataKind::Source);
        assert_eq!(set.count(DataKind::Source), 0);
        set.add(source).unwrap();
        assert_eq!(set.count(DataKind::Source), 1);
    }

    #[test]
    fn only_an_include_needs_a_name() {
        let mut set = DataSet::default();
        assert!(set.add(Arc::new(Data::new(DataKind::Source))).is_ok());
        assert!(set.add(Arc::new(Data::new(DataKind::Include))).is_err());
    }
}

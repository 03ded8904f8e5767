//! Indices that say what they count, and the containers that take them.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Index, IndexMut};

use fixedbitset::FixedBitSet;

pub trait Id: Copy {
    fn from_index(index: usize) -> Self;
    fn index(self) -> usize;
}

macro_rules! define_ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $crate::wasm::Id for $name {
            #[inline]
            fn from_index(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

pub(crate) use define_ids;

define_ids! {
    FunctionId,
    GlobalId,
    TagId,
    TypeId,
    /// A parameter or a local of one function.
    Local,
    /// Names a block, loop, `if` or `try` of one function. It becomes a depth on output.
    Label,
    /// The targets of one `br_table`.
    BranchTable,
    /// The clauses of one `try_table`.
    CatchList,
}

/// The first `count` indices.
pub fn ids<I: Id>(count: usize) -> impl DoubleEndedIterator<Item = I> + ExactSizeIterator + Clone + use<I> {
    (0..count).map(I::from_index)
}

/// A vector with one item for each index.
#[derive(Clone, Debug)]
pub struct IdVec<I, T>(Vec<T>, PhantomData<I>);

impl<I: Id, T> IdVec<I, T> {
    pub fn filled(item: T, count: usize) -> Self
    where
        T: Clone,
    {
        vec![item; count].into()
    }

    /// Appends an item, and returns its index.
    pub fn push(&mut self, item: T) -> I {
        let id = self.next_id();
        self.0.push(item);
        id
    }

    /// The index that the next item will get.
    pub fn next_id(&self) -> I {
        I::from_index(self.0.len())
    }

    pub fn get(&self, id: I) -> Option<&T> {
        self.0.get(id.index())
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = I> + ExactSizeIterator + Clone + use<I, T> {
        ids(self.0.len())
    }

    pub fn entries(&self) -> impl Iterator<Item = (I, &T)> {
        self.ids().zip(&self.0)
    }

    /// The index of the first item that `wanted` picks.
    pub fn find(&self, wanted: impl FnMut(&T) -> bool) -> Option<I> {
        self.0.iter().position(wanted).map(I::from_index)
    }
}

impl<I, T> Default for IdVec<I, T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<I, T> From<Vec<T>> for IdVec<I, T> {
    fn from(items: Vec<T>) -> Self {
        Self(items, PhantomData)
    }
}

impl<I, T> FromIterator<T> for IdVec<I, T> {
    fn from_iter<Items: IntoIterator<Item = T>>(items: Items) -> Self {
        Vec::from_iter(items).into()
    }
}

impl<I, T> Extend<T> for IdVec<I, T> {
    fn extend<Items: IntoIterator<Item = T>>(&mut self, items: Items) {
        self.0.extend(items);
    }
}

impl<I, T> Deref for IdVec<I, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<I, T> DerefMut for IdVec<I, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

impl<I: Id, T> Index<I> for IdVec<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        &self.0[id.index()]
    }
}

impl<I: Id, T> IndexMut<I> for IdVec<I, T> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.0[id.index()]
    }
}

/// A set of indices, with one bit for each. It grows as needed.
#[derive(Clone, Debug)]
pub struct IdSet<I>(FixedBitSet, PhantomData<I>);

impl<I: Id> IdSet<I> {
    #[inline]
    pub fn contains(&self, id: I) -> bool {
        self.0.contains(id.index())
    }

    /// Returns whether it is new.
    #[inline]
    pub fn insert(&mut self, id: I) -> bool {
        if id.index() >= self.0.len() {
            self.0.grow((id.index() + 1).next_power_of_two());
        }
        !self.0.put(id.index())
    }

    pub fn remove(&mut self, id: I) {
        if self.contains(id) {
            self.0.remove(id.index());
        }
    }

    pub fn remove_all(&mut self, other: &Self) {
        self.0.difference_with(&other.0);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_clear()
    }

    pub fn iter(&self) -> impl Iterator<Item = I> {
        self.0.ones().map(I::from_index)
    }
}

impl<I> Default for IdSet<I> {
    fn default() -> Self {
        Self(FixedBitSet::new(), PhantomData)
    }
}

impl<I: Id> Extend<I> for IdSet<I> {
    fn extend<Ids: IntoIterator<Item = I>>(&mut self, ids: Ids) {
        for id in ids {
            self.insert(id);
        }
    }
}

impl<I: Id> FromIterator<I> for IdSet<I> {
    fn from_iter<Ids: IntoIterator<Item = I>>(ids: Ids) -> Self {
        let mut set = Self::default();
        set.extend(ids);
        set
    }
}

//! A set of locals that is small when the set is, however many locals the function has.

use smallvec::SmallVec;

use crate::wasm::Local;

/// The non-empty 64-bit words of a bit set, each with its number, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct LocalSet(SmallVec<[(u32, u64); 1]>);

impl LocalSet {
    /// Adds the members of a group that lies beyond all others so far.
    pub(super) fn append_group(&mut self, group: u32, members: u64) {
        if members != 0 {
            self.0.push((group, members));
        }
    }

    fn word(&self, group: u32) -> u64 {
        self.0.binary_search_by_key(&group, |word| word.0).map_or(0, |place| self.0[place].1)
    }

    fn add_word(&mut self, group: u32, members: u64) {
        match self.0.binary_search_by_key(&group, |word| word.0) {
            Ok(place) => self.0[place].1 |= members,
            Err(place) => self.0.insert(place, (group, members)),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, Local(local): Local) -> bool {
        self.word(local / 64) >> (local % 64) & 1 != 0
    }

    pub fn insert(&mut self, Local(local): Local) {
        self.add_word(local / 64, 1 << (local % 64));
    }

    pub fn add_all(&mut self, other: &Self) {
        other.0.iter().for_each(|&(group, members)| self.add_word(group, members));
    }

    pub fn without(&self, other: &Self) -> Self {
        let words = self.0.iter().map(|&(group, members)| (group, members & !other.word(group)));
        Self(words.filter(|word| word.1 != 0).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = Local> + '_ {
        self.0.iter().flat_map(|&(group, members)| {
            let remainders = std::iter::successors(Some(members), |bits| Some(bits & bits.wrapping_sub(1)));
            remainders
                .take_while(|&bits| bits != 0)
                .map(move |bits| Local(group * 64 + bits.trailing_zeros()))
        })
    }
}

impl FromIterator<Local> for LocalSet {
    fn from_iter<I: IntoIterator<Item = Local>>(locals: I) -> Self {
        let mut set = Self::default();
        locals.into_iter().for_each(|local| set.insert(local));
        set
    }
}

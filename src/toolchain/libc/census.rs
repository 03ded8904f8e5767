//! The state of every public function.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;

use super::Libc;
use super::shared::Exports;
use crate::toolchain::object::Object;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    /// Lind's own code, on top of ours.
    Kept,
    /// Ours.
    Repaired,
    Unsupported,
    Absent,
}

impl State {
    pub const ALL: [Self; 4] = [Self::Kept, Self::Repaired, Self::Unsupported, Self::Absent];

    pub fn describe(self) -> &'static str {
        match self {
            Self::Kept => "works (glibc)",
            Self::Repaired => "works (lind-cc)",
            Self::Unsupported => "fails with ENOSYS",
            Self::Absent => "does not link",
        }
    }
}

/// A line for each function: its name, a tab, and its state.
pub(super) fn take(exports: &Exports, repairs: &Object) -> String {
    let ours: HashSet<&str> = repairs.symbols.iter().filter_map(|symbol| symbol.definition()).collect();
    let functions = exports.iter().filter(|(name, is_function)| **is_function && !name.starts_with('_'));
    let mut states: BTreeMap<&str, State> = BTreeMap::new();
    for (name, _) in functions {
        states.insert(name, if ours.contains(name.as_str()) { State::Repaired } else { State::Kept });
    }
    for name in super::unsupported().chain(super::withheld()).filter(|name| !name.starts_with('_')) {
        states.insert(name, if exports.contains_key(name) { State::Unsupported } else { State::Absent });
    }
    states.iter().map(|(name, state)| format!("{name}\t{}\n", state.describe())).collect()
}

pub fn read(libc: &Libc) -> Result<String> {
    Ok(std::fs::read_to_string(libc.census_file())?)
}

//! Translates code addresses, which are offsets into the code section.
//!
//! An operator's address becomes that of the first operator written for it, so added code falls
//! into the line and the scopes of its site. A dropped operator takes no room. The map is
//! monotonic, so ranges that were nested or disjoint stay so.

use std::ops::Range;

use crate::wasm::{Local, Moves};

struct Function {
    /// In the input file.
    old: Range<u64>,
    /// In the new code section.
    new: Range<u32>,
    moves: Box<Moves>,
}

impl Function {
    /// The new address for a file offset that is not before the function.
    #[inline]
    fn translate(&self, offset: u64) -> u32 {
        if offset >= self.old.end {
            return self.new.end;
        }
        if offset == self.old.start {
            return self.new.start;
        }
        let [_, next] = self.moves.origins.around(offset as u32);
        // The closing `end` has no origin.
        next.map_or(self.new.end - 1, |(_, position)| self.new.start + position)
    }

    /// The new places of the operators before and at `offset`, each if it is a call.
    fn calls_around(&self, offset: u64) -> [Option<Range<u32>>; 2] {
        let Moves { origins, calls, .. } = &*self.moves;
        origins.around(offset as u32).map(|operator| {
            let (_, call) = &calls[calls.binary_search_by_key(&operator?.0, |call| call.0).ok()?];
            Some(self.new.start + call.start..self.new.start + call.end)
        })
    }
}

pub struct AddressMap {
    /// The file offset of the input's address 0.
    code_start: u64,
    functions: Vec<Function>,
    /// The first local that has another index now, in any function.
    pub(super) first_moved_local: Option<Local>,
}

impl AddressMap {
    pub fn new(code_start: usize) -> Self {
        Self { code_start: code_start as u64, functions: Vec::new(), first_moved_local: None }
    }

    /// Notes that the body at `old` in the input file is at `new` in the code section. Functions
    /// come in the order of the input; one that the passes added has an empty `old`.
    pub fn add_function(&mut self, old: Range<usize>, new: Range<usize>, moves: Box<Moves>) {
        if !old.is_empty() {
            let (old, new) = (old.start as u64..old.end as u64, new.start as u32..new.end as u32);
            self.first_moved_local = self.first_moved_local.into_iter().chain(moves.first_moved_local).min();
            self.functions.push(Function { old, new, moves });
        }
    }

    pub(super) fn cursor(&self) -> Cursor<'_> {
        Cursor { map: self, function: None }
    }
}

/// Looks addresses up, fastest when each is in the same function as the one before.
///
/// Its methods return `None` for an address outside every function, such as the tombstone that
/// the linker leaves for a discarded one.
pub(super) struct Cursor<'m> {
    map: &'m AddressMap,
    function: Option<&'m Function>,
}

impl<'m> Cursor<'m> {
    fn file_offset(&self, address: u64) -> u64 {
        address.saturating_add(self.map.code_start)
    }

    /// Moves to the last function that starts at or before `offset`.
    #[inline]
    fn seek(&mut self, offset: u64) -> Option<&'m Function> {
        if !self.function.is_some_and(|function| (function.old.start..=function.old.end).contains(&offset)) {
            let functions = &self.map.functions;
            self.function = functions[..functions.partition_point(|f| f.old.start <= offset)].last();
        }
        self.function
    }

    #[inline]
    pub fn address(&mut self, address: u64) -> Option<u32> {
        let offset = self.file_offset(address);
        let function = self.seek(offset).filter(|function| offset <= function.old.end)?;
        Some(function.translate(offset))
    }

    /// Like [`Self::address`], but past a function's end it stays at that end. The linker gives
    /// an overridden weak function the address of the winner, which may be shorter.
    #[inline]
    pub fn limit(&mut self, address: u64) -> Option<u32> {
        let offset = self.file_offset(address);
        self.seek(offset).map(|function| function.translate(offset))
    }

    /// `None` also if nothing is left of the range.
    #[inline]
    pub fn range(&mut self, range: gimli::Range) -> Option<Range<u32>> {
        Some(self.address(range.begin)?..self.limit(range.end)?).filter(|range| !range.is_empty())
    }

    /// Where the call at `address` is now, without the code that was added around it.
    pub fn call(&mut self, address: u64) -> Option<u32> {
        let fallback = self.address(address)?;
        let [_, call] = self.function?.calls_around(self.file_offset(address));
        Some(call.map_or(fallback, |call| call.start))
    }

    /// Where the call that returned to `address` returns now.
    pub fn return_address(&mut self, address: u64) -> Option<u32> {
        let fallback = self.address(address)?;
        let [call, _] = self.function?.calls_around(self.file_offset(address));
        Some(call.map_or(fallback, |call| call.end))
    }

    /// The first part of an input range, in which the operand stack is what it was.
    pub fn with_same_stack(&mut self, range: gimli::Range) -> Option<gimli::Range> {
        let offset = self.file_offset(range.begin);
        let changes = &self.seek(offset)?.moves.stack_changes;
        let next = changes.get(changes.partition_point(|&change| u64::from(change) < offset));
        let end = next.map_or(range.end, |&change| range.end.min(u64::from(change) - self.map.code_start));
        Some(gimli::Range { end, ..range })
    }
}

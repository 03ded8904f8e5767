//! Translates code addresses, which are offsets into the code section.
//!
//! An operator's address becomes that of the first operator written for it, so added code falls
//! into the line and the scopes of its site. A dropped operator takes no room. The map is
//! monotonic, so ranges that were nested or disjoint stay so.

use std::ops::Range;

use crate::wasm::EncodedFunction;

struct Function {
    /// In the input file.
    old: Range<u64>,
    /// In the new code section.
    new: Range<u32>,
    /// See [`EncodedFunction`] for these three.
    origins: Vec<(u32, u32)>,
    calls: Vec<(u32, Range<u32>)>,
    stack_changes: Vec<u32>,
}

pub struct AddressMap {
    /// The file offset of the input's address 0.
    code_start: u64,
    functions: Vec<Function>,
}

impl AddressMap {
    pub fn new(code_start: usize) -> Self {
        Self { code_start: code_start as u64, functions: Vec::new() }
    }

    /// Notes that the body at `old` in the input file is at `new` in the code section. Functions
    /// come in the order of the input; one that the passes added has an empty `old`.
    pub fn add_function(&mut self, old: Range<usize>, new: Range<usize>, encoded: EncodedFunction) {
        let EncodedFunction { origins, calls, stack_changes, .. } = encoded;
        if !old.is_empty() {
            let (old, new) = (old.start as u64..old.end as u64, new.start as u32..new.end as u32);
            self.functions.push(Function { old, new, origins, calls, stack_changes });
        }
    }

    pub(super) fn cursor(&self) -> Cursor<'_> {
        Cursor { map: self, function: None, index: 0 }
    }
}

/// Looks addresses up, fastest when each is a little after the one before.
///
/// Its methods return `None` for an address outside every function, such as the tombstone that
/// the linker leaves for a discarded one.
pub(super) struct Cursor<'m> {
    map: &'m AddressMap,
    function: Option<&'m Function>,
    /// The first of the function's origins that is not before the latest address.
    index: usize,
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
            self.index = 0;
        }
        self.function
    }

    /// The new address for `offset`, in the function that the cursor is at.
    #[inline]
    fn translate(&mut self, function: &Function, offset: u64) -> u32 {
        if offset >= function.old.end {
            return function.new.end;
        }
        if offset == function.old.start {
            return function.new.start;
        }
        let (origins, offset) = (&function.origins[..], offset as u32);
        let (mut low, mut high) = (0, self.index);
        if origins[..high].last().is_none_or(|origin| origin.0 < offset) {
            let mut step = 1;
            low = high;
            while origins.get(high).is_some_and(|origin| origin.0 < offset) {
                (low, high, step) = (high + 1, (high + step).min(origins.len()), step * 2);
            }
        }
        self.index = low + origins[low..high].partition_point(|origin| origin.0 < offset);
        // The closing `end` has no origin.
        origins.get(self.index).map_or(function.new.end - 1, |origin| function.new.start + origin.1)
    }

    #[inline]
    pub fn address(&mut self, address: u64) -> Option<u32> {
        let offset = self.file_offset(address);
        let function = self.seek(offset).filter(|function| offset <= function.old.end)?;
        Some(self.translate(function, offset))
    }

    /// Like [`Self::address`], but past a function's end it stays at that end. The linker gives
    /// an overridden weak function the address of the winner, which may be shorter.
    #[inline]
    pub fn limit(&mut self, address: u64) -> Option<u32> {
        let offset = self.file_offset(address);
        self.seek(offset).map(|function| self.translate(function, offset))
    }

    /// `None` also if nothing is left of the range.
    #[inline]
    pub fn range(&mut self, range: gimli::Range) -> Option<Range<u32>> {
        Some(self.address(range.begin)?..self.limit(range.end)?).filter(|range| !range.is_empty())
    }

    /// Where the call at `address` is now, without the code that was added around it.
    pub fn call(&mut self, address: u64) -> Option<u32> {
        let fallback = self.address(address)?;
        Some(self.call_from(self.index).map_or(fallback, |call| call.start))
    }

    /// Where the call that returned to `address` returns now.
    pub fn return_address(&mut self, address: u64) -> Option<u32> {
        let fallback = self.address(address)?;
        Some(self.call_from(self.index.wrapping_sub(1)).map_or(fallback, |call| call.end))
    }

    fn call_from(&self, index: usize) -> Option<Range<u32>> {
        let Function { new, origins, calls, .. } = self.function?;
        let (_, call) = &calls[calls.binary_search_by_key(&origins.get(index)?.0, |call| call.0).ok()?];
        Some(new.start + call.start..new.start + call.end)
    }

    /// The first part of an input range, in which the operand stack is what it was.
    pub fn with_same_stack(&mut self, range: gimli::Range) -> Option<gimli::Range> {
        let offset = self.file_offset(range.begin);
        let changes = &self.seek(offset)?.stack_changes;
        let next = changes.get(changes.partition_point(|&change| u64::from(change) < offset));
        let end = next.map_or(range.end, |&change| range.end.min(u64::from(change) - self.map.code_start));
        Some(gimli::Range { end, ..range })
    }
}

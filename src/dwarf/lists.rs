//! Writes a unit's range lists or location lists, in the format of its DWARF version.

use std::ops::Range;

use gimli::SectionId;

use super::{Fault, Result, WORD, patch};
use crate::wasm::Pieces;

#[derive(Clone, Copy)]
pub enum Kind {
    Ranges,
    Locations,
}

/// How an attribute names a list.
pub enum Reference {
    /// By a section offset, which lies at this position in the entries.
    Offset(usize),
    /// By an index into the unit's table of offsets.
    Index(usize),
}

pub struct Lists {
    kind: Kind,
    version: u16,
    unit_base: u32,
    /// What the addresses of the open list are relative to.
    base: u32,
    bytes: Vec<u8>,
    /// For each index, where in `bytes` its list starts.
    table: Vec<Option<usize>>,
    /// Positions in the entries, each with where in `bytes` its list starts.
    offsets: Vec<(usize, usize)>,
    /// The position in the entries of the attribute that locates the table.
    pub table_attribute: Option<usize>,
}

impl Lists {
    /// `unit_base` is the unit's new `DW_AT_low_pc`.
    pub fn new(kind: Kind, version: u16, unit_base: u32) -> Self {
        let (bytes, table, offsets) = Default::default();
        Self { kind, version, unit_base, base: unit_base, bytes, table, offsets, table_attribute: None }
    }

    pub fn section(&self) -> SectionId {
        match (self.kind, self.version) {
            (Kind::Ranges, ..5) => SectionId::DebugRanges,
            (Kind::Ranges, _) => SectionId::DebugRngLists,
            (Kind::Locations, ..5) => SectionId::DebugLoc,
            (Kind::Locations, _) => SectionId::DebugLocLists,
        }
    }

    pub fn begin(&mut self, reference: Reference) {
        self.base = self.unit_base;
        match reference {
            Reference::Offset(position) => self.offsets.push((position, self.bytes.len())),
            Reference::Index(index) => {
                self.table.resize(self.table.len().max(index + 1), None);
                self.table[index] = Some(self.bytes.len());
            }
        }
    }

    /// Adds a range, which must not be empty. In a location list, an expression must follow.
    #[inline]
    pub fn range(&mut self, range: Range<u32>) {
        // In version 5 offsets have a variable length, so a base nearby saves room.
        if range.start < self.base || self.version >= 5 && self.base == 0 {
            self.base = range.start;
            match (self.kind, self.version) {
                (_, ..5) => patch::push_word(&mut self.bytes, u32::MAX),
                (Kind::Ranges, _) => self.bytes.push(gimli::DW_RLE_base_address.0),
                (Kind::Locations, _) => self.bytes.push(gimli::DW_LLE_base_address.0),
            }
            patch::push_word(&mut self.bytes, self.base);
        }
        let offsets = [range.start - self.base, range.end - self.base];
        if self.version < 5 {
            offsets.into_iter().for_each(|offset| patch::push_word(&mut self.bytes, offset));
        } else {
            // Both kinds of list have the same code for this.
            self.bytes.push(gimli::DW_LLE_offset_pair.0);
            offsets.into_iter().for_each(|offset| patch::push_unsigned(&mut self.bytes, offset.into()));
        }
    }

    #[inline]
    pub fn expression(&mut self, expression: &[u8]) {
        match self.version {
            ..5 => self.bytes.extend_from_slice(&(expression.len() as u16).to_le_bytes()),
            _ => patch::push_unsigned(&mut self.bytes, expression.len() as u64),
        }
        self.bytes.extend_from_slice(expression);
    }

    pub fn end(&mut self) {
        let terminator = if self.version < 5 { &[0; 2 * WORD][..] } else { &[0] };
        self.bytes.extend_from_slice(terminator);
    }

    /// Appends the lists to their section, and points the `entries` at them.
    pub fn link(self, section: &mut Pieces, entries: &mut [u8]) -> Result<()> {
        if self.table_attribute.is_some() && self.version < 5 {
            return Err(Fault::Unsupported("a base for lists before DWARF 5"));
        }
        if self.table_attribute.is_none() && !self.table.is_empty() {
            return Err(Fault::Inconsistent("a list has an index, but its unit has no table"));
        }
        if self.version >= 5 && (self.table_attribute.is_some() || !self.bytes.is_empty()) {
            let [version, address_size, segment_size] = [5, WORD as u8, 0];
            let mut header = vec![0, 0, 0, 0, version, 0, address_size, segment_size];
            patch::push_word(&mut header, self.table.len() as u32);
            if let Some(position) = self.table_attribute {
                patch::set_word(entries, position, section.size() + header.len())?;
            }
            // An index that nothing uses gets the last terminator, which is an empty list.
            for list in self.table.iter().map(|list| list.unwrap_or(self.bytes.len() - 1)) {
                patch::push_word(&mut header, (self.table.len() * WORD + list) as u32);
            }
            let length = header.len() - WORD + self.bytes.len();
            patch::set_word(&mut header, 0, length)?;
            section.push(header);
        }
        for (position, list) in self.offsets {
            patch::set_word(entries, position, section.size() + list)?;
        }
        section.push(self.bytes);
        Ok(())
    }
}

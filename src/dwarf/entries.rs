//! Patches the attributes of one unit, and translates the lists that they name.

use std::ops::Range;

use gimli::{
    Attribute, AttributeSpecification, AttributeValue as Value, DebugAddrIndex, DwAt, DwTag, RawLocListEntry,
    RawRngListEntry, SectionId, Unit, UnitHeader, constants as dw,
};

use super::address_map::Cursor;
use super::expressions::{self, Validity};
use super::lists::{Kind, Lists, Reference};
use super::{Context, Fault, Reader, Result, WORD, patch};

/// The address of code that is not in the module.
const TOMBSTONE: u32 = u32::MAX;

/// What is left to do once every unit and line program has its size. Positions are in `section`.
pub struct Links {
    pub section: SectionId,
    pub ranges: Lists,
    pub locations: Lists,
    /// Positions that hold the old offset of a line program, each with that offset.
    pub line_programs: Vec<(usize, usize)>,
    /// The offsets of the unit's contributions to `.debug_macro`.
    pub macros: Vec<usize>,
    /// New values for `.debug_addr`, each after its position there.
    pub addresses: Vec<(usize, u32)>,
    /// The same for call sites.
    pub call_addresses: Vec<(usize, u32)>,
}

/// Patches `copy`, which holds the bytes of the unit.
pub fn rewrite<'c>(context: &Context<'c>, header: UnitHeader<Reader<'c>>, copy: &mut [u8]) -> Result<Links> {
    if header.format() != gimli::Format::Dwarf32 || usize::from(header.address_size()) != WORD {
        return Err(Fault::Unsupported("64-bit DWARF"));
    }
    let unit = context.dwarf.unit(header)?;
    if unit.dwo_id.is_some() {
        return Err(Fault::Unsupported("split DWARF, whose .dwo files would go stale,"));
    }
    let mut cursor = context.addresses.cursor();
    let base = if unit.low_pc == 0 { 0 } else { cursor.address(unit.low_pc).unwrap_or(TOMBSTONE) };
    let links = Links {
        section: header.section(),
        ranges: Lists::new(Kind::Ranges, header.version(), base),
        locations: Lists::new(Kind::Locations, header.version(), base),
        line_programs: Vec::new(),
        macros: Vec::new(),
        addresses: Vec::new(),
        call_addresses: Vec::new(),
    };
    let mut patcher = Patcher {
        context,
        unit: &unit,
        copy,
        cursor,
        links,
        low_pc: None,
        function: None,
        scratch: Vec::new(),
        budget: context.size,
    };
    patcher.patch_entries()?;
    Ok(patcher.links)
}

/// Whether an attribute can hold something that moves.
#[inline]
fn may_move(spec: &AttributeSpecification) -> bool {
    let by_form = matches!(
        spec.form(),
        dw::DW_FORM_addr
            | dw::DW_FORM_addrx
            | dw::DW_FORM_addrx1
            | dw::DW_FORM_addrx2
            | dw::DW_FORM_addrx3
            | dw::DW_FORM_addrx4
            | dw::DW_FORM_GNU_addr_index
            | dw::DW_FORM_sec_offset
            | dw::DW_FORM_loclistx
            | dw::DW_FORM_rnglistx
            | dw::DW_FORM_exprloc
            | dw::DW_FORM_indirect
    );
    by_form || is_relative_to_low_pc(spec.name())
}

/// Whether a constant in this attribute is a distance in the code.
fn is_relative_to_low_pc(name: DwAt) -> bool {
    matches!(name, dw::DW_AT_high_pc | dw::DW_AT_entry_pc)
}

struct Patcher<'p, 'c> {
    context: &'p Context<'c>,
    unit: &'p Unit<Reader<'c>>,
    copy: &'p mut [u8],
    cursor: Cursor<'c>,
    links: Links,
    /// The old `DW_AT_low_pc` of the current entry.
    low_pc: Option<u64>,
    /// The old range of the latest function, if it has a single one.
    function: Option<gimli::Range>,
    scratch: Vec<u8>,
    /// How many more list entries may be read. Damage can make every list run on to the end.
    budget: usize,
}

impl<'c> Patcher<'_, 'c> {
    fn patch_entries(&mut self) -> Result<()> {
        // Before version 4, offsets and expressions have no forms of their own.
        let has_plain_forms = self.unit.header.version() < 4;
        let mut entries = self.unit.entries_raw(None)?;
        while !entries.is_empty() {
            let Some(abbreviation) = entries.read_abbreviation()? else { continue };
            let (tag, mut specs) = (abbreviation.tag(), abbreviation.attributes());
            self.low_pc = None;
            if tag == dw::DW_TAG_subprogram {
                self.function = None;
            }
            while let Some(next) = specs.iter().position(|spec| has_plain_forms || may_move(spec)) {
                entries.skip_attributes(&specs[..next])?;
                let start = entries.next_offset().0;
                let attribute = entries.read_attribute_inline(specs[next])?;
                if specs[next].form() == dw::DW_FORM_indirect {
                    return Err(Fault::Unsupported("DW_FORM_indirect"));
                }
                self.patch_attribute(tag, &attribute, start..entries.next_offset().0)?;
                specs = &specs[next + 1..];
            }
            entries.skip_attributes(specs)?;
        }
        Ok(())
    }

    /// `field` is where in the unit the value lies.
    #[inline]
    fn patch_attribute(
        &mut self,
        tag: DwTag,
        attribute: &Attribute<Reader<'c>>,
        field: Range<usize>,
    ) -> Result<()> {
        let (dwarf, unit, name) = (&self.context.dwarf, self.unit, attribute.name());
        let position = unit.header.offset().0 + field.start;
        match attribute.value() {
            Value::Addr(old) => {
                let new = self.address(tag, name, old);
                patch::set_word(self.copy, field.start, new as usize)?;
            }
            Value::DebugAddrIndex(index) => self.indexed_address(tag, name, index)?,
            Value::Exprloc(expression) => self.expression(expression.0, field.end),
            Value::RangeListsRef(offset) => {
                self.ranges(Reference::Offset(position), dwarf.ranges_offset_from_raw(unit, offset))?;
            }
            Value::DebugRngListsIndex(index) => {
                self.ranges(Reference::Index(self.bounded(index.0)?), dwarf.ranges_offset(unit, index)?)?;
            }
            Value::LocationListsRef(offset) => self.locations(Reference::Offset(position), offset)?,
            Value::DebugLocListsIndex(index) => {
                let reference = Reference::Index(self.bounded(index.0)?);
                self.locations(reference, dwarf.locations_offset(unit, index)?)?;
            }
            Value::DebugRngListsBase(_) => self.links.ranges.table_attribute = Some(position),
            Value::DebugLocListsBase(_) => self.links.locations.table_attribute = Some(position),
            Value::DebugLineRef(offset) => self.links.line_programs.push((position, offset.0)),
            Value::DebugMacroRef(offset) => self.links.macros.push(offset.0),
            Value::SecOffset(offset) if name == dw::DW_AT_GNU_macros => self.links.macros.push(offset),
            _ if is_relative_to_low_pc(name) => self.distance(tag, attribute, field)?,
            _ => {}
        }
        Ok(())
    }

    /// Refuses an index that no table in the input can have.
    fn bounded(&self, index: usize) -> Result<usize> {
        let is_possible = index < self.context.size / WORD;
        is_possible.then_some(index).ok_or(Fault::Inconsistent("an index lies outside its table"))
    }

    fn address(&mut self, tag: DwTag, name: DwAt, old: u64) -> u32 {
        if name == dw::DW_AT_low_pc {
            self.low_pc = Some(old);
        }
        let new = match (tag, name) {
            // This says that the unit's lists hold absolute addresses.
            (dw::DW_TAG_compile_unit | dw::DW_TAG_partial_unit, _) if old == 0 => Some(0),
            (_, dw::DW_AT_call_pc) => self.cursor.call(old),
            (dw::DW_TAG_call_site | dw::DW_TAG_GNU_call_site, _) => self.cursor.return_address(old),
            (_, dw::DW_AT_high_pc) => self.cursor.limit(old),
            _ => self.cursor.address(old),
        };
        new.unwrap_or(TOMBSTONE)
    }

    /// `.debug_addr` holds addresses of data too; only its users tell which are of code.
    fn indexed_address(&mut self, tag: DwTag, name: DwAt, index: DebugAddrIndex) -> Result<()> {
        let position = self.unit.addr_base.0.wrapping_add(self.bounded(index.0)? * WORD);
        let new = self.address(tag, name, self.context.dwarf.address(self.unit, index)?);
        match tag {
            dw::DW_TAG_call_site | dw::DW_TAG_GNU_call_site => {
                self.links.call_addresses.push((position, new))
            }
            _ => self.links.addresses.push((position, new)),
        }
        Ok(())
    }

    /// The new lists do not use `.debug_addr`, but what the old ones used must not go stale.
    fn listed_addresses(&mut self, indices: &[DebugAddrIndex]) -> Result<()> {
        indices.iter().try_for_each(|&index| self.indexed_address(dw::DW_TAG_null, dw::DW_AT_null, index))
    }

    fn distance(&mut self, tag: DwTag, attribute: &Attribute<Reader>, field: Range<usize>) -> Result<()> {
        let (Some(begin), Some(distance)) = (self.low_pc, attribute.udata_value()) else {
            return Err(Fault::Unsupported("a distance in the code that follows no DW_AT_low_pc"));
        };
        let old = gimli::Range { begin, end: begin.saturating_add(distance) };
        if tag == dw::DW_TAG_subprogram && attribute.name() == dw::DW_AT_high_pc {
            self.function = Some(old);
        }
        let new = self.cursor.range(old).map_or(0, |range| range.end - range.start);
        let fits = match attribute.form() {
            dw::DW_FORM_udata => patch::set_unsigned(&mut self.copy[field], new),
            dw::DW_FORM_sdata | dw::DW_FORM_implicit_const => u64::from(new) == distance,
            _ => patch::set_fixed(&mut self.copy[field], new),
        };
        fits.then_some(()).ok_or(Fault::Unsupported("a code size in a field too narrow to update"))
    }

    /// Patches an expression that ends at `end` in the unit, and holds throughout its scope.
    fn expression(&mut self, expression: Reader, end: usize) {
        if !expressions::may_change(&expression, self.context) {
            return;
        }
        let copy = &mut self.copy[end - expression.len()..end];
        let is_true = match expressions::rewrite(expression, copy, self.unit.encoding(), self.context) {
            Validity::Everywhere => true,
            Validity::WithSameStack => {
                self.function.is_some_and(|all| self.cursor.with_same_stack(all) == Some(all))
            }
            Validity::Nowhere => false,
        };
        if !is_true {
            copy.fill(dw::DW_OP_nop.0);
        }
    }

    fn count_list_entry(&mut self) -> Result<()> {
        self.budget = self.budget.checked_sub(1).ok_or(Fault::Inconsistent("lists overlap"))?;
        Ok(())
    }

    fn ranges(&mut self, reference: Reference, offset: gimli::RangeListsOffset) -> Result<()> {
        self.links.ranges.begin(reference);
        let mut list = self.context.dwarf.ranges(self.unit, offset)?;
        while let Some(entry) = list.next_raw()? {
            self.count_list_entry()?;
            match entry {
                RawRngListEntry::BaseAddressx { addr: begin }
                | RawRngListEntry::StartxLength { begin, .. } => {
                    self.listed_addresses(&[begin])?;
                }
                RawRngListEntry::StartxEndx { begin, end } => self.listed_addresses(&[begin, end])?,
                _ => {}
            }
            if let Some(range) = list.convert_raw(entry)?.and_then(|range| self.cursor.range(range)) {
                self.links.ranges.range(range);
            }
        }
        self.links.ranges.end();
        Ok(())
    }

    fn locations(&mut self, reference: Reference, offset: gimli::LocationListsOffset) -> Result<()> {
        self.links.locations.begin(reference);
        let mut list = self.context.dwarf.locations(self.unit, offset)?;
        while let Some(entry) = list.next_raw()? {
            self.count_list_entry()?;
            match entry {
                RawLocListEntry::BaseAddressx { addr: begin }
                | RawLocListEntry::StartxLength { begin, .. } => {
                    self.listed_addresses(&[begin])?;
                }
                RawLocListEntry::StartxEndx { begin, end, .. } => self.listed_addresses(&[begin, end])?,
                _ => {}
            }
            if let Some(location) = list.convert_raw(entry)? {
                self.location(location.range, location.data.0);
            }
        }
        self.links.locations.end();
        Ok(())
    }

    /// Adds what is still true of one entry of a location list.
    #[inline]
    fn location(&mut self, range: gimli::Range, expression: Reader) {
        let (mut range, mut bytes) = (Some(range), expression.slice());
        if expressions::may_change(bytes, self.context) {
            bytes.clone_into(&mut self.scratch);
            range =
                match expressions::rewrite(expression, &mut self.scratch, self.unit.encoding(), self.context)
                {
                    Validity::Everywhere => range,
                    Validity::WithSameStack => range.and_then(|range| self.cursor.with_same_stack(range)),
                    Validity::Nowhere => None,
                };
            bytes = &self.scratch;
        }
        if let Some(range) = range.and_then(|range| self.cursor.range(range)) {
            self.links.locations.range(range);
            self.links.locations.expression(bytes);
        }
    }
}

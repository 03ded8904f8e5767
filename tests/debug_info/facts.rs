//! Restates a module's DWARF in terms of landmarks, in which the passes must change nothing.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Debug;
use std::ops::Range;

use anyhow::{Result, ensure};
use gimli::{AttributeValue, EndianSlice, LittleEndian, Operation, UnitRef};

use crate::code::{self, Landmark, Names};

type Reader<'m> = EndianSlice<'m, LittleEndian>;

/// A landmark's number, the number of a unit or an entry, and what that says about the landmark.
type Fact = (usize, usize, String);

#[derive(Default)]
struct Facts {
    lines: BTreeSet<Fact>,
    /// For each entry: runs of landmarks that it covers, and with what location if any.
    spans: Vec<(usize, Range<usize>, String)>,
    /// The locations that are not lists.
    expressions: Vec<(usize, String)>,
    on_stack: BTreeSet<Fact>,
    /// The call sites that return to the end of a landmark.
    returns: BTreeSet<Fact>,
}

pub fn compare(linked: &[u8], finished: &[u8], least_landmarks: usize) -> Result<()> {
    let names = [Names::of(linked)?, Names::of(finished)?];
    let [old_names, new_names] =
        names.each_ref().map(|n| n.functions.values().copied().collect::<HashSet<_>>());
    let is_shared = |name: &str| old_names.contains(name) && new_names.contains(name);
    let old_marks = code::landmarks(linked, &names[0], is_shared)?;
    let new_marks = code::landmarks(finished, &names[1], is_shared)?;
    let [old_actions, new_actions] =
        [&old_marks, &new_marks].map(|marks| marks.iter().map(|m| &m.description));
    same("landmarks", old_actions, new_actions)?;

    let old = Collector::collect(linked, &names[0], &old_marks)?;
    let new = Collector::collect(finished, &names[1], &new_marks)?;
    ensure!(old.lines.len() >= least_landmarks, "only {} landmarks have a line", old.lines.len());
    same("lines", &old.lines, &new.lines)?;
    same("scopes and locations", &old.spans, &new.spans)?;
    same("expressions", &old.expressions, &new.expressions)?;
    same("call sites", &old.returns, &new.returns)?;
    for fact @ (mark, ..) in &new.on_stack {
        let is_true =
            old.on_stack.contains(fact) && old_marks[*mark].stack_height == new_marks[*mark].stack_height;
        ensure!(is_true, "{fact:?} is wrong at {}", new_marks[*mark].description);
    }
    let (kept, all) = (new.on_stack.len(), old.on_stack.len());
    ensure!(all < 100 || kept > all / 4, "only {kept} of {all} locations on the operand stack are left");
    Ok(())
}

fn same<T: PartialEq + Debug>(
    what: &str,
    old: impl IntoIterator<Item = T>,
    new: impl IntoIterator<Item = T>,
) -> Result<()> {
    let (mut old, mut new) = (old.into_iter(), new.into_iter());
    loop {
        match (old.next(), new.next()) {
            (None, None) => return Ok(()),
            (old, new) => ensure!(old == new, "{what} differ: {old:?} became {new:?}"),
        }
    }
}

struct Collector<'c> {
    names: &'c Names<'c>,
    landmarks: &'c [Landmark],
    facts: Facts,
    entry_count: usize,
}

impl<'c> Collector<'c> {
    fn collect(module: &[u8], names: &'c Names, landmarks: &'c [Landmark]) -> Result<Facts> {
        let dwarf = gimli::Dwarf::load(|id| {
            gimli::Result::Ok(Reader::new(
                &module[code::section(module, id.name()).unwrap_or_default()],
                LittleEndian,
            ))
        })?;
        let mut collector = Self { names, landmarks, facts: Facts::default(), entry_count: 0 };
        for (number, header) in dwarf.units().chain(dwarf.type_units()).enumerate() {
            let unit = dwarf.unit(header?)?;
            collector.lines(number, unit.unit_ref(&dwarf))?;
            collector.entries(unit.unit_ref(&dwarf))?;
        }
        Ok(collector.facts)
    }

    fn within(&self, begin: u64, end: u64) -> Range<usize> {
        let first_from = |address| self.landmarks.partition_point(|mark| mark.addresses.start < address);
        first_from(begin)..first_from(end)
    }

    fn lines(&mut self, number: usize, unit: UnitRef<Reader>) -> Result<()> {
        let Some(mut rows) = unit.line_program.clone().map(|program| program.rows()) else { return Ok(()) };
        let mut previous: Option<(u64, String)> = None;
        while let Some((header, row)) = rows.next_row()? {
            if let Some((start, place)) = previous.take() {
                self.facts
                    .lines
                    .extend(self.within(start, row.address()).map(|mark| (mark, number, place.clone())));
            }
            let file = row.file(header).map(|file| unit.attr_string(file.path_name())).transpose()?;
            let file = file.map(|file| file.to_string_lossy());
            let place =
                (file, row.line(), row.column(), row.is_stmt(), row.prologue_end(), row.discriminator());
            previous = (!row.end_sequence()).then(|| (row.address(), format!("{place:?}")));
        }
        Ok(())
    }

    fn entries(&mut self, unit: UnitRef<Reader>) -> Result<()> {
        let mut entries = unit.entries();
        let (mut returns, mut scope_starts) = (Vec::new(), HashSet::new());
        while let Some(entry) = entries.next_dfs()? {
            self.entry_count += 1;
            let is_call = matches!(entry.tag(), gimli::DW_TAG_call_site | gimli::DW_TAG_GNU_call_site);
            let mut is_discarded = false;
            for attribute in entry.attrs() {
                if let Some(address) = unit.attr_address(attribute.value())? {
                    is_discarded |= unit.header.is_tombstone_address(address);
                    let index = attribute.value();
                    let index =
                        if let AttributeValue::DebugAddrIndex(index) = index { Some(index.0) } else { None };
                    match is_call {
                        true => returns.push((address, index, self.entry_count)),
                        false => scope_starts.extend(index),
                    }
                }
                self.locations(unit, attribute.value())?;
            }
            if !is_discarded {
                for range in unit
                    .die_ranges(entry)
                    .into_iter()
                    .flat_map(|mut r| std::iter::from_fn(move || r.next().ok()?))
                {
                    self.span(range, String::new());
                }
            }
        }
        // An address that a call site shares with a scope goes to the scope.
        returns.retain(|(_, index, _)| index.is_none_or(|index| !scope_starts.contains(&index)));
        for (address, _, entry) in returns {
            let mark = self.landmarks.binary_search_by_key(&address, |mark| mark.addresses.end);
            self.facts
                .returns
                .extend(mark.map(|mark| (mark, entry, self.landmarks[mark].description.clone())));
        }
        Ok(())
    }

    fn span(&mut self, range: gimli::Range, location: String) {
        let marks = self.within(range.begin, range.end);
        if location.contains("WasmStack") {
            self.facts.on_stack.extend(marks.map(|mark| (mark, self.entry_count, location.clone())));
        } else if !marks.is_empty() {
            self.facts.spans.push((self.entry_count, marks, location));
        }
    }

    fn locations<'m>(&mut self, unit: UnitRef<Reader<'m>>, value: AttributeValue<Reader<'m>>) -> Result<()> {
        if let AttributeValue::Exprloc(expression) = value {
            let text = self.describe(unit, expression)?;
            if !text.contains("WasmStack") && !text.starts_with("Nop") {
                self.facts.expressions.push((self.entry_count, text));
            }
        }
        for location in unit.attr_locations(value)?.into_iter().flatten() {
            let location = location?;
            self.span(location.range, self.describe(unit, location.data)?);
        }
        Ok(())
    }

    /// Spells out what an expression's indices stand for.
    fn describe(&self, unit: UnitRef<Reader>, expression: gimli::Expression<Reader>) -> Result<String> {
        let describe = |operation| {
            Ok(match operation? {
                Operation::WasmGlobal { index } => format!("{:?} ", self.names.globals.get(&index)),
                Operation::AddressIndex { index } => format!("{:?} ", unit.address(index)?),
                other => format!("{other:?} "),
            })
        };
        expression.operations(unit.encoding()).map(describe).collect()
    }
}

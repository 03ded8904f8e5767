//! Cuts the work into independent tasks, and joins their results into sections.

use std::collections::BTreeMap;

use gimli::{Reader as _, Section, SectionId, UnitHeader};

use super::entries::{self, Links};
use super::{Context, Fault, Reader, Result, WORD, lines, patch};
use crate::wasm::Pieces;

/// The rewriting of one line program or one unit.
pub struct Task<'t>(&'t Context<'t>, Subject<'t>);

enum Subject<'t> {
    LineProgram { offset: usize },
    Unit { header: UnitHeader<Reader<'t>>, copy: &'t mut [u8] },
}

pub enum Piece {
    LineProgram { old_offset: usize, bytes: Vec<u8> },
    Unit(Box<Links>),
}

impl Task<'_> {
    pub fn run(self) -> Result<Piece> {
        Ok(match self.1 {
            Subject::LineProgram { offset } => {
                Piece::LineProgram { old_offset: offset, bytes: lines::rewrite(self.0, offset)? }
            }
            Subject::Unit { header, copy } => Piece::Unit(Box::new(entries::rewrite(self.0, header, copy)?)),
        })
    }
}

/// Returns every section that changes.
pub(super) fn rewrite(
    context: &Context,
    run_all: impl FnOnce(Vec<Task>) -> Result<Vec<Piece>>,
) -> Result<BTreeMap<SectionId, Pieces>> {
    let dwarf = &context.dwarf;
    let mut new = Sections {
        info: dwarf.debug_info.reader().to_vec(),
        types: dwarf.debug_types.reader().to_vec(),
        addresses: dwarf.debug_addr.reader().to_vec(),
        macros: dwarf.debug_macro.reader().to_vec(),
        ..Sections::default()
    };
    let mut subjects = line_programs(*dwarf.debug_line.reader())?;
    add_units(&mut subjects, dwarf.units(), &mut new.info)?;
    add_units(&mut subjects, dwarf.type_units(), &mut new.types)?;

    // Line programs come first, so units find them in place.
    for piece in run_all(subjects.into_iter().map(|subject| Task(context, subject)).collect())? {
        match piece {
            Piece::LineProgram { old_offset, bytes } => {
                new.line_offsets.insert(old_offset, new.lines.size());
                new.lines.push(bytes);
            }
            Piece::Unit(links) => new.link(*links, *dwarf.debug_macro.reader())?,
        }
    }
    let Sections { info, types, addresses, macros, lines, mut lists, .. } = new;
    lists.extend([
        (SectionId::DebugInfo, info.into()),
        (SectionId::DebugTypes, types.into()),
        (SectionId::DebugAddr, addresses.into()),
        (SectionId::DebugMacro, macros.into()),
        (SectionId::DebugLine, lines),
    ]);
    Ok(lists)
}

fn line_programs<'t>(section: Reader) -> Result<Vec<Subject<'t>>> {
    let (mut programs, mut unread) = (Vec::new(), section);
    while !unread.is_empty() {
        programs.push(Subject::LineProgram { offset: unread.offset_from(section) });
        let (length, _) = unread.read_initial_length()?;
        unread.skip(length)?;
    }
    Ok(programs)
}

fn add_units<'t, 'c: 't>(
    subjects: &mut Vec<Subject<'t>>,
    headers: impl Iterator<Item = gimli::Result<UnitHeader<Reader<'c>>>>,
    mut unassigned: &'t mut [u8],
) -> Result<()> {
    for header in headers {
        let header = header?;
        let copy = unassigned.split_off_mut(..header.length_including_self());
        subjects
            .push(Subject::Unit { header, copy: copy.ok_or(Fault::Inconsistent("a unit is cut short"))? });
    }
    Ok(())
}

#[derive(Default)]
struct Sections {
    info: Vec<u8>,
    types: Vec<u8>,
    addresses: Vec<u8>,
    macros: Vec<u8>,
    lines: Pieces,
    lists: BTreeMap<SectionId, Pieces>,
    /// The new offset of each line program, by its old one.
    line_offsets: BTreeMap<usize, usize>,
}

impl Sections {
    fn link(&mut self, links: Links, old_macros: Reader) -> Result<()> {
        let entries = if links.section == SectionId::DebugTypes { &mut self.types } else { &mut self.info };
        for lists in [links.ranges, links.locations] {
            let section = self.lists.entry(lists.section()).or_default();
            lists.link(section, entries)?;
        }
        let moved = |old| {
            self.line_offsets.get(&old).copied().ok_or(Fault::Inconsistent("a line program is missing"))
        };
        for (position, old) in links.line_programs {
            patch::set_word(entries, position, moved(old)?)?;
        }
        for offset in links.macros {
            if let Some((position, old)) = line_program_of_macros(old_macros, offset)? {
                patch::set_word(&mut self.macros, position, moved(old)?)?;
            }
        }
        // A call site can share its address with the scope after it. The scope must win, to stay
        // within its parent; the return address then lies after the check that follows the call.
        for (position, address) in links.call_addresses.into_iter().chain(links.addresses) {
            patch::set_word(&mut self.addresses, position, address as usize)?;
        }
        Ok(())
    }
}

/// The position and the value of the line program's offset in the macro header at `offset`.
fn line_program_of_macros(section: Reader, offset: usize) -> Result<Option<(usize, usize)>> {
    const HAS_LINE_PROGRAM: u8 = 2;
    let mut header = section;
    header.skip(offset)?;
    let (_version, flags) = (header.read_u16()?, header.read_u8()?);
    if flags & HAS_LINE_PROGRAM == 0 {
        return Ok(None);
    }
    Ok(Some((header.offset_from(section), header.read_sized_offset(WORD as u8)?)))
}

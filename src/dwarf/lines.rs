//! Writes a line program anew: the same header and rows, at their new addresses.

use gimli::leb128::write::Leb128;
use gimli::{ColumnType, DebugLineOffset, DwLne, DwLns, LineEncoding, LineRow, Section};

use super::{Context, Fault, Result, WORD, patch};

pub fn rewrite(context: &Context, offset: usize) -> Result<Vec<u8>> {
    let section = &context.dwarf.debug_line;
    let program = section.program(DebugLineOffset(offset), WORD as u8, None, None)?;
    let header = program.header();
    let (encoding, opcode_base) = (header.line_encoding(), header.opcode_base());
    if header.format() != gimli::Format::Dwarf32
        || usize::from(header.address_size()) != WORD
        || encoding.minimum_instruction_length != 1
        || encoding.maximum_operations_per_instruction != 1
        || opcode_base <= gimli::DW_LNS_set_isa.0
    {
        return Err(Fault::Unsupported("a line program with unusual parameters"));
    }
    let (size, file_count) = (WORD + header.unit_length(), header.file_names().len());
    let mut bytes = Vec::with_capacity(size + size / 8);
    bytes.extend_from_slice(&section.reader().slice()[offset..][..size - header.raw_program_buf().len()]);
    let mut writer = Writer { bytes, encoding, opcode_base, state: None };

    let mut cursor = context.addresses.cursor();
    let mut is_discarded = false;
    let mut rows = program.rows();
    while let Some((_, row)) = rows.next_row()? {
        let address = match writer.state {
            _ if is_discarded => None,
            None => cursor.address(row.address()),
            Some(_) => cursor.limit(row.address()),
        };
        is_discarded = address.is_none() && !row.end_sequence();
        match address {
            Some(address) if !row.end_sequence() => writer.row(address, row),
            _ => writer.end_sequence(address),
        }
    }
    writer.end_sequence(None);
    if rows.header().file_names().len() != file_count {
        return Err(Fault::Unsupported("DW_LNE_define_file"));
    }
    patch::set_length(&mut writer.bytes, 0)?;
    Ok(writer.bytes)
}

/// The registers that last from row to row.
#[derive(Clone, Copy)]
struct State {
    address: u32,
    file: u64,
    line: u64,
    column: u64,
    isa: u64,
    is_stmt: bool,
}

struct Writer {
    bytes: Vec<u8>,
    encoding: LineEncoding,
    opcode_base: u8,
    /// `None` between sequences.
    state: Option<State>,
}

impl Writer {
    #[inline]
    fn flag(&mut self, opcode: DwLns, is_wanted: bool) {
        if is_wanted {
            self.bytes.push(opcode.0);
        }
    }

    #[inline]
    fn set(&mut self, opcode: DwLns, old: u64, new: u64) {
        if new != old {
            self.bytes.push(opcode.0);
            patch::push_unsigned(&mut self.bytes, new);
        }
    }

    fn extended(&mut self, opcode: DwLne, operand: &[u8]) {
        self.bytes.extend_from_slice(&[0, 1 + operand.len() as u8, opcode.0]);
        self.bytes.extend_from_slice(operand);
    }

    fn begin_sequence(&mut self, address: u32) -> State {
        self.end_sequence(None);
        self.extended(gimli::DW_LNE_set_address, &address.to_le_bytes());
        State { address, file: 1, line: 1, column: 0, isa: 0, is_stmt: self.encoding.default_is_stmt }
    }

    fn end_sequence(&mut self, address: Option<u32>) {
        if let Some(state) = self.state.take() {
            let advance = address.map_or(0, |address| address.saturating_sub(state.address));
            self.set(gimli::DW_LNS_advance_pc, 0, advance.into());
            self.extended(gimli::DW_LNE_end_sequence, &[]);
        }
    }

    #[inline]
    fn row(&mut self, address: u32, row: &LineRow) {
        let old = match self.state {
            Some(state) if state.address <= address => state,
            _ => self.begin_sequence(address),
        };
        let new = State {
            address,
            file: row.file_index(),
            line: row.line().map_or(0, u64::from),
            column: if let ColumnType::Column(column) = row.column() { column.get() } else { 0 },
            isa: row.isa(),
            is_stmt: row.is_stmt(),
        };
        self.set(gimli::DW_LNS_set_file, old.file, new.file);
        self.set(gimli::DW_LNS_set_column, old.column, new.column);
        self.set(gimli::DW_LNS_set_isa, old.isa, new.isa);
        self.flag(gimli::DW_LNS_negate_stmt, old.is_stmt != new.is_stmt);
        self.flag(gimli::DW_LNS_set_basic_block, row.basic_block());
        self.flag(gimli::DW_LNS_set_prologue_end, row.prologue_end());
        self.flag(gimli::DW_LNS_set_epilogue_begin, row.epilogue_begin());
        if row.discriminator() != 0 {
            self.extended(gimli::DW_LNE_set_discriminator, Leb128::unsigned(row.discriminator()).bytes());
        }
        self.advance(address - old.address, new.line.wrapping_sub(old.line).cast_signed());
        self.state = Some(new);
    }

    /// The one opcode that moves the address and the line and adds a row, if there is one.
    #[inline]
    fn special(&self, bytes: u32, lines: i64) -> Option<u8> {
        let range = self.encoding.line_range;
        let line_step = u8::try_from(lines.wrapping_sub(self.encoding.line_base.into())).ok()?;
        let opcode = u64::from(self.opcode_base) + u64::from(line_step) + u64::from(bytes) * u64::from(range);
        u8::try_from(opcode).ok().filter(|_| line_step < range)
    }

    /// Moves the address and the line, and adds a row.
    #[inline]
    fn advance(&mut self, bytes: u32, mut lines: i64) {
        if self.special(0, lines).is_none() {
            self.bytes.push(gimli::DW_LNS_advance_line.0);
            self.bytes.extend_from_slice(Leb128::signed(lines).bytes());
            lines = 0;
        }
        let opcode = self.special(bytes, lines).unwrap_or_else(|| {
            self.set(gimli::DW_LNS_advance_pc, 0, bytes.into());
            self.special(0, lines).unwrap_or(gimli::DW_LNS_copy.0)
        });
        self.bytes.push(opcode);
    }
}

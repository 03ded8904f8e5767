//! The container format of LLVM's bitcode: blocks of records, which are lists of numbers.
//!
//! Each function gives `None` for input that it cannot read.

use rustc_hash::FxHashMap;

const MAGIC_BITS: usize = 32;
const OUTERMOST_ID_WIDTH: u32 = 2;

/// The ids that are no abbreviation.
const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const PLAIN_RECORD: u64 = 3;

/// The block that defines abbreviations for others. Each of its records names the block that they are for.
const BLOCK_INFO: u64 = 0;

/// How one number of a record is written.
#[derive(Clone, Copy)]
enum Field {
    Literal(u64),
    Fixed(u32),
    Variable(u32),
    /// A length, and that many of the next field.
    Array,
    Blob,
}

type Abbreviation = Vec<Field>;

/// Calls `visit` with the records of each block that `path` leads to, each with its code first. Blocks
/// that are not on the way cost nothing.
pub fn for_each_block(
    bytes: &[u8],
    path: &[u64],
    mut visit: impl FnMut(&[Vec<u64>]) -> Option<()>,
) -> Option<()> {
    let mut reader = Reader::new(bytes);
    while reader.position / 8 < bytes.len() {
        reader.outermost_block(path, &mut visit)?;
    }
    Some(())
}

/// The bytes that an outermost block of this kind holds.
pub fn find_blob(bytes: &[u8], kind: u64) -> Option<&[u8]> {
    let mut reader = Reader::new(bytes);
    while reader.last_blob.is_none() {
        reader.outermost_block(&[kind], &mut |_| Some(()))?;
    }
    reader.last_blob
}

struct Reader<'b> {
    bytes: &'b [u8],
    /// In bits.
    position: usize,
    /// The abbreviations that each kind of block begins with.
    shared: FxHashMap<u64, Vec<Abbreviation>>,
    last_blob: Option<&'b [u8]>,
}

impl<'b> Reader<'b> {
    fn new(bytes: &'b [u8]) -> Self {
        Self { bytes, position: MAGIC_BITS, shared: FxHashMap::default(), last_blob: None }
    }

    fn outermost_block(
        &mut self,
        path: &[u64],
        visit: &mut impl FnMut(&[Vec<u64>]) -> Option<()>,
    ) -> Option<()> {
        if self.fixed(OUTERMOST_ID_WIDTH)? == ENTER_BLOCK { self.block(path, visit) } else { None }
    }

    fn block(&mut self, path: &[u64], visit: &mut impl FnMut(&[Vec<u64>]) -> Option<()>) -> Option<()> {
        let (kind, id_width) = (self.variable(8)?, self.variable(4)? as u32);
        self.align();
        let words = self.fixed(32)? as usize;
        let inner_path = match path.split_first() {
            _ if kind == BLOCK_INFO => None,
            Some((&first, rest)) if first == kind => Some(rest),
            _ => return self.skip(words * 4),
        };
        let mut abbreviations = self.shared.get(&kind).cloned().unwrap_or_default();
        let mut records: Vec<Vec<u64>> = Vec::new();
        loop {
            match self.fixed(id_width)? {
                END_BLOCK => break,
                ENTER_BLOCK if kind == BLOCK_INFO => return None,
                ENTER_BLOCK => self.block(inner_path?, visit)?,
                DEFINE_ABBREVIATION if kind == BLOCK_INFO => {
                    let abbreviation = self.abbreviation()?;
                    self.shared.entry(*records.last()?.get(1)?).or_default().push(abbreviation);
                }
                DEFINE_ABBREVIATION => abbreviations.push(self.abbreviation()?),
                PLAIN_RECORD => {
                    let code = self.variable(6)?;
                    records.push(self.record(&[Field::Literal(code), Field::Array, Field::Variable(6)])?);
                }
                id => records.push(self.record(abbreviations.get((id - PLAIN_RECORD - 1) as usize)?)?),
            }
        }
        self.align();
        if inner_path.is_some_and(<[u64]>::is_empty) { visit(&records) } else { Some(()) }
    }

    fn abbreviation(&mut self) -> Option<Abbreviation> {
        let count = self.variable(5)?;
        let mut field = || {
            if self.fixed(1)? == 1 {
                return self.variable(8).map(Field::Literal);
            }
            Some(match self.fixed(3)? {
                1 => Field::Fixed(self.variable(5)? as u32),
                2 => Field::Variable(self.variable(5)? as u32),
                3 => Field::Array,
                // A character of a name.
                4 => Field::Fixed(6),
                5 => Field::Blob,
                _ => return None,
            })
        };
        (0..count).map(|_| field()).collect()
    }

    fn record(&mut self, fields: &[Field]) -> Option<Vec<u64>> {
        let mut numbers = Vec::with_capacity(8);
        let mut fields = fields.iter();
        while let Some(&field) = fields.next() {
            match field {
                Field::Array => {
                    let element = *fields.next()?;
                    for _ in 0..self.variable(6)?.min(self.bytes.len() as u64 * 8) {
                        numbers.push(self.number(element)?);
                    }
                }
                Field::Blob => {
                    let length = self.variable(6)? as usize;
                    self.align();
                    self.last_blob = self.bytes.get(self.position / 8..)?.get(..length);
                    self.skip(length)?;
                    self.align();
                }
                _ => numbers.push(self.number(field)?),
            }
        }
        Some(numbers)
    }

    fn number(&mut self, field: Field) -> Option<u64> {
        match field {
            Field::Literal(value) => Some(value),
            Field::Fixed(width) => self.fixed(width),
            Field::Variable(width) => self.variable(width),
            Field::Array | Field::Blob => None,
        }
    }

    fn fixed(&mut self, width: u32) -> Option<u64> {
        let end = self.position + (width <= 32).then_some(width)? as usize;
        let bytes = self.bytes.get(self.position / 8..end.div_ceil(8))?;
        let bits =
            bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)) >> (self.position % 8);
        self.position = end;
        Some(bits & ((1 << width) - 1))
    }

    /// A number in pieces of `width` bits, whose highest tells that another follows.
    fn variable(&mut self, width: u32) -> Option<u64> {
        let payload = (2..=32).contains(&width).then(|| width - 1)?;
        let mut value = 0;
        for shift in (0..u64::BITS).step_by(payload as usize) {
            let piece = self.fixed(width)?;
            value |= (piece & ((1 << payload) - 1)) << shift;
            if piece >> payload == 0 {
                return Some(value);
            }
        }
        None
    }

    fn align(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }

    fn skip(&mut self, bytes: usize) -> Option<()> {
        (bytes <= self.bytes.len()).then(|| self.position += bytes * 8)
    }
}

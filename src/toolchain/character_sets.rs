//! The tables by which the C library converts character sets, since Lind's has no gconv modules.
//!
//! They are read off this machine's `iconv`, whose locales a program gets too. The file is a list
//! of little-endian 32-bit words, which `shims/libc/iconv/tables.c` reads:
//!
//! ```text
//! the number of names
//! for each name, in order:  40 bytes of text, and the offset of its table
//! for each table:           the longest sequence; the number of runs for decoding, and for encoding; those runs
//! ```
//!
//! A run is a first key, a first value and a count, and runs are ordered by key. A sequence of bytes
//! stands as a big-endian number. Static programs embed the reader, so another layout needs another name.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::{CStr, CString};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use anyhow::{Context, Result};

use super::{Settings, cache};
use crate::system::files;
use crate::system::process::Command;

/// Within the root's `/lib`.
pub const FILE_NAME: &str = "lind-cc-character-sets-1";
const NAME_SIZE: usize = 40;
const LONGEST_SEQUENCE: usize = 4;
const WIDE: &CStr = c"WCHAR_T";

/// Finds the file, and makes it on first use.
pub fn get(settings: &Settings) -> Result<PathBuf> {
    let dir = cache::get_or_build(settings, FILE_NAME, |dir| write(&dir.join(FILE_NAME)));
    Ok(dir.context("cannot read this machine's character sets")?.join(FILE_NAME))
}

/// Pairs of a key and a value.
type Mapping = Vec<(u32, u32)>;

fn write(file: &Path) -> Result<()> {
    let listed = Command::new("iconv").arg("--list").read()?;
    let names = listed.split_whitespace().filter_map(|name| name.strip_suffix("//"));

    let mut tables: Vec<u32> = Vec::new();
    let mut start_of_table: HashMap<Mapping, usize> = HashMap::new();
    let mut start_of_name = BTreeMap::new();
    for name in names.filter(|name| name.len() < NAME_SIZE) {
        let Some(set) = CharacterSet::open(&CString::new(name)?) else { continue };
        let Some(decoding) = set.read_decoding() else { continue };
        let start = start_of_table.entry(decoding).or_insert_with_key(|decoding| {
            let start = tables.len();
            tables.extend(table(decoding, &set.read_encoding(decoding)));
            start
        });
        start_of_name.insert(name, *start);
    }

    let index_size = 4 + start_of_name.len() * (NAME_SIZE + 4);
    let mut bytes = u32::try_from(start_of_name.len())?.to_le_bytes().to_vec();
    for (name, start) in start_of_name {
        bytes.extend(format!("{name:\0<NAME_SIZE$}").as_bytes());
        bytes.extend(u32::try_from(index_size + 4 * start)?.to_le_bytes());
    }
    bytes.extend(tables.into_iter().flat_map(u32::to_le_bytes));
    files::write_bytes(file, &bytes)
}

fn table(decoding: &Mapping, encoding: &Mapping) -> Vec<u32> {
    let sequences = decoding.iter().map(|pair| pair.0).chain(encoding.iter().map(|pair| pair.1));
    let longest = sequences.fold(1, u32::max).ilog(256) + 1;
    let (decoding, encoding) = (runs(decoding), runs(encoding));
    let head = [longest, decoding.len() as u32, encoding.len() as u32];
    [&head, decoding.as_flattened(), encoding.as_flattened()].concat()
}

fn runs(mapping: &Mapping) -> Vec<[u32; 3]> {
    let runs = mapping.chunk_by(|one, next| *next == (one.0 + 1, one.1.wrapping_add(1)));
    runs.map(|run| [run[0].0, run[0].1, run.len() as u32]).collect()
}

fn as_number(sequence: &[u8]) -> u32 {
    sequence.iter().fold(0, |number, &byte| number << 8 | u32::from(byte))
}

/// Trying every fourth byte of GB 18030 would take seconds. It is a digit, like the second.
fn bytes_after(prefix: &[u8]) -> RangeInclusive<u8> {
    match prefix {
        [_, b'0'..=b'9', _] => b'0'..=b'9',
        _ => 0..=u8::MAX,
    }
}

struct CharacterSet {
    decoder: Converter,
    encoder: Converter,
}

impl CharacterSet {
    fn open(name: &CStr) -> Option<Self> {
        Some(Self { decoder: Converter::open(WIDE, name)?, encoder: Converter::open(name, WIDE)? })
    }

    /// `None` for a set that no table describes: a form of Unicode, or one with shift sequences.
    fn read_decoding(&self) -> Option<Mapping> {
        let is_utf8 = self.encode('€'.into()) == Some(as_number("€".as_bytes()));
        if is_utf8 || self.decoder.convert(&[0]) == Outcome::Incomplete {
            return None;
        }
        let mut decoding = Mapping::new();
        let mut prefixes = vec![Vec::new()];
        while let Some(mut sequence) = prefixes.pop() {
            let (last, next_bytes) = (sequence.len(), bytes_after(&sequence));
            sequence.push(0);
            for byte in next_bytes {
                sequence[last] = byte;
                match self.decoder.convert(&sequence) {
                    Outcome::Converted { size: 0, .. } => return None,
                    Outcome::Converted { bytes, .. } => {
                        decoding.push((as_number(&sequence), u32::from_ne_bytes(bytes)));
                    }
                    // Such a set has glyphs for bytes, and puts them in another order.
                    Outcome::TooLong if last == 0 => return None,
                    Outcome::Incomplete if sequence.len() < LONGEST_SEQUENCE => {
                        prefixes.push(sequence.clone())
                    }
                    _ => {}
                }
            }
        }
        decoding.sort_unstable();
        Some(decoding)
    }

    /// Some characters can be written that are never read, such as `¥` in Shift JIS.
    fn read_encoding(&self, decoding: &Mapping) -> Mapping {
        let characters: BTreeSet<u32> = decoding.iter().map(|&(_, character)| character).collect();
        let candidates = (0..0x1_0000).chain(characters.range(0x1_0000..).copied());
        candidates.filter_map(|character| Some((character, self.encode(character)?))).collect()
    }

    fn encode(&self, character: u32) -> Option<u32> {
        match self.encoder.convert(&character.to_ne_bytes()) {
            Outcome::Converted { size: size @ 1.., bytes } => Some(as_number(&bytes[..size])),
            _ => None,
        }
    }
}

#[derive(PartialEq)]
enum Outcome {
    Converted {
        size: usize,
        bytes: [u8; LONGEST_SEQUENCE],
    },
    Incomplete,
    /// For a table, which holds one character or one sequence.
    TooLong,
    Invalid,
}

struct Converter(libc::iconv_t);

impl Converter {
    fn open(to: &CStr, from: &CStr) -> Option<Self> {
        // SAFETY: both are C strings.
        let handle = unsafe { libc::iconv_open(to.as_ptr(), from.as_ptr()) };
        (handle as isize != -1).then(|| Self(handle))
    }

    /// Converts `input` as a whole text, from the initial state and back to it.
    fn convert(&self, input: &[u8]) -> Outcome {
        let mut bytes = [0; LONGEST_SEQUENCE];
        let (mut from, mut left) = (input.as_ptr().cast_mut().cast(), input.len());
        let (mut to, mut room) = (bytes.as_mut_ptr().cast(), bytes.len());
        // SAFETY: each pointer comes with the size of its buffer, and `iconv` does not write its input.
        let is_converted = unsafe {
            libc::iconv(self.0, &mut from, &mut left, &mut to, &mut room) != usize::MAX
                && libc::iconv(self.0, null_mut(), null_mut(), &mut to, &mut room) != usize::MAX
        };
        if is_converted {
            return Outcome::Converted { size: bytes.len() - room, bytes };
        }
        let error = std::io::Error::last_os_error();
        if left < input.len() {
            // SAFETY: without buffers, it only resets the state.
            unsafe { libc::iconv(self.0, null_mut(), null_mut(), null_mut(), null_mut()) };
        }
        match error.raw_os_error() {
            Some(libc::EINVAL) => Outcome::Incomplete,
            Some(libc::E2BIG) => Outcome::TooLong,
            _ => Outcome::Invalid,
        }
    }
}

impl Drop for Converter {
    fn drop(&mut self) {
        // SAFETY: it is open, and not used again.
        unsafe { libc::iconv_close(self.0) };
    }
}

//! Compiler and linker flags as tables of spelling, value form and meaning.
//!
//! Order matters on these command lines and values need not be UTF-8, so clap is no help.

pub mod compiler;
pub mod linker;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result};

/// How a flag takes its value.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// `-c`
    Alone,
    /// `-std=c11`: whatever follows in the same word, which may be nothing.
    Joined,
    /// `-Xlinker x`
    Separate,
    /// `-Ix` or `-I x`
    JoinedOrSeparate,
    /// `--sysroot=x` or `--sysroot x`
    EqualsOrSeparate,
    /// `-Xarch_wasm32 x`: the value is the next word, whatever follows in this one.
    JoinedAndSeparate,
}

/// Flags with one form and meaning; the spellings are separated by spaces. The first match wins.
pub type Rule<Meaning> = (Form, Meaning, &'static str);

pub struct Flag<Meaning> {
    pub meaning: Meaning,
    pub value: OsString,
    /// The one or two words as they were given.
    pub words: Vec<OsString>,
}

/// Looks `spelling` up in `table`, and takes a value from `rest` if the flag has a separate one.
pub fn recognize<Meaning: Copy + 'static>(
    table: impl IntoIterator<Item = &'static Rule<Meaning>>,
    word: &OsStr,
    spelling: &[u8],
    rest: &mut impl Iterator<Item = OsString>,
) -> Result<Option<Flag<Meaning>>> {
    for &(form, meaning, spellings) in table {
        for tail in
            spellings.split_ascii_whitespace().filter_map(|known| spelling.strip_prefix(known.as_bytes()))
        {
            let mut words = vec![word.to_owned()];
            let value = match (form, tail) {
                (Form::Alone, []) | (Form::Joined, _) | (Form::JoinedOrSeparate, [_, ..]) => {
                    OsStr::from_bytes(tail).to_owned()
                }
                (Form::EqualsOrSeparate, [b'=', value @ ..]) => OsStr::from_bytes(value).to_owned(),
                (_, []) | (Form::JoinedAndSeparate, _) => {
                    let value = rest
                        .next()
                        .with_context(|| format!("argument to '{}' is missing", word.display()))?;
                    words.push(value.clone());
                    value
                }
                _ => continue,
            };
            return Ok(Some(Flag { meaning, value, words }));
        }
    }
    Ok(None)
}

//! Linker scripts that stand for other inputs, as many a `libNAME.so` does.
//!
//! ```text
//! GROUP ( libncurses.so.6 AS_NEEDED ( -ltinfo ) )
//! ```
//!
//! wasm-ld searches archives until nothing changes, so a group is a plain list.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::request::Input;
use crate::system::files;

#[derive(Debug, Default, PartialEq)]
pub struct LinkerScript {
    /// Each with whether it stands in `AS_NEEDED`.
    pub inputs: Vec<(Input, bool)>,
    pub search_dirs: Vec<PathBuf>,
    /// Whether `OUTPUT_FORMAT` shows it to be for a real processor.
    pub is_for_elf: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Token<'t> {
    Word(&'t [u8]),
    Quoted(&'t [u8]),
    Open,
    Close,
}

impl LinkerScript {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&files::read_text(path)?)
    }

    pub fn parse(text: &[u8]) -> Result<Self> {
        use Token::{Close, Open, Quoted, Word};
        let tokens = tokenize(text)?;
        let mut script = Self::default();
        // The commands whose parentheses are open.
        let mut open: Vec<&[u8]> = Vec::new();
        let mut tokens = tokens.into_iter().peekable();
        while let Some(token) = tokens.next() {
            let opens = matches!(token, Word(_)) && tokens.next_if_eq(&Open).is_some();
            match (open.last().copied(), token) {
                (
                    None,
                    Word(name @ (b"INPUT" | b"GROUP" | b"SEARCH_DIR" | b"OUTPUT_FORMAT" | b"OUTPUT_ARCH")),
                )
                | (Some(b"INPUT" | b"GROUP" | b"AS_NEEDED"), Word(name @ b"AS_NEEDED"))
                    if opens =>
                {
                    open.push(name)
                }
                // It would serve only programs that were linked with that old version, and modules have no versions.
                (None, Quoted(name)) if is_old_version(name) && tokens.next_if_eq(&Word(b"=")).is_some() => {
                    tokens.next().context("an assignment has no value")?;
                }
                (Some(_), Close) => _ = open.pop(),
                (Some(command), Word(_) | Quoted(_)) if !opens => script.add_argument(command, token),
                (_, Word(word) | Quoted(word)) => bail!(
                    "found `{}`, but a script may have only INPUT, GROUP, AS_NEEDED, SEARCH_DIR, OUTPUT_FORMAT and OUTPUT_ARCH",
                    word[..word.len().min(40)].escape_ascii()
                ),
                (_, Open | Close) => bail!("a parenthesis belongs to no command"),
            }
        }
        match open.last() {
            Some(command) => bail!("`{}(` is not closed", command.escape_ascii()),
            None => Ok(script),
        }
    }

    fn add_argument(&mut self, command: &[u8], token: Token) {
        let (Token::Word(word) | Token::Quoted(word)) = token else { return };
        let as_needed = command == b"AS_NEEDED";
        match (command, token) {
            (b"OUTPUT_ARCH", _) => {}
            (b"OUTPUT_FORMAT", _) => self.is_for_elf |= word.starts_with(b"elf") && word != b"elf32-wasm32",
            (b"SEARCH_DIR", _) => self.search_dirs.push(OsStr::from_bytes(word).into()),
            (_, Token::Word([b'-', b'l', name @ ..])) => {
                self.inputs.push((Input::Library(OsStr::from_bytes(name).into()), as_needed))
            }
            _ => self.inputs.push((Input::File(OsStr::from_bytes(word).into()), as_needed)),
        }
    }
}

/// `name@VERSION`, where the version that new programs get would be `name@@VERSION`.
fn is_old_version(symbol: &[u8]) -> bool {
    symbol.iter().filter(|&&byte| byte == b'@').count() == 1
}

fn tokenize(mut text: &[u8]) -> Result<Vec<Token<'_>>> {
    let is_separator = |byte: &u8| byte.is_ascii_whitespace() || b",;".contains(byte);
    let mut tokens = Vec::new();
    loop {
        text = match text {
            [] => return Ok(tokens),
            [byte, after @ ..] if is_separator(byte) => after,
            [b'#', comment @ ..] => split_once(comment, b"\n").map_or(&[], |(_, after)| after),
            [b'/', b'*', comment @ ..] => split_once(comment, b"*/").context("a comment is not closed")?.1,
            [b'"', quoted @ ..] => {
                let (word, after) = split_once(quoted, b"\"").context("a quote is not closed")?;
                tokens.push(Token::Quoted(word));
                after
            }
            [parenthesis @ (b'(' | b')'), after @ ..] => {
                tokens.push(if *parenthesis == b'(' { Token::Open } else { Token::Close });
                after
            }
            _ => {
                let end = text.iter().position(|byte| is_separator(byte) || b"()".contains(byte));
                let (word, after) = text.split_at(end.unwrap_or(text.len()));
                tokens.push(Token::Word(word));
                after
            }
        };
    }
}

fn split_once<'t>(text: &'t [u8], separator: &[u8]) -> Option<(&'t [u8], &'t [u8])> {
    let position = text.windows(separator.len()).position(|window| window == separator)?;
    Some((&text[..position], &text[position + separator.len()..]))
}

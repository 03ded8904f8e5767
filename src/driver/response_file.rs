//! `@file` arguments, with GCC's rules: quotes and backslashes, and no comments.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use anyhow::{Result, bail};

use crate::system::files;

/// GCC's limit too. It ends files that include each other.
const MAX_FILES: usize = 2000;

/// Replaces each `@file` by the words in the file. One that names no file stays as it is.
pub fn expand(args: impl IntoIterator<Item = OsString>) -> Result<Vec<OsString>> {
    let mut pending: Vec<OsString> = args.into_iter().collect();
    pending.reverse();
    let (mut expanded, mut files_read) = (Vec::new(), 0);
    while let Some(arg) = pending.pop() {
        let path = arg.as_bytes().strip_prefix(b"@").map(|path| Path::new(OsStr::from_bytes(path)));
        let Some(path) = path.filter(|path| path.exists()) else {
            expanded.push(arg);
            continue;
        };
        files_read += 1;
        if files_read > MAX_FILES {
            bail!("{}: more than {MAX_FILES} response files; does one include itself?", path.display());
        }
        pending.extend(split(&files::read_text(path)?).into_iter().rev());
    }
    Ok(expanded)
}

pub fn split(text: &[u8]) -> Vec<OsString> {
    let mut words = Vec::new();
    let mut word: Option<Vec<u8>> = None;
    let mut quote = None;
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => word.get_or_insert_default().extend(bytes.next()),
            _ if quote == Some(byte) => quote = None,
            b'"' | b'\'' if quote.is_none() => {
                quote = Some(byte);
                word.get_or_insert_default();
            }
            _ if quote.is_none() && byte.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}

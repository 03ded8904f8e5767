//! The files of `shims/`, which `build.rs` puts into the programs, and hashes that stand for them.

use std::path::Path;

use anyhow::Result;

use crate::system::files;

include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

/// The files below `folder`, by their paths in it.
pub fn below(folder: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    FILES.iter().filter_map(move |&(path, text)| Some((path.strip_prefix(folder)?.strip_prefix('/')?, text)))
}

pub fn unpack(folder: &str, to: &Path) -> Result<()> {
    below(folder).try_for_each(|(path, text)| files::write_bytes(&to.join(path), text.as_bytes()))
}

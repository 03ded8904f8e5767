//! Reads a source and the headers that it may include, without preprocessing anything.
//!
//! Every `#include` is followed, whatever its condition, to every file of that name. The sysroot's
//! headers and the C++ runtime's are left out.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::driver::invocation::{Invocation, Source};
use crate::system::files;
use crate::toolchain::Toolchain;

const PATH_VARIABLES: [&str; 3] = ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"];

/// Returns their texts, with that of the command line's macros. What cannot be read is for clang to report.
pub fn read_all(toolchain: &Toolchain, invocation: &Invocation, source: &Source) -> Result<Vec<Vec<u8>>> {
    let base = &invocation.working_directory;
    let mut dirs: Vec<PathBuf> = invocation.header_dirs.iter().map(|dir| base.join(dir)).collect();
    for paths in PATH_VARIABLES.iter().filter_map(std::env::var_os) {
        dirs.extend(std::env::split_paths(&paths));
    }
    dirs.extend(toolchain.settings.installed_dirs("include"));

    let mut reader = Reader { dirs, ..Reader::default() };
    reader.pending.push((invocation.preamble.clone(), base.clone()));
    if !source.is_standard_input() {
        reader.open(&base.join(&source.path));
    } else if !invocation.dry_run {
        reader.pending.push((files::peek_standard_input()?, base.clone()));
    }
    let mut texts = Vec::new();
    while let Some((text, dir)) = reader.pending.pop() {
        for name in memchr::memchr_iter(b'#', &text).filter_map(|position| header_name(&text[position + 1..]))
        {
            reader.include(name, &dir);
        }
        texts.push(text);
    }
    Ok(texts)
}

#[derive(Default)]
struct Reader {
    dirs: Vec<PathBuf>,
    /// Texts whose includes are still to follow, each with its folder.
    pending: Vec<(Vec<u8>, PathBuf)>,
    searched_names: HashSet<PathBuf>,
    tried_paths: HashSet<PathBuf>,
    /// By device and inode, since `..` gives a file any number of paths.
    opened_files: HashSet<(u64, u64)>,
}

impl Reader {
    fn include(&mut self, name: &Path, includer_dir: &Path) {
        let mut paths = vec![includer_dir.join(name)];
        if self.searched_names.insert(name.to_owned()) {
            paths.extend(self.dirs.iter().map(|dir| dir.join(name)));
        }
        paths.iter().for_each(|path| self.open(path));
    }

    /// A pipe is left alone, since reading it would leave nothing for clang.
    fn open(&mut self, path: &Path) {
        if self.tried_paths.insert(path.to_owned())
            && let Ok(file) = std::fs::metadata(path)
            && file.is_file()
            && self.opened_files.insert((file.dev(), file.ino()))
            && let Ok(text) = std::fs::read(path)
        {
            self.pending.push((text, path.with_file_name("")));
        }
    }
}

/// The file that a directive names: by `#include`, or as the value of a macro that may be included.
fn header_name(after_hash: &[u8]) -> Option<&Path> {
    let directive = after_hash[..memchr::memchr2(b'\n', b'\r', after_hash).unwrap_or(after_hash.len())]
        .trim_ascii_start();
    let is_macro = directive.starts_with(b"define");
    if !is_macro && !directive.starts_with(b"include") && !directive.starts_with(b"import") {
        return None;
    }
    let name = &directive[memchr::memchr2(b'"', b'<', directive)? + 1..];
    let name = Path::new(OsStr::from_bytes(&name[..memchr::memchr2(b'"', b'>', name)?]));
    (!is_macro || name.extension().is_some()).then_some(name)
}

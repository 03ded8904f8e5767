//! A linker command line, sorted by what each argument is for.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::Strip;
use crate::driver::flags::linker::{KEYWORDS, Meaning, Symbolic, TABLE};
use crate::driver::flags::{Flag, Form, recognize};
use crate::system::files;

/// The flags that apply to the inputs after them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Position {
    pub static_only: bool,
    pub whole_archive: bool,
    pub as_needed: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    File(PathBuf),
    Library(OsString),
}

#[derive(Debug, Default, PartialEq)]
pub struct Request {
    pub inputs: Vec<(Input, Position)>,
    /// Flags for wasm-ld.
    pub passed: Vec<OsString>,
    pub output: Option<PathBuf>,
    pub library_dirs: Vec<PathBuf>,
    pub run_paths: Vec<PathBuf>,
    pub link_paths: Vec<PathBuf>,
    pub soname: Option<OsString>,
    pub stack_size: Option<OsString>,
    pub exports: ExportRequest,
    pub check_undefined: Option<bool>,
    pub check_libraries: Option<bool>,
    pub strip: Strip,
    pub is_shared: bool,
    pub is_relocatable: bool,
    pub symbolic: Symbolic,
    pub allows_duplicates: bool,
    pub keeps_unused: bool,
    pub fatal_warnings: bool,
    pub wants_version: bool,
    pub stops_after_version: bool,
    pub wants_help: bool,
}

/// The flags that say which symbols a dynamic module exports.
#[derive(Debug, Default, PartialEq)]
pub struct ExportRequest {
    pub all: bool,
    pub patterns: Vec<String>,
    pub dynamic_lists: Vec<PathBuf>,
    pub binds_unlisted: bool,
    pub version_scripts: Vec<PathBuf>,
    pub excluded_archives: Vec<String>,
}

impl Request {
    pub fn parse(words: Vec<OsString>) -> Result<Self> {
        let mut request = Self::default();
        let mut positions = vec![Position::default()];
        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            let is_long = word.as_bytes().starts_with(b"--");
            let spelling = &word.as_bytes()[usize::from(is_long)..];
            // With two dashes, a flag is never a short one with its value attached.
            let rules = TABLE.iter().filter(|rule| !is_long || rule.0 != Form::JoinedOrSeparate);
            match recognize(rules, &word, spelling, &mut words)? {
                Some(flag) => request.apply(flag, &mut positions)?,
                None => request.inputs.push((Input::File(word.into()), positions[positions.len() - 1])),
            }
        }
        Ok(request)
    }

    /// The symbols for which flags that go to wasm-ld take members out of archives.
    pub fn required_symbols(&self) -> Vec<String> {
        let mut symbols = Vec::new();
        let mut words = self.passed.iter().map(|word| word.to_string_lossy());
        while let Some(word) = words.next() {
            let flag = word.trim_start_matches('-');
            let (flag, attached) =
                flag.split_once('=').map_or((flag, None), |(flag, value)| (flag, Some(value)));
            let mut value = || attached.map(String::from).or_else(|| words.next().map(String::from));
            match flag {
                "u" | "undefined" | "e" | "entry" | "export" | "export-if-defined" => symbols.extend(value()),
                "wrap" => {
                    symbols.extend(value().into_iter().flat_map(|name| [format!("__wrap_{name}"), name]))
                }
                _ => symbols.extend(word.strip_prefix("-u").map(String::from)),
            }
        }
        symbols
    }

    fn apply(
        &mut self,
        Flag { meaning, value, words }: Flag<Meaning>,
        positions: &mut Vec<Position>,
    ) -> Result<()> {
        let position = positions.last_mut().expect("the first position is never popped");
        let paths = || std::env::split_paths(&value).filter(|path| !path.as_os_str().is_empty());
        match meaning {
            Meaning::Pass => self.passed.extend(words),
            Meaning::PassAs(flag) => self.passed.push(flag.into()),
            Meaning::Drop => {}
            Meaning::Refuse(reason) => {
                bail!("the linker option {} is not supported: {reason}", words[0].display())
            }
            Meaning::Emulation if value == "wasm32" => {}
            Meaning::Emulation => {
                bail!("the linker emulation {} is not supported: the target is wasm32", value.display())
            }
            Meaning::Keyword => match recognize(KEYWORDS, &value, value.as_bytes(), &mut std::iter::empty())?
            {
                Some(keyword) => self.apply(keyword, positions)?,
                None => self.passed.extend(words),
            },
            Meaning::Output => self.output = Some(value.into()),
            Meaning::Library => self.inputs.push((Input::Library(value), *position)),
            Meaning::LibraryDir => self.library_dirs.push(value.into()),
            Meaning::RunPath => self.run_paths.extend(paths()),
            Meaning::LinkPath => self.link_paths.extend(paths()),
            Meaning::Soname => self.soname = Some(value),
            Meaning::StackSize => self.stack_size = Some(value),
            Meaning::Shared => self.is_shared = true,
            Meaning::Relocatable => self.is_relocatable = true,
            Meaning::Symbolic(symbolic) => self.symbolic = symbolic,
            Meaning::StaticLibraries(on) => position.static_only = on,
            Meaning::WholeArchive(on) => position.whole_archive = on,
            Meaning::AsNeeded(on) => position.as_needed = on,
            Meaning::PushState => positions.extend_from_within(positions.len() - 1..),
            Meaning::PopState if positions.len() == 1 => bail!("--pop-state without --push-state"),
            Meaning::PopState => _ = positions.pop(),
            Meaning::ExportDynamic(on) => self.exports.all = on,
            Meaning::ExportSymbol => self.exports.patterns.push(value.to_string_lossy().into()),
            Meaning::DynamicList(binds_others) => {
                self.exports.dynamic_lists.push(value.into());
                self.exports.binds_unlisted |= binds_others;
            }
            Meaning::VersionScript => self.exports.version_scripts.push(value.into()),
            Meaning::RetainSymbols => _ = files::read_text(value.as_ref())?,
            Meaning::ExcludeLibs => self
                .exports
                .excluded_archives
                .extend(value.to_string_lossy().split([',', ':']).map(String::from)),
            Meaning::CheckUndefined(on) => self.check_undefined = Some(on),
            Meaning::CheckLibraries(on) => self.check_libraries = Some(on),
            Meaning::MultipleDefinitions => self.allows_duplicates = true,
            Meaning::KeepUnused(on) => self.keeps_unused = on,
            Meaning::FatalWarnings(on) => self.fatal_warnings = on,
            Meaning::StripAll => self.strip = Strip::All,
            Meaning::StripDebug => self.strip = self.strip.max(Strip::Debug),
            Meaning::Version => self.wants_version = true,
            Meaning::OnlyVersion => (self.wants_version, self.stops_after_version) = (true, true),
            Meaning::Help => self.wants_help = true,
        }
        Ok(())
    }
}

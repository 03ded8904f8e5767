//! A compiler command line, sorted by what each argument is for.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Parser;

use super::flags::compiler::{Meaning, Query, TABLE};
use super::flags::{Flag, recognize};
use super::own_options::OwnOptions;
use crate::system::process::joined;

const C_EXTENSIONS: &str = "c i h s S ll";
const CXX_EXTENSIONS: &str = "cc cp cpp cxx c++ C CC CPP CXX ii hh hpp hxx h++ H cppm ccm cxxm c++m pcm";
const HEADER_EXTENSIONS: &str = "h hh hpp hxx h++ H";

#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub path: PathBuf,
    /// From `-x`.
    pub language: Option<OsString>,
    /// The place of its object in [`Invocation::link_words`].
    pub link_position: usize,
    /// What this was made from, if it is the front end's IR. That decides how it is compiled.
    pub original: Option<Box<Source>>,
}

impl Source {
    pub fn is_header(&self) -> bool {
        self.is(|language| language.ends_with(b"-header"), HEADER_EXTENSIONS)
    }

    pub fn is_assembly(&self) -> bool {
        self.is(|language| language.starts_with(b"assembler"), "s S")
    }

    pub fn is_llvm_ir(&self) -> bool {
        self.original.is_none() && self.is(|language| language == b"ir", "ll bc")
    }

    pub fn is_preprocessed(&self) -> bool {
        self.is(|language| language.ends_with(b"cpp-output"), "i ii")
    }

    pub fn is_standard_input(&self) -> bool {
        self.path.as_os_str() == "-"
    }

    fn is(&self, is_language: impl Fn(&[u8]) -> bool, extensions: &str) -> bool {
        match &self.language {
            Some(language) => is_language(language.as_bytes()),
            None => has_extension(&self.path, extensions),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Invocation {
    pub sources: Vec<Source>,
    /// Files that are not sources.
    pub link_inputs: Vec<PathBuf>,
    pub compile_flags: Vec<OsString>,
    /// Those of them that are for the second stage of a compile too.
    pub generator_flags: Vec<OsString>,
    /// Linker flags and every input, in their order.
    pub link_words: Vec<OsString>,
    pub output: Option<PathBuf>,
    pub sysroot: Option<PathBuf>,
    pub query: Option<(Query, OsString)>,
    pub own: OwnOptions,
    pub optimization: Option<OsString>,
    pub standard: Option<OsString>,
    /// From `-working-directory`, or else empty.
    pub working_directory: PathBuf,
    pub header_dirs: Vec<PathBuf>,
    /// The command line's macros and headers, as directives.
    pub preamble: Vec<u8>,
    pub is_cxx_driver: bool,
    pub stops_before_link: bool,
    /// Whether clang has to see the flags even if there is nothing to compile.
    pub has_unchecked_flags: bool,
    pub is_static: bool,
    pub no_start_files: bool,
    pub no_libraries: bool,
    pub no_system_headers: bool,
    pub no_cxx_headers: bool,
    pub wants_common: bool,
    pub is_explicitly_pic: bool,
    pub no_interposition: bool,
    pub verbose: bool,
    pub dry_run: bool,
}

impl Invocation {
    /// `args` must have its response files expanded.
    pub fn parse(args: Vec<OsString>) -> Result<Self> {
        let mut invocation = Self::default();
        let mut language = None;
        let mut own_words = Vec::new();
        let mut args = args.into_iter();
        while let Some(word) = args.next() {
            let flag = if word == "-" { None } else { recognize(TABLE, &word, word.as_bytes(), &mut args)? };
            match flag {
                Some(Flag { meaning: Meaning::Language, value, .. }) => {
                    language = (value != "none").then_some(value)
                }
                Some(Flag { meaning: Meaning::EndOfFlags, .. }) => {
                    args.by_ref().for_each(|file| invocation.add_input(unlike_a_flag(file), language.clone()))
                }
                Some(Flag { meaning: Meaning::Own, words, .. }) => own_words.extend(words),
                Some(flag) => invocation.apply(flag)?,
                None if word.is_empty() => {}
                None => invocation.add_input(word.into(), language.clone()),
            }
        }
        if invocation.stops_before_link {
            invocation.take_bitcode_for_sources();
        }
        if !own_words.is_empty() {
            invocation.own = OwnOptions::try_parse_from(own_words)?;
        }
        Ok(invocation)
    }

    fn add_input(&mut self, path: PathBuf, language: Option<OsString>) {
        // GCC knows this extension, and clang does not.
        let language = language.or_else(|| has_extension(&path, "sx").then(|| "assembler-with-cpp".into()));
        let link_position = self.link_words.len();
        self.link_words.push(path.clone().into());
        if language.is_some()
            || path.as_os_str() == "-"
            || has_extension(&path, C_EXTENSIONS)
            || has_extension(&path, CXX_EXTENSIONS)
        {
            self.sources.push(Source { path, language, link_position, original: None });
        } else {
            self.link_inputs.push(path);
        }
    }

    /// Bitcode goes to the linker as it is, but `-c` and `-S` compile it.
    fn take_bitcode_for_sources(&mut self) {
        for path in self.link_inputs.extract_if(.., |path| has_extension(path, "bc")) {
            let link_position = self.link_words.iter().position(|word| *word == path).unwrap_or_default();
            self.sources.push(Source { path, language: None, link_position, original: None });
        }
    }

    fn apply(&mut self, Flag { meaning, value, words }: Flag<Meaning>) -> Result<()> {
        match meaning {
            Meaning::Refuse(reason) => bail!("{} is not supported: {reason}", words[0].display()),
            Meaning::Link => self.link_words.extend(words),
            Meaning::Alias(flag) => {
                let word = joined(flag, value);
                let flag = recognize(TABLE, &word, word.as_bytes(), &mut std::iter::empty())?;
                self.apply(flag.expect("the table has a rule for every flag"))?
            }
            Meaning::LinkAs(flag) => self.link_words.push(joined(flag, value)),
            Meaning::LinkerWord => self.link_words.push(value),
            Meaning::LinkerList => {
                let list = value.as_bytes().split(|&byte| byte == b',').filter(|word| !word.is_empty());
                self.link_words.extend(list.map(|word| OsStr::from_bytes(word).to_owned()));
            }
            Meaning::Output => self.output = Some(value.into()),
            // The sysroot decides the system.
            Meaning::Target if value == "wasm32" || value.as_bytes().starts_with(b"wasm32-") => {}
            Meaning::Target => {
                bail!("the target {} is not supported: lind-cc compiles for wasm32", value.display())
            }
            Meaning::Sysroot => self.sysroot = Some(value.into()),
            Meaning::DriverMode if value == "g++" || value == "gcc" => self.is_cxx_driver = value == "g++",
            Meaning::DriverMode => {
                bail!("{} is not supported: the modes are gcc and g++", words[0].display())
            }
            // GCC's values are numbers of jobs.
            Meaning::Lto => {
                let flag = if value == "thin" { "-flto=thin" } else { "-flto" };
                self.compile_flags.push(flag.into());
                self.generator_flags.push(flag.into());
            }
            Meaning::Static => self.is_static = true,
            Meaning::NoStartFiles => self.no_start_files = true,
            Meaning::NoLibraries => self.no_libraries = true,
            Meaning::NoStartFilesOrLibraries => (self.no_start_files, self.no_libraries) = (true, true),
            Meaning::Common(on) => self.wants_common = on,
            Meaning::Pic(on) => self.is_explicitly_pic = on,
            Meaning::Interposition(on) => self.no_interposition = !on,
            Meaning::DryRun => self.dry_run = true,
            Meaning::Query(query) => self.query = Some((query, value)),
            // It means the system's headers, which are searched anyway, and would lead to this machine's.
            Meaning::IncludeDir if Path::new(&value) == "/usr/include" => {}
            Meaning::Drop | Meaning::Language | Meaning::EndOfFlags | Meaning::Own => {}
            for_clang => {
                self.note(for_clang, value);
                if for_clang != Meaning::SideOutput {
                    self.generator_flags.extend(words.iter().cloned());
                }
                self.compile_flags.extend(words);
            }
        }
        Ok(())
    }

    /// Remembers what matters to us about a flag that goes to clang.
    fn note(&mut self, meaning: Meaning, value: OsString) {
        match meaning {
            // CMake names its precompiled header behind -Xclang.
            Meaning::Unchecked if has_extension(value.as_ref(), HEADER_EXTENSIONS) => {
                self.has_unchecked_flags = true;
                self.note(Meaning::Include, value);
            }
            Meaning::Unchecked | Meaning::SideOutput => self.has_unchecked_flags = true,
            Meaning::NoLink => self.stops_before_link = true,
            Meaning::Optimization => self.optimization = Some(value),
            Meaning::Standard => self.standard = Some(value),
            Meaning::WorkingDirectory => self.working_directory = value.into(),
            Meaning::NoSystemHeaders => self.no_system_headers = true,
            Meaning::NoCxxHeaders => self.no_cxx_headers = true,
            Meaning::Verbose => self.verbose = true,
            Meaning::IncludeDir => self.header_dirs.push(value.into()),
            Meaning::Include => self.preamble.extend([b"#include \"", value.as_bytes(), b"\"\n"].concat()),
            Meaning::Define => self.preamble.extend([b"#define ", value.as_bytes(), b"\n"].concat()),
            _ => {}
        }
    }

    /// A copy with further flags for every stage of a compile.
    pub fn with_flags<'f>(&self, flags: impl IntoIterator<Item = &'f str>) -> Self {
        let mut copy = self.clone();
        for flag in flags {
            copy.compile_flags.push(flag.into());
            copy.generator_flags.push(flag.into());
        }
        copy
    }

    pub fn has_flag(&self, matches: impl Fn(&[u8]) -> bool) -> bool {
        self.compile_flags.iter().any(|flag| matches(flag.as_bytes()))
    }

    pub fn is_cxx(&self, source: &Source) -> bool {
        let source = source.original.as_deref().unwrap_or(source);
        match &source.language {
            Some(language) => language.as_bytes().starts_with(b"c++"),
            None => {
                has_extension(&source.path, CXX_EXTENSIONS)
                    || self.is_cxx_driver && !has_extension(&source.path, "s S ll bc")
            }
        }
    }

    /// The last of the flags that `matches`, which is the one that counts.
    pub fn last_flag(&self, matches: impl Fn(&[u8]) -> bool) -> Option<&[u8]> {
        self.compile_flags.iter().map(|flag| flag.as_bytes()).rfind(|flag| matches(flag))
    }

    /// Whether every source is a header, which clang precompiles rather than links.
    pub fn has_only_headers(&self) -> bool {
        !self.sources.is_empty() && self.link_inputs.is_empty() && self.sources.iter().all(Source::is_header)
    }
}

/// Clang and wasm-ld get the path among flags.
fn unlike_a_flag(file: OsString) -> PathBuf {
    if file != "-" && file.as_bytes().starts_with(b"-") { Path::new(".").join(file) } else { file.into() }
}

fn has_extension(path: &Path, extensions: &str) -> bool {
    path.extension().is_some_and(|extension| extensions.split(' ').any(|known| extension == known))
}

//! Our headers and runtime objects, built on first use from the sources in `shims/`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use wasmparser::{KnownCustom, Linking, Parser, Payload, SymbolInfo};

use super::{SetjmpMode, Settings, Toolchain, cache};
use crate::system::files;
use crate::system::threads::Threads;

macro_rules! embed {
    ($dir:literal: $($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../shims/", $dir, "/", $name)))),*]
    };
}

const HEADERS: &[(&str, &str)] = embed!("include": "setjmp.h", "gnu/stubs.h");
const SOURCES: &[(&str, &str)] = embed!("runtime":
    "runtime.h", "start.c", "library.c", "setjmp.c", "host_setjmp.c", "host_setjmp_libc.c", "signal_mask.c",
    "stack_guard.c", "no_exceptions.c", "no_catalogs.c", "no_main.c", "no_elision.c", "long_double.c",
    "uncaught.cpp", "tag.S");

/// crt1.o's symbols that get a new name of the same length; `start.c` defines those still in use.
const CRT1_RENAMES: [(&str, &str); 5] = [
    ("__main_void", "__lind_main"),
    ("__original_main", "__lind_cc_start"),
    ("__wasm_call_ctors", "__lind_cc_nothing"),
    ("__main_argc_argv", "$unused_argc_arg"),
    ("main", "$old"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shim {
    StaticCrt1,
    DynamicCrt1,
    Start,
    /// The executable's and the library's halves of running libraries' constructors.
    LibraryQueue,
    LibraryStart,
    Setjmp,
    /// In Asyncify mode only.
    LibcSetjmp,
    SignalMask,
    StackGuard,
    NoExceptions,
    NoCatalogs,
    NoMain,
    NoElision,
    LongDouble,
    LongjmpTag,
    CppTag,
    Uncaught,
}

impl Shim {
    /// Each compiled shim that a toolchain has, with its source and flags.
    fn recipes(toolchain: &Toolchain) -> Vec<(Self, &'static str, &'static [&'static str])> {
        let mut recipes: Vec<(_, _, &[&str])> = vec![
            (Self::Start, "start.c", &[]),
            (Self::SignalMask, "signal_mask.c", &[]),
            (Self::StackGuard, "stack_guard.c", &[]),
            (Self::NoExceptions, "no_exceptions.c", &[]),
            (Self::NoMain, "no_main.c", &[]),
        ];
        match toolchain.setjmp {
            SetjmpMode::Exceptions => recipes.extend([
                (Self::Setjmp, "setjmp.c", &[][..]),
                (Self::LongjmpTag, "tag.S", &["-DTAG=__c_longjmp"]),
                (Self::CppTag, "tag.S", &["-DTAG=__cpp_exception"]),
                (Self::Uncaught, "uncaught.cpp", &[]),
            ]),
            SetjmpMode::Asyncify => {
                recipes.extend([
                    (Self::Setjmp, "host_setjmp.c", &[][..]),
                    (Self::LibcSetjmp, "host_setjmp_libc.c", &[]),
                ]);
            }
        }
        if toolchain.profile().is_lind {
            recipes.extend([
                (Self::LibraryQueue, "library.c", &[][..]),
                (Self::LibraryStart, "library.c", &["-DLIBRARY"]),
                (Self::NoCatalogs, "no_catalogs.c", &[]),
                (Self::NoElision, "no_elision.c", &[]),
                (Self::LongDouble, "long_double.c", &[]),
            ]);
        }
        recipes
    }
}

pub fn headers(settings: &Settings) -> Result<PathBuf> {
    cache::get_or_build(settings, &format!("include-{}", cache::key(&HEADERS)), |dir| unpack(HEADERS, dir))
}

fn unpack(embedded: &[(&str, &str)], dir: &Path) -> Result<()> {
    embedded.iter().try_for_each(|(name, text)| files::write_bytes(&dir.join(name), text.as_bytes()))
}

/// The runtime objects for one clang, sysroot and setjmp mode.
pub struct Shims {
    pub dir: PathBuf,
}

impl Shims {
    pub fn get(toolchain: &Toolchain) -> Result<Self> {
        let crt1 = toolchain.sysroot.lib.join(toolchain.profile().static_crt1);
        let inputs = (
            SOURCES,
            HEADERS,
            toolchain.target_flags(),
            cache::stamp(&toolchain.llvm.clang),
            cache::stamp(&crt1),
        );
        let name = format!("shims-{}", cache::key(&inputs));
        let dir = cache::get_or_build(&toolchain.settings, &name, |dir| {
            Self { dir: dir.to_owned() }.build(toolchain)
        });
        Ok(Self { dir: dir.context("cannot build lind-cc's runtime objects")? })
    }

    pub fn path(&self, shim: Shim) -> PathBuf {
        self.dir.join(format!("{shim:?}.o"))
    }

    fn build(&self, toolchain: &Toolchain) -> Result<()> {
        toolchain.llvm.version()?;
        let sources = files::scratch()?;
        unpack(SOURCES, sources.path())?;
        Threads::claim().for_each(&Shim::recipes(toolchain), |&(shim, source, flags)| {
            let mut clang = toolchain.runtime_compiler(None);
            clang.arg("-fvisibility=hidden").args(flags).arg(sources.path().join(source));
            clang.arg("-o").arg(self.path(shim)).read().map(drop)
        })?;

        let dynamic = toolchain.profile().is_lind.then_some((Shim::DynamicCrt1, "crt1_shared.o"));
        for (shim, name) in [(Shim::StaticCrt1, toolchain.profile().static_crt1)].into_iter().chain(dynamic) {
            let original = toolchain.sysroot.lib.join(name);
            let renamed = rename_symbols((*files::read(&original)?).as_ref());
            files::write_bytes(&self.path(shim), &renamed.with_context(|| original.display().to_string())?)?;
        }
        Ok(())
    }
}

/// Copies crt1.o so that it sets libc up as the sysroot wants, and then calls our start-up code
/// rather than one particular form of `main`.
fn rename_symbols(object: &[u8]) -> Result<Vec<u8>> {
    // An undefined symbol has the name of its import.
    let mut names = Vec::new();
    for payload in Parser::new(0).parse_all(object) {
        match payload? {
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    names.push(import?.name);
                }
            }
            Payload::CustomSection(section) => {
                let KnownCustom::Linking(linking) = section.as_known() else { continue };
                for subsection in linking {
                    let Linking::SymbolTable(symbols) = subsection? else { continue };
                    for symbol in symbols {
                        if let SymbolInfo::Func { name: Some(name), .. } = symbol? {
                            names.push(name);
                        }
                    }
                }
            }
            _ => {}
        }
    }
    let mut renamed = object.to_vec();
    for name in names {
        if let Some((_, new)) = CRT1_RENAMES.iter().find(|(old, _)| *old == name) {
            let start = name.as_ptr().addr() - object.as_ptr().addr();
            renamed[start..start + name.len()].copy_from_slice(new.as_bytes());
        }
    }
    Ok(renamed)
}

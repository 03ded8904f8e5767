//! Our headers and runtime objects, built on first use from the sources in `shims/`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use wasmparser::{KnownCustom, Linking, Parser, Payload, SymbolInfo};

use super::{Profile, SetjmpMode, Settings, Toolchain, cache, embedded, libc};
use crate::lind;
use crate::system::files;
use crate::system::threads::Threads;

/// crt1.o's symbols that get a new name of the same length; `start.c` defines those still in use.
const CRT1_RENAMES: [(&str, &str); 6] = [
    ("__main_void", "__lind_main"),
    ("__original_main", "__lind_cc_start"),
    ("__wasm_call_ctors", "__lind_cc_nothing"),
    ("__main_argc_argv", "$unused_argc_arg"),
    ("main", "$old"),
    (lind::SIGNAL_CALLBACK, "__lind_cc_catch"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shim {
    StaticCrt1,
    DynamicCrt1,
    Start,
    DynamicStart,
    /// What ties a dynamic module to the loader.
    Module,
    Dlfcn,
    LibraryAtexit,
    Setjmp,
    /// In Asyncify mode only.
    LibcSetjmp,
    NoExceptions,
    SignalMask,
    StackGuard,
    ConstructorArguments,
    Destructors,
    DynamicDestructors,
    NoMain,
    ThreadLocals,
    GrateStacks,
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
            (Self::ConstructorArguments, "constructor_arguments.c", &[]),
            (Self::Destructors, "destructors.c", &[]),
            (Self::NoMain, "no_main.c", &[]),
        ];
        match toolchain.setjmp {
            SetjmpMode::Exceptions => recipes.extend([
                (Self::Setjmp, "setjmp.c", &[][..]),
                (Self::LongjmpTag, "longjmp_tag.s", &[]),
                (Self::CppTag, "cpp_tag.s", &[]),
                (Self::Uncaught, "uncaught.cpp", &[]),
            ]),
            SetjmpMode::Asyncify => {
                recipes.extend([
                    (Self::Setjmp, "host_setjmp.c", &[][..]),
                    (Self::LibcSetjmp, "host_setjmp_libc.c", &[]),
                    (Self::NoExceptions, "no_exceptions.c", &[]),
                ]);
            }
        }
        if toolchain.profile().is_lind {
            recipes.extend([
                (Self::DynamicStart, "start.c", &["-DDYNAMIC"][..]),
                (Self::DynamicDestructors, "destructors.c", &["-DDYNAMIC"]),
                (Self::Module, "module.c", &[]),
                (Self::Dlfcn, "dlfcn.c", &[]),
                (Self::LibraryAtexit, "atexit.c", &[]),
                (Self::ThreadLocals, "thread_locals.c", &[]),
                (Self::GrateStacks, "grate_stacks.c", &[]),
            ]);
        }
        recipes
    }
}

/// The folder of headers that go before the C library's.
pub fn headers(settings: &Settings, profile: &Profile) -> Result<PathBuf> {
    let name = format!("include-{}", cache::key(&(embedded::HEADERS_HASH, profile.name)));
    cache::get_or_build(settings, &name, |dir| {
        embedded::unpack("include", dir)?;
        if profile.is_lind {
            embedded::unpack("libc/include", dir)?;
            files::write_bytes(&dir.join("gnu/stubs.h"), libc::stubs_header().as_bytes())?;
        }
        Ok(())
    })
}

/// The runtime objects for one clang, sysroot and setjmp mode.
pub struct Shims {
    pub dir: PathBuf,
}

impl Shims {
    pub fn get(toolchain: &Toolchain) -> Result<Self> {
        let start_files: Vec<_> =
            Self::start_files(toolchain).into_iter().map(|(_, original)| cache::stamp(&original)).collect();
        let inputs = (
            embedded::RUNTIME_HASH,
            embedded::HEADERS_HASH,
            toolchain.target_flags(),
            cache::stamp(&toolchain.llvm.clang),
            start_files,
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

    /// What code that calls `setjmp` needs.
    pub fn setjmp_objects(&self) -> Vec<PathBuf> {
        vec![self.path(Shim::Setjmp), self.path(Shim::SignalMask)]
    }

    /// The sysroot's start files, each with the shim that is made from it.
    fn start_files(toolchain: &Toolchain) -> Vec<(Shim, PathBuf)> {
        let mut files = vec![(Shim::StaticCrt1, toolchain.sysroot.lib.join(toolchain.profile().static_crt1))];
        if toolchain.profile().is_lind {
            files.push((Shim::DynamicCrt1, toolchain.sysroot.lib.join("crt1_shared.o")));
        }
        files
    }

    fn build(&self, toolchain: &Toolchain) -> Result<()> {
        toolchain.llvm.version()?;
        let sources = files::scratch()?;
        embedded::unpack("runtime", sources.path())?;
        Threads::claim().for_each(&Shim::recipes(toolchain), |&(shim, source, flags)| {
            let mut clang = toolchain.runtime_compiler(None);
            clang.arg("-fvisibility=hidden").args(flags).arg(sources.path().join(source));
            clang.arg("-o").arg(self.path(shim)).read().map(drop)
        })?;

        for (shim, original) in Self::start_files(toolchain) {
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

//! What we build with: LLVM, a sysroot, and our own runtime pieces.

pub mod cache;
pub mod character_sets;
pub mod cxx;
mod demangle;
pub mod embedded;
pub mod libc;
pub mod libraries;
mod llvm;
pub mod machine_code;
pub mod object;
mod profile;
mod settings;
mod shims;
pub mod strip;
mod sysroot;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

pub use demangle::demangle;
pub use llvm::Llvm;
pub use profile::Profile;
pub use settings::Settings;
pub use shims::{Shim, Shims};
pub use sysroot::{LindTree, Sysroot, for_each_archive_symbol};

use crate::system::process::{Command, joined};

/// The triple that build systems know us by.
pub const TRIPLE: &str = "wasm32-unknown-linux-gnu";

/// Debian's spelling of it, which names its tools and its folders of libraries.
pub const DEBIAN_TRIPLE: &str = "wasm32-linux-gnu";

pub const CLANG_TARGET: &str = "--target=wasm32-unknown-wasip1";

/// How `setjmp` works. Everything in a process must agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SetjmpMode {
    Exceptions,
    /// The host copies the stack.
    Asyncify,
}

impl std::fmt::Display for SetjmpMode {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self {
            Self::Exceptions => "exception mode (the default)",
            Self::Asyncify => "Asyncify mode (LIND_ASYNCIFY_SETJMP)",
        })
    }
}

pub struct Toolchain {
    pub settings: Settings,
    pub llvm: Llvm,
    pub sysroot: Sysroot,
    pub setjmp: SetjmpMode,
    /// Our own headers.
    pub headers: PathBuf,
}

impl Toolchain {
    /// Finds everything that a compile needs. This runs no program, so that it costs next to nothing.
    pub fn find(settings: Settings) -> Result<Self> {
        let sysroot = Sysroot::find(&settings)?;
        let llvm = Llvm::find(settings.clang.as_deref())?;
        let setjmp = if settings.asyncify_setjmp {
            SetjmpMode::Asyncify
        } else {
            sysroot.setjmp.unwrap_or(SetjmpMode::Exceptions)
        };
        let headers = shims::headers(&settings, sysroot.profile)?;
        Ok(Self { settings, llvm, sysroot, setjmp, headers })
    }

    pub fn profile(&self) -> &'static Profile {
        self.sysroot.profile
    }

    /// The flags that every compile starts with, so that the user's can override them.
    pub fn target_flags(&self) -> Vec<OsString> {
        let mode: &[&str] = match self.setjmp {
            SetjmpMode::Exceptions => &["-fwasm-exceptions", "-mllvm", "-wasm-enable-sjlj"],
            SetjmpMode::Asyncify => &["-D__LIND_ASYNCIFY_SETJMP__", "-fno-exceptions"],
        };
        let flags = [CLANG_TARGET].iter().chain(self.profile().compile_flags).chain(mode);
        flags.map(OsString::from).collect()
    }

    /// The system header path, which goes after the user's. The C library comes last of all,
    /// behind clang's own headers.
    pub fn include_flags(&self, cxx_headers: Option<&Path>) -> Vec<OsString> {
        let installed = self.settings.installed_dirs("include");
        let early =
            cxx_headers.into_iter().chain([&*self.headers]).chain(installed.iter().map(AsRef::as_ref));
        let mut flags = vec!["-nostdlibinc".into()];
        flags.extend(early.flat_map(|dir| ["-isystem".into(), dir.into()]));
        flags.extend(["-idirafter".into(), self.sysroot.include.clone().into()]);
        // Where the cache and the root lie must not show in the output.
        for (dir, name) in [
            (Some(&*self.headers), "=/lind-cc/include"),
            (cxx_headers, "=/lind-cc/include/c++"),
            (self.settings.package_root.as_deref(), "="),
        ] {
            if let Some(dir) = dir {
                flags.push([joined("-ffile-prefix-map=", dir), name.into()].into_iter().collect());
            }
        }
        flags
    }

    /// Clang, set up to compile a piece of a runtime library.
    pub fn runtime_compiler(&self, cxx_headers: Option<&Path>) -> Command {
        let mut command = Command::new(&self.llvm.clang);
        command.args(self.target_flags()).args(self.include_flags(cxx_headers)).args(["-c", "-O2", "-w"]);
        command
    }

    /// The folders that `-l` searches after the user's.
    pub fn library_dirs(&self) -> Vec<PathBuf> {
        self.settings.installed_dirs("lib").into_iter().chain([self.sysroot.lib.clone()]).collect()
    }

    /// compiler-rt's archive of helper functions.
    pub fn builtins(&self) -> Result<PathBuf> {
        const FLAT_NAME: &str = "libclang_rt.builtins-wasm32.a";
        let mut candidates: Vec<PathBuf> = self.settings.builtins.iter().cloned().collect();
        if candidates.is_empty() {
            candidates.extend(
                self.sysroot.tree.as_ref().map(|tree| tree.root.join("src/glibc/wasi").join(FLAT_NAME)),
            );
            candidates.push(self.sysroot.lib.join(FLAT_NAME));
            for resources in self.llvm.resource_dirs() {
                candidates
                    .extend(["wasi", "wasip1"].map(|os| resources.join("lib").join(os).join(FLAT_NAME)));
                candidates.push(resources.join("lib/wasm32-unknown-wasip1/libclang_rt.builtins.a"));
            }
        }
        match candidates.iter().find(|path| path.is_file()) {
            Some(found) => Ok(found.clone()),
            None => bail!(
                "cannot find the wasm32 builtins library; looked for:{}\n\
                 Install it (Debian: libclang-rt-19-dev-wasm32), or set LIND_BUILTINS to the archive.",
                listing(&candidates)
            ),
        }
    }

    /// Changes whenever a default that the command line does not show does.
    pub fn fingerprint(&self) -> String {
        let Settings { flags, .. } = &self.settings;
        let cxx = cxx::headers(self);
        let identity =
            (self.target_flags(), self.include_flags(cxx.as_deref()), flags, cache::stamp(&self.llvm.clang));
        cache::key(&(identity, env!("CARGO_PKG_VERSION")))
    }
}

/// Paths for an error message, one on each line.
fn listing(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| format!("\n  {}", path.display())).collect()
}

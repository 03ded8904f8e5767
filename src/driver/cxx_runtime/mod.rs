//! The libraries of the C++ runtime, built on first use and cached by what they are made from.
//!
//! | Part | Is made again after a change of |
//! |---|---|
//! | The archives, which take minutes | The sources, the sysroot's headers or ours, or how we compile C++ |
//! | libc++.so, which takes seconds | The archives, the C library, or any part of lind-cc |

mod archives;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::invocation::Invocation;
use super::link::{Input, Position, Request};
use crate::toolchain::cxx::{SONAME, Sources};
use crate::toolchain::libc::Libc;
use crate::toolchain::{Toolchain, cache, embedded};

const ARCHIVE: &str = "libc++.a";
const UNWINDER: &str = "libunwind.a";

pub struct CxxRuntime {
    pub sources: Sources,
    archives: OnceCell<PathBuf>,
}

impl CxxRuntime {
    /// `None` until `lind-toolchain build-cxx` has run. This builds nothing, and costs next to nothing.
    pub fn find(toolchain: &Toolchain) -> Option<Self> {
        Sources::find(toolchain).map(|sources| Self { sources, archives: OnceCell::new() })
    }

    /// libc++, libc++abi and the exception tag.
    pub fn archive(&self, toolchain: &Toolchain) -> Result<PathBuf> {
        Ok(self.archives(toolchain)?.join(ARCHIVE))
    }

    /// Each module needs its own copy of this: landing pads share a thread-local variable with it,
    /// and those cannot be imported.
    pub fn unwinder(&self, toolchain: &Toolchain) -> Result<PathBuf> {
        Ok(self.archives(toolchain)?.join(UNWINDER))
    }

    /// The archive as a shared library, alone in its folder.
    pub fn shared_library(&self, toolchain: &Toolchain) -> Result<PathBuf> {
        let name = self.shared_name(&Libc::get(toolchain)?);
        let dir = cache::get_or_build(&toolchain.settings, &name, |dir| {
            link_shared(toolchain, self.archives(toolchain)?, &dir.join(SONAME))
        });
        Ok(dir.with_context(|| format!("cannot link {SONAME}"))?.join(SONAME))
    }

    /// The same, if it is there already.
    pub fn built_shared_library(&self, toolchain: &Toolchain, libc: &Libc) -> Option<PathBuf> {
        cache::find(&toolchain.settings, &self.shared_name(libc)).map(|dir| dir.join(SONAME))
    }

    /// The C library's name stands for the sysroot.
    fn shared_name(&self, libc: &Libc) -> String {
        let key = cache::key(&(self.sources.dir.file_name(), libc.dir.file_name(), embedded::PROGRAM_HASH));
        format!("cxx-shared-{key}")
    }

    /// Builds all that is missing, and returns the folders of the cache that a link looks into.
    pub fn build(&self, toolchain: &Toolchain) -> Result<Vec<PathBuf>> {
        let mut folders = vec![self.archives(toolchain)?.to_owned()];
        folders.extend(cache::tree_key(&toolchain.settings, &toolchain.sysroot.include)?.entry);
        if toolchain.profile().is_lind {
            folders.extend(self.shared_library(toolchain)?.parent().map(Path::to_owned));
        }
        Ok(folders)
    }

    /// Whether anything has needed the archives yet.
    pub fn is_built(&self, toolchain: &Toolchain) -> Result<bool> {
        Ok(cache::find(&toolchain.settings, &self.archives_name(toolchain)?).is_some())
    }

    /// Clang is no part of the key: any version can use what another built.
    fn archives_name(&self, toolchain: &Toolchain) -> Result<String> {
        let key = cache::key(&(
            self.sources.dir.file_name(),
            cache::tree_key(&toolchain.settings, &toolchain.sysroot.include)?.key,
            toolchain.target_flags(),
            embedded::HEADERS_HASH,
            embedded::CXX_HASH,
        ));
        Ok(format!("cxx-archives-{key}"))
    }

    fn archives(&self, toolchain: &Toolchain) -> Result<&Path> {
        if let Some(dir) = self.archives.get() {
            return Ok(dir);
        }
        let dir = cache::get_or_build(&toolchain.settings, &self.archives_name(toolchain)?, |dir| {
            archives::build(toolchain, &self.sources, dir)
        });
        let dir = dir.context("cannot build the C++ runtime")?;
        Ok(self.archives.get_or_init(|| dir))
    }
}

fn link_shared(toolchain: &Toolchain, archives: &Path, output: &Path) -> Result<()> {
    let whole = Position { whole_archive: true, ..Position::default() };
    let request = Request {
        inputs: vec![
            (Input::File(archives.join(ARCHIVE)), whole),
            (Input::File(archives.join(UNWINDER)), Position::default()),
        ],
        output: Some(output.to_owned()),
        soname: Some(SONAME.into()),
        is_shared: true,
        check_undefined: Some(true),
        ..Request::default()
    };
    super::link_only(toolchain, &Invocation::default(), request)
}

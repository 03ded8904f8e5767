//! Where the C++ runtime is: LLVM's libc++, libc++abi and libunwind, built with exceptions.

use std::path::{Path, PathBuf};

use super::{Settings, Toolchain, cache};

pub const SONAME: &str = "libc++.so";

/// Goes up when a runtime built earlier no longer fits what the driver links it with, or may
/// hold a miscompile that is repaired now.
const REVISION: u32 = 3;

pub struct Runtime {
    pub dir: PathBuf,
}

impl Runtime {
    /// The name of its folder. Any clang can use what another built.
    pub fn name(toolchain: &Toolchain) -> String {
        Self::name_for(&toolchain.sysroot.lib)
    }

    fn name_for(sysroot_lib: &Path) -> String {
        format!("cxx-{}", cache::key(&(REVISION, sysroot_lib.canonicalize().ok())))
    }

    pub fn find(toolchain: &Toolchain) -> Option<Self> {
        Self::find_for(&toolchain.settings, &toolchain.sysroot.lib)
    }

    pub fn find_for(settings: &Settings, sysroot_lib: &Path) -> Option<Self> {
        cache::find(settings, &Self::name_for(sysroot_lib)).map(|dir| Self { dir })
    }

    pub fn headers(&self) -> PathBuf {
        self.dir.join("include")
    }

    /// libc++, libc++abi and the exception tag.
    pub fn archive(&self) -> PathBuf {
        self.dir.join("libc++.a")
    }

    /// The same as a shared library.
    pub fn shared_library(&self) -> PathBuf {
        self.dir.join(SONAME)
    }

    /// Each module needs its own copy of this: landing pads share a thread-local variable with it,
    /// and those cannot be imported.
    pub fn unwinder(&self) -> PathBuf {
        self.dir.join("libunwind.a")
    }
}

/// The headers of the runtime, or else those of the sysroot's own libc++.
pub fn headers(toolchain: &Toolchain) -> Option<PathBuf> {
    let in_sysroot =
        [toolchain.sysroot.include.join("c++/v1"), toolchain.sysroot.root.join("include/c++/v1")];
    Runtime::find(toolchain)
        .map(|runtime| runtime.headers())
        .or_else(|| in_sysroot.into_iter().find(|dir| dir.is_dir()))
}

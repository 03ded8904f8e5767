//! Where the sources of the C++ runtime are: LLVM's libc++, libc++abi and libunwind, and parts of compiler-rt.
//!
//! `lind-toolchain build-cxx` keeps them. Nothing in them depends on a sysroot or on our version, so
//! they outlast an upgrade, and the driver builds the libraries from them whenever it lacks these.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Toolchain, cache};
use crate::system::files;

pub const SONAME: &str = "libc++.so";

pub const NOT_BUILT: &str = "the C++ runtime is not built.\n\
    Build it once with `lind-toolchain build-cxx LLVM_SOURCE`, and compile again.";

/// A file beside the cache's folders, with the name of the one that holds the sources in use.
const CHOICE: &str = "cxx-sources";

pub struct Sources {
    /// Laid out as LLVM's tree is, but with all public headers in one folder.
    pub dir: PathBuf,
}

impl Sources {
    pub fn find(toolchain: &Toolchain) -> Option<Self> {
        cache::places(&toolchain.settings).find_map(|place| {
            let dir = place.join(std::fs::read_to_string(place.join(CHOICE)).ok()?);
            dir.is_dir().then_some(Self { dir })
        })
    }

    /// Copies them into `place`, a cache or a prefix's counterpart of one, and makes them those in use.
    pub fn keep_in(&self, place: &Path) -> Result<()> {
        let name = format!("{CHOICE}-{}", cache::content_key(&self.dir)?);
        cache::build_in(place, &name, |copy| files::copy_tree(&self.dir, copy))?;
        files::write_bytes(&place.join(CHOICE), name.as_bytes())
    }

    pub fn headers(&self) -> PathBuf {
        self.dir.join("include")
    }
}

pub fn headers(toolchain: &Toolchain) -> Option<PathBuf> {
    Sources::find(toolchain).map(|sources| sources.headers())
}

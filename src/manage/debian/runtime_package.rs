//! The package that stands for what the toolchain and the runtime supply, so that dependencies on it hold.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use anyhow::Result;

use super::ARCHITECTURE;
use super::repository::Repository;
use crate::system::files;
use crate::system::process::Command;
use crate::toolchain::DEBIAN_TRIPLE;
use crate::toolchain::libraries::MODULE_MAGIC;

pub const NAME: &str = "lind-runtime";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// An empty library of the package. Each stand-in needs it, so that dpkg-shlibdeps names the package.
pub const MARKER: &str = "liblind.so.1";

/// The versions are those of Lind's glibc and of our C++ runtime. lindfs has the time zones, and this
/// machine's dpkg and its tools work on a root from outside.
const PROVIDED: &str = "libc6 (= 2.39), libc6-dev (= 2.39), libc-dev (= 2.39), linux-libc-dev (= 6.1), \
                        libc++1 (= 1:19), libc++-dev (= 1:19), libstdc++-dev, tzdata, dpkg (= 1.21.22), \
                        dpkg-dev (= 1.21.22)";

pub fn add_to(repository: &Repository) -> Result<()> {
    let control = format!(
        "Package: {NAME}\nVersion: {VERSION}\nArchitecture: {ARCHITECTURE}\nMulti-Arch: foreign\n\
         Maintainer: lind-cc\nSection: libs\nPriority: required\nProvides: {PROVIDED}\n\
         Description: stands for the C and C++ libraries that lind-cc supplies\n"
    );
    if repository.is_current(NAME, &control)? {
        return Ok(());
    }
    let scratch = files::scratch()?;
    let tree = scratch.path().join(NAME);
    files::write_bytes(&tree.join("DEBIAN/control"), control.as_bytes())?;
    files::write_bytes(&tree.join("DEBIAN/shlibs"), format!("liblind 1 {NAME} (>= {VERSION})\n").as_bytes())?;
    files::write_bytes(&tree.join("usr/lib").join(DEBIAN_TRIPLE).join(MARKER), MODULE_MAGIC)?;
    // The user's umask must not show.
    for entry in walkdir::WalkDir::new(&tree) {
        let path = entry?.into_path();
        fs::set_permissions(&path, Permissions::from_mode(if path.is_dir() { 0o755 } else { 0o644 }))?;
    }
    let package = scratch.path().join(format!("{NAME}_{VERSION}_{ARCHITECTURE}.deb"));
    let mut pack = Command::new("env");
    pack.args(["SOURCE_DATE_EPOCH=1", "dpkg-deb", "--root-owner-group", "--build"])
        .args([&tree, &package])
        .read()?;
    repository.add_own(NAME, package, &control)
}

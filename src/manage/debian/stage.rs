//! The folder in which a step works. In the step's mount namespace it always has the same plain path,
//! so that no file name needs quoting, and none shows in what is built.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::ARCHITECTURE;
use crate::system::files;

/// Outside the namespaces it stays empty.
const MOUNT_POINT: &str = "/var/tmp/lind-deb";

/// Within the stage: dpkg's data with our architecture, and the installed packages.
pub const TABLES: &str = "dpkg";
pub const ROOT: &str = "root";

/// Returns the path that the stage is to be mounted on.
pub fn mount_point() -> Result<&'static Path> {
    files::create_dir(Path::new(MOUNT_POINT))?;
    Ok(Path::new(MOUNT_POINT))
}

pub fn path(name: &str) -> PathBuf {
    Path::new(MOUNT_POINT).join(name)
}

/// Writes a copy of dpkg's data that knows wasm32, for `DPKG_DATADIR`.
pub fn write_architecture_tables(stage: &Path) -> Result<()> {
    let tables = stage.join(TABLES);
    files::copy_tree(Path::new("/usr/share/dpkg"), &tables).context("Debian's dpkg-dev is not installed")?;
    let processors = std::fs::read_to_string(tables.join("cputable"))?;
    // Debian's name, GNU's name, a pattern for config.guess, the bits and the byte order.
    let ours = format!("{ARCHITECTURE}\t{ARCHITECTURE}\t{ARCHITECTURE}\t32\tlittle\n");
    files::write_bytes(&tables.join("cputable"), (processors + &ours).as_bytes())
}

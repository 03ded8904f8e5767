//! An unpacked source package.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::control::{self, Paragraph, field};
use crate::system::files;

pub struct Source {
    pub dir: PathBuf,
    pub name: String,
    pub binaries: Vec<Paragraph>,
}

impl Source {
    pub fn read(dir: &Path) -> Result<Self> {
        for name in ["debian/control", "debian/changelog", "debian/rules"] {
            ensure!(
                dir.join(name).is_file(),
                "{} is no unpacked source package: it has no {name}",
                dir.display()
            );
        }
        let file = dir.join("debian/control");
        let mut binaries = control::parse(&String::from_utf8_lossy(&files::read_text(&file)?))
            .with_context(|| file.display().to_string())?;
        ensure!(binaries.len() > 1, "{} describes no binary package", file.display());
        let name = field(&binaries.remove(0), "Source").to_owned();
        // It names our folders, too.
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "+-.".contains(letter);
        ensure!(
            name.starts_with(|letter: char| letter.is_ascii_alphanumeric()) && name.chars().all(is_allowed),
            "{} has no valid Source field",
            file.display()
        );
        Ok(Self { dir: dir.canonicalize()?, name, binaries })
    }

    /// Where its binary packages go.
    pub fn parent(&self) -> &Path {
        self.dir.parent().unwrap_or(&self.dir)
    }

    /// Whether its packages for all architectures are built too. Most are manuals, which need large tools,
    /// and Debian's own copies would do. So they are built only if a system cannot do without one.
    pub fn needs_independent_packages(&self) -> bool {
        let (independent, ours): (Vec<_>, Vec<_>) =
            self.binaries.iter().partition(|package| field(package, "Architecture") == "all");
        let required: HashSet<&str> =
            ours.iter().flat_map(|package| control::required_names(package)).collect();
        let is_needed = |package: &&Paragraph| {
            required.contains(field(package, "Package")) || field(package, "Essential") == "yes"
        };
        ours.is_empty() || independent.iter().any(is_needed)
    }

    /// Feeds every name, mode and byte of the tree to the hash.
    pub fn hash_into(&self, hash: &mut blake3::Hasher) -> Result<()> {
        for entry in walkdir::WalkDir::new(&self.dir).sort_by_file_name() {
            let entry = entry?;
            hash.update(entry.path().strip_prefix(&self.dir)?.as_os_str().as_bytes());
            let status = std::fs::symlink_metadata(entry.path())?;
            hash.update(&status.permissions().mode().to_le_bytes());
            if status.is_symlink() {
                hash.update(std::fs::read_link(entry.path())?.as_os_str().as_bytes());
            } else if status.is_file() {
                hash.update(&status.len().to_le_bytes()).update_reader(std::fs::File::open(entry.path())?)?;
            }
        }
        Ok(())
    }
}

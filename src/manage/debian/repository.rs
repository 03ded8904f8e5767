//! A flat apt repository: binary packages, and the index `Packages`.
//!
//! Its folder `lind-deb` has, for each source, the log `NAME.log`, the part `NAME.packages` of the index,
//! the hash `NAME.inputs` of what that was built from, and the folder `NAME.work` of a build that failed.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};

use super::control::{self, Paragraph, field};
use crate::system::files;
use crate::system::process::Command;

pub const INDEX: &str = "Packages";
const RECORDS: &str = "lind-deb";

pub struct Repository {
    pub dir: PathBuf,
    /// Held while the index changes.
    writing: Mutex<()>,
    _lock: File,
}

impl Repository {
    /// Only one run at a time can have it.
    pub fn open(dir: &Path) -> Result<Self> {
        files::create_dir(&dir.join(RECORDS))?;
        let lock = File::open(dir.join(RECORDS))?;
        lock.try_lock().ok().with_context(|| format!("another run is building into {}", dir.display()))?;
        Ok(Self { dir: dir.canonicalize()?, writing: Mutex::new(()), _lock: lock })
    }

    /// One of the records of a source.
    pub fn record(&self, source: &str, kind: &str) -> PathBuf {
        self.dir.join(RECORDS).join(format!("{source}.{kind}"))
    }

    pub fn packages(&self) -> Result<Vec<Paragraph>> {
        read_index(&self.dir.join(INDEX))
    }

    pub fn packages_of(&self, source: &str) -> Result<Vec<Paragraph>> {
        read_index(&self.record(source, "packages"))
    }

    /// Whether the source's packages are here, and were built from these inputs.
    pub fn is_current(&self, source: &str, inputs: &str) -> Result<bool> {
        let is_here = |package: &Paragraph| self.dir.join(field(package, "Filename")).is_file();
        Ok(fs::read_to_string(self.record(source, "inputs")).is_ok_and(|recorded| recorded == inputs)
            && self.packages_of(source)?.iter().all(is_here))
    }

    /// Takes the binary packages, in the place of the source's earlier ones, into the folder `below` of ours.
    fn add_below(&self, below: &Path, source: &str, packages: &[PathBuf], inputs: &str) -> Result<()> {
        // dpkg-scanpackages takes a whole tree, so it gets one with nothing else.
        let scratch = files::scratch()?;
        for package in packages {
            let name = below.join(package.file_name().unwrap_or_default());
            files::copy(package, &self.dir.join(&name))?;
            files::copy(package, &scratch.path().join(&name))?;
        }
        let index =
            Command::new("env").arg("-C").arg(scratch.path()).args(["dpkg-scanpackages", "."]).read()?;

        let _writing = self.writing.lock().unwrap_or_else(PoisonError::into_inner);
        files::write_bytes(&self.record(source, "packages"), format!("{index}\n\n").as_bytes())?;
        let mut parts: Vec<PathBuf> =
            fs::read_dir(self.dir.join(RECORDS))?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
        parts.retain(|path| path.extension().is_some_and(|kind| kind == "packages"));
        parts.sort();
        let parts: Vec<Vec<u8>> = parts.iter().map(fs::read).collect::<Result<_, _>>()?;
        files::write_bytes(&self.dir.join(INDEX), &parts.concat())?;
        files::write_bytes(&self.record(source, "inputs"), inputs.as_bytes())
    }

    pub fn add(&self, source: &str, packages: &[PathBuf], inputs: &str) -> Result<()> {
        self.add_below(Path::new(""), source, packages, inputs)
    }

    /// For a package that the user has not asked for, and which so stays among the records.
    pub fn add_own(&self, name: &str, package: PathBuf, inputs: &str) -> Result<()> {
        self.add_below(Path::new(RECORDS), name, &[package], inputs)
    }
}

fn read_index(path: &Path) -> Result<Vec<Paragraph>> {
    if !path.exists() {
        return Ok(Vec::new());
    }
    control::parse(&String::from_utf8_lossy(&fs::read(path)?)).with_context(|| path.display().to_string())
}

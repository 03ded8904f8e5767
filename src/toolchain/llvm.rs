//! Finding clang, and the other LLVM tools of its version.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::system::process::Command;

const OLDEST: u32 = 18;
/// The highest version that is looked for by name, as in `clang-22`.
const NEWEST: u32 = 30;

pub struct Llvm {
    pub clang: PathBuf,
    /// The folder that clang really lies in, with links followed.
    bin: PathBuf,
}

impl Llvm {
    pub fn find(chosen: Option<&Path>) -> Result<Self> {
        if let Some(chosen) = chosen {
            let clang = which::which(chosen).ok();
            let clang = clang
                .with_context(|| format!("LIND_CLANG is {}, which is not a program", chosen.display()))?;
            let llvm = Self::at(clang)?;
            llvm.installed_version().map(|version| llvm.check(version)).transpose()?;
            return Ok(llvm);
        }
        // The oldest comes first, as the closest to the one that built Lind's libc.
        let names = ["clang".to_owned()]
            .into_iter()
            .chain((OLDEST..=NEWEST).map(|version| format!("clang-{version}")));
        let mut found = names.filter_map(|name| Self::at(which::which(name).ok()?).ok());
        found.find(|llvm| llvm.installed_version() >= Some(OLDEST)).with_context(|| {
            format!(
                "cannot find clang {OLDEST} or newer; looked for clang and clang-{OLDEST} to clang-{NEWEST} on PATH.\n\
                 Install it (Debian: clang-19 lld-19 llvm-19), or set LIND_CLANG to the program."
            )
        })
    }

    fn at(clang: PathBuf) -> Result<Self> {
        let bin = clang.canonicalize()?.parent().unwrap_or(Path::new("/")).to_owned();
        Ok(Self { clang, bin })
    }

    fn resource_parent(&self) -> PathBuf {
        self.bin.with_file_name("lib").join("clang")
    }

    /// The version that the layout of the installation shows, which is quicker than asking.
    fn installed_version(&self) -> Option<u32> {
        let dirs = std::fs::read_dir(self.resource_parent()).ok()?;
        dirs.filter_map(|dir| major(dir.ok()?.file_name().to_str()?)).max()
    }

    pub fn version(&self) -> Result<u32> {
        let version = match self.installed_version() {
            Some(version) => version,
            None => major(&Command::new(&self.clang).arg("-dumpversion").read()?)
                .context("clang did not tell its version")?,
        };
        self.check(version)
    }

    fn check(&self, version: u32) -> Result<u32> {
        if version < OLDEST {
            bail!(
                "{} is clang {version}, but {OLDEST} or newer is needed; set LIND_CLANG to one",
                self.clang.display()
            );
        }
        Ok(version)
    }

    /// A tool such as `wasm-ld` or `llvm-ar`.
    pub fn tool(&self, name: &str) -> Result<PathBuf> {
        let sibling = self.bin.join(name);
        if sibling.is_file() {
            return Ok(sibling);
        }
        let version = self.version()?;
        which::which(format!("{name}-{version}")).or_else(|_| which::which(name)).ok().with_context(|| {
            format!(
                "cannot find {name}; looked for {}, and for {name}-{version} and {name} on PATH.\n\
                 Install it (Debian: lld-{version} and llvm-{version}).",
                sibling.display()
            )
        })
    }

    /// This clang's resource folder, then those of others on the system: runtime libraries for
    /// wasm32 are packaged apart, and any version's will do.
    pub fn resource_dirs(&self) -> Vec<PathBuf> {
        let own = self.installed_version().map(|version| self.resource_parent().join(version.to_string()));
        let others = glob::glob("/usr/lib/llvm-*/lib/clang/[0-9][0-9]").into_iter().flatten().flatten();
        own.into_iter().chain(others).collect()
    }
}

fn major(version: &str) -> Option<u32> {
    version.split('.').next()?.parse().ok()
}

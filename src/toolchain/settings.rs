//! The settings, from the environment or else from the file of an installed prefix.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::{DEBIAN_TRIPLE, TRIPLE};
use crate::system::files;

const FORMAT: &str = "1";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub root: Option<PathBuf>,
    pub sysroot: Option<PathBuf>,
    pub clang: Option<PathBuf>,
    pub builtins: Option<PathBuf>,
    pub asyncify_setjmp: bool,
    pub flags: Vec<OsString>,
    pub launcher: Vec<OsString>,
    /// The installed prefix that we run from.
    pub prefix: Option<PathBuf>,
    /// A folder into which Debian packages were installed. It is never stored.
    pub package_root: Option<PathBuf>,
}

impl Settings {
    /// Within an installed prefix. It has one `NAME=value` on each line, quoted as for a shell.
    pub const FILE: &str = "etc/lind-cc.conf";
    pub const PACKAGE_ROOT_VARIABLE: &str = "LIND_PACKAGE_ROOT";

    pub fn load() -> Result<Self> {
        let exe = std::env::current_exe()?;
        let prefix = exe.ancestors().nth(2).filter(|prefix| prefix.join(Self::FILE).is_file());
        let stored =
            prefix.map(|prefix| read_file(&prefix.join(Self::FILE))).transpose()?.unwrap_or_default();
        let from_file =
            |name: &str| stored.iter().rfind(|entry| entry.0 == name).map(|entry| entry.1.clone());
        let get =
            |name: &str| std::env::var_os(name).or_else(|| from_file(name)).filter(|value| !value.is_empty());
        let words = |name: &str| {
            let words = shlex::bytes::split(get(name).unwrap_or_default().as_bytes());
            let words = words.with_context(|| format!("{name} has an unclosed quote"))?;
            anyhow::Ok(words.into_iter().map(OsString::from_vec).collect())
        };
        // A tree from the environment brings its own sysroot, which beats the file's.
        let tree_is_new =
            std::env::var_os("LIND_WASM_ROOT").is_some_and(|root| Some(root) != from_file("LIND_WASM_ROOT"));
        let sysroot =
            get("LIND_SYSROOT").filter(|_| !tree_is_new || std::env::var_os("LIND_SYSROOT").is_some());
        Ok(Self {
            root: get("LIND_WASM_ROOT").map(Into::into),
            sysroot: sysroot.map(Into::into),
            clang: get("LIND_CLANG").map(Into::into),
            builtins: get("LIND_BUILTINS").map(Into::into),
            asyncify_setjmp: get("LIND_ASYNCIFY_SETJMP").is_some(),
            flags: words("LIND_CC_FLAGS")?,
            launcher: words("LIND_CC_LAUNCHER")?,
            prefix: prefix.map(Path::to_owned),
            package_root: get(Self::PACKAGE_ROOT_VARIABLE).map(std::path::absolute).transpose()?,
        })
    }

    /// Writes the settings into `prefix`, with paths made absolute.
    pub fn store(&self, prefix: &Path) -> Result<()> {
        let quoter = shlex::bytes::Quoter::new();
        let path = |path: &Option<PathBuf>| {
            let absolute = path.as_deref().map(std::path::absolute).transpose();
            absolute.map(|path| path.unwrap_or_default().into_os_string().into_vec())
        };
        let words = |words: &[OsString]| quoter.join(words.iter().map(|word| word.as_bytes()));
        let entries = [
            ("FORMAT", FORMAT.into()),
            ("LIND_WASM_ROOT", path(&self.root)?),
            ("LIND_SYSROOT", path(&self.sysroot)?),
            ("LIND_CLANG", path(&self.clang)?),
            ("LIND_BUILTINS", path(&self.builtins)?),
            ("LIND_ASYNCIFY_SETJMP", if self.asyncify_setjmp { "1" } else { "" }.into()),
            ("LIND_CC_FLAGS", words(&self.flags)?),
            ("LIND_CC_LAUNCHER", words(&self.launcher)?),
        ];
        let mut text =
            b"# Settings of lind-cc. A variable of the same name in the environment wins.\n".to_vec();
        for (name, value) in entries {
            text.extend([name.as_bytes(), b"=", &quoter.quote(&value)?, b"\n"].concat());
        }
        files::write_bytes(&prefix.join(Self::FILE), &text)
    }

    /// Where users install the libraries that they build, for later builds to find.
    pub fn search_prefix(&self) -> Option<PathBuf> {
        match &self.package_root {
            Some(root) => Some(root.join("usr")),
            None => self.prefix.as_ref().map(|prefix| prefix.join(TRIPLE)),
        }
    }

    /// The search prefix's `include` or `lib`, after Debian's folder for the architecture in it.
    pub fn installed_dirs(&self, name: &str) -> Vec<PathBuf> {
        match self.search_prefix().map(|prefix| prefix.join(name)) {
            Some(dir) if self.package_root.is_some() => vec![dir.join(DEBIAN_TRIPLE), dir],
            dir => dir.into_iter().collect(),
        }
    }
}

fn read_file(path: &Path) -> Result<Vec<(String, OsString)>> {
    let words = shlex::bytes::split(&files::read_text(path)?);
    let mut entries = Vec::new();
    for word in words.with_context(|| format!("{} has an unclosed quote", path.display()))? {
        let Some(equals) = word.iter().position(|&byte| byte == b'=') else {
            bail!("{}: expected NAME=value, found `{}`", path.display(), String::from_utf8_lossy(&word));
        };
        entries.push((
            String::from_utf8_lossy(&word[..equals]).into_owned(),
            OsString::from_vec(word[equals + 1..].to_vec()),
        ));
    }
    match entries.iter().find(|entry| entry.0 == "FORMAT") {
        Some((_, format)) if format != FORMAT => {
            bail!("{} has format {}, which needs a newer lind-cc", path.display(), format.display())
        }
        _ => Ok(entries),
    }
}

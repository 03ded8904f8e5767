//! The programs in `tests/cases`. A file becomes one by being there with its `.out`.
//!
//! `NAME.needed.c` is a library that the program links with, and `NAME.plugin.c` one that it opens
//! as `./plugin.so`; both may be `.cpp` too. The first line may end in `Flags:` and flags for all three.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

/// Headers for things that WASI lacks.
const POSIX_HEADERS: [&str; 8] = [
    "<signal.h>",
    "<csignal>",
    "<pthread.h>",
    "<thread>",
    "<sys/wait.h>",
    "<malloc.h>",
    "<dlfcn.h>",
    "<unistd.h>",
];

#[derive(Clone)]
pub struct Case {
    pub name: String,
    pub source: PathBuf,
    pub needed: Option<PathBuf>,
    pub plugin: Option<PathBuf>,
}

pub fn is_cxx(source: &Path) -> bool {
    source.extension().is_some_and(|extension| extension == "cpp")
}

impl Case {
    pub fn all() -> Result<Vec<Self>> {
        let mut cases = Vec::new();
        for expected in
            glob::glob(&format!("{}/tests/cases/*.out", glob::Pattern::escape(env!("CARGO_MANIFEST_DIR"))))?
        {
            let expected = expected?;
            let part = |role: &str| {
                ["c", "cpp"]
                    .into_iter()
                    .map(|language| expected.with_extension(format!("{role}{language}")))
                    .find(|path| path.exists())
            };
            let name = expected.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let source = part("").ok_or_else(|| anyhow::anyhow!("{name} has no source"))?;
            cases.push(Self { name, source, needed: part("needed."), plugin: part("plugin.") });
        }
        Ok(cases)
    }

    pub fn flags(&self) -> Result<Vec<String>> {
        let text = std::fs::read_to_string(&self.source)?;
        let flags = text.lines().next().and_then(|line| line.split_once("Flags:")).unwrap_or_default().1;
        Ok(flags.trim_end_matches("*/").split_whitespace().map(String::from).collect())
    }

    pub fn has_libraries(&self) -> bool {
        self.needed.is_some() || self.plugin.is_some()
    }

    pub fn runs_on_wasi(&self) -> Result<bool> {
        let text = std::fs::read_to_string(&self.source)?;
        Ok(!self.has_libraries()
            && !self.name.starts_with("libc_")
            && !POSIX_HEADERS.iter().any(|header| text.contains(header)))
    }

    pub fn check(&self, printed: &str) -> Result<()> {
        let expected = std::fs::read_to_string(self.source.with_extension("out"))?;
        ensure!(printed == expected, "expected:\n{expected}\nbut it printed:\n{printed}");
        Ok(())
    }
}

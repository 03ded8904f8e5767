//! Decides which of a dynamic module's exports stay, from the GNU flags that wasm-ld lacks.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::request::ExportRequest;
use super::version_script::VersionScript;
use crate::system::files;
use crate::toolchain::for_each_archive_symbol;

pub struct ExportFilter {
    script: VersionScript,
    /// For an executable that exports just these.
    listed: Option<VersionScript>,
    /// For a library that lets other modules override just these.
    overridable: Option<VersionScript>,
    from_excluded_archives: HashSet<Vec<u8>>,
}

impl ExportFilter {
    /// `exports_all` tells whether every visible symbol is exported to begin with.
    pub fn new(request: &ExportRequest, exports_all: bool, inputs: &[(PathBuf, bool)]) -> Result<Self> {
        let text =
            |path: &Path| files::read_text(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let add_scripts = |script: &mut VersionScript, paths: &[PathBuf]| {
            paths.iter().try_for_each(|path| {
                script.add_script(&text(path)?).with_context(|| path.display().to_string())
            })
        };
        let mut script = VersionScript::default();
        add_scripts(&mut script, &request.version_scripts)?;

        let mut listed = VersionScript::default();
        add_scripts(&mut listed, &request.dynamic_lists)?;
        request.patterns.iter().try_for_each(|pattern| listed.add_pattern(pattern, false, true))?;
        let has_list = !request.dynamic_lists.is_empty() || !request.patterns.is_empty();

        let mut from_excluded_archives = HashSet::new();
        for (path, _) in
            inputs.iter().filter(|input| input.0.extension().is_some_and(|extension| extension == "a"))
        {
            let names = [path.file_name(), path.file_stem(), Some("ALL".as_ref())];
            if request.excluded_archives.iter().any(|excluded| names.contains(&Some(excluded.as_ref()))) {
                for_each_archive_symbol(path, |symbol| _ = from_excluded_archives.insert(symbol.to_vec()))?;
            }
        }
        let (listed, overridable) = match exports_all {
            false => (has_list.then_some(listed), None),
            true => (None, request.binds_unlisted.then_some(listed)),
        };
        Ok(Self { script, listed, overridable, from_excluded_archives })
    }

    /// Whether the linker must export everything, for this filter to choose from.
    pub fn needs_all_exported(&self) -> bool {
        self.listed.is_some()
    }

    /// Whether a library's dynamic list names the symbol. `None` if it has no list.
    pub fn is_listed(&self, symbol: &str) -> Option<bool> {
        self.overridable.as_ref().map(|list| list.is_global(symbol) == Some(true))
    }

    pub fn hides(&self, symbol: &str) -> bool {
        let unlisted = self.listed.as_ref().is_some_and(|listed| listed.is_global(symbol) != Some(true));
        unlisted || self.makes_local(symbol)
    }

    /// Whether the symbol is hidden even from a library that asks for it.
    pub fn makes_local(&self, symbol: &str) -> bool {
        self.script.is_global(symbol) == Some(false)
            || self.from_excluded_archives.contains(symbol.as_bytes())
    }
}

//! Programs as Lind's own toolchain makes and starts them.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use crate::measure::run;
use crate::support::{self, Tools};

/// A program from `lind_compile`, which runs on the `libc.so` in lindfs.
pub struct PeerBuild {
    tools: Tools,
    lind_run: PathBuf,
    /// As Lind knows it.
    program: PathBuf,
    folder: TempDir,
}

impl PeerBuild {
    pub fn new(tools: &Tools, root: &Path, source: &Path, clang_args: &[&str]) -> Result<Self> {
        let folder = tempfile::tempdir_in(root.join("lindfs/tmp"))?;
        let inside = folder.path().strip_prefix(root.join("lindfs"))?.to_owned();
        let mut lind_compile =
            tools.configure(Command::new(root.join("scripts/bin/lind_compile")), folder.path());
        // The script takes the first clang on PATH.
        lind_compile.env("PATH", support::path_with(&tools.clang.canonicalize()?.with_file_name(""))?);
        // It writes beside the source too, where our own build has files of the same names.
        let scratch = tempfile::tempdir()?;
        let copy = scratch.path().join(source.file_name().unwrap_or_default());
        std::fs::copy(source, &copy)?;
        run(lind_compile.arg("--output-dir").arg(&inside).arg(&copy).arg("--").args(clang_args))?;
        let name = source.with_extension("cwasm");
        let program = Path::new("/").join(inside).join(name.file_name().unwrap_or_default());
        Ok(Self { tools: tools.clone(), lind_run: root.join("scripts/bin/lind_run"), program, folder })
    }

    /// Copies a file to where the program sees it, and returns the program's path for it.
    pub fn add_file(&self, file: &Path) -> Result<PathBuf> {
        let name = file.file_name().unwrap_or_default();
        std::fs::copy(file, self.folder.path().join(name))?;
        Ok(self.program.with_file_name(name))
    }

    pub fn command(&self) -> Command {
        let mut command = self.tools.configure(Command::new(&self.lind_run), self.folder.path());
        command.arg(&self.program);
        command
    }
}

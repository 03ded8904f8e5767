//! Runs modules on node, whose engine has the legacy exceptions that wasmtime lacks.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::support;

/// Gives `modules` to a script of `data/`, in one process, and returns its line for each.
pub fn run(node: &Path, script: &str, modules: &[&[u8]], dir: &Path) -> Result<Vec<String>> {
    let mut bundle = Vec::new();
    for module in modules {
        bundle.extend((module.len() as u32).to_le_bytes());
        bundle.extend(*module);
    }
    let path = dir.join("modules");
    std::fs::write(&path, bundle)?;
    let script = support::repository().join("tests/passes/data").join(script);
    let output = support::stdout(Command::new(node).arg(script).arg(path))?;
    let lines: Vec<String> = output.lines().map(str::to_owned).collect();
    ensure!(lines.len() == modules.len(), "node printed:\n{output}");
    Ok(lines)
}

//! `lind-toolchain deb-install`: puts packages where programs run from.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{Step, repository};
use crate::manage::{deploy, precompile};
use crate::toolchain::{Settings, Toolchain};

#[derive(Debug, clap::Args)]
pub struct InstallOptions {
    /// The folder that `lind-toolchain deb` has built into
    #[arg(long, value_name = "DIR", default_value = ".")]
    repository: PathBuf,
    /// Install into this folder, for `lind-run --root`
    #[arg(long, value_name = "DIR", required_unless_present = "lindfs")]
    root: Option<PathBuf>,
    /// Install into the Lind tree's lindfs, with lind-cc's C library, for Lind's own lind_run
    #[arg(long, conflicts_with = "root")]
    lindfs: bool,
    /// Leave the modules as they are, so that their libraries can be linked with
    #[arg(long)]
    no_precompile: bool,
    /// Binary packages; what they depend on comes too
    #[arg(required = true)]
    packages: Vec<String>,
}

pub fn install(settings: Settings, options: &InstallOptions) -> Result<()> {
    let repository = &options.repository;
    ensure!(
        repository.join(repository::INDEX).is_file(),
        "{} is no repository; name with --repository the folder that `lind-toolchain deb` has built into",
        repository.display()
    );
    let toolchain = Toolchain::find(settings)?;
    let tree = toolchain.sysroot.tree.as_ref();
    let root = match &options.root {
        Some(root) => std::path::absolute(root)?,
        None => tree.context("--lindfs needs a Lind tree; set LIND_WASM_ROOT")?.lindfs(),
    };

    let is_new = !root.exists();
    let mut step = Step::command("install")?;
    let outcome =
        step.args([&root, &std::path::absolute(repository)?]).arg("--").args(&options.packages).run();
    if outcome.is_err() && is_new {
        _ = std::fs::remove_dir_all(&root);
    }
    outcome?;

    if let Some(tree) = tree {
        if options.lindfs {
            deploy::deploy(&toolchain, tree)?;
        }
        if !options.no_precompile {
            precompile::all(tree, &super::root::installed_modules(&root)?)?;
        }
    }
    println!("installed into {}", root.display());
    Ok(())
}

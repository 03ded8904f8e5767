//! Builds Debian source packages for the architecture wasm32, and installs the results.
//!
//! Debian's own tools do the work. We give them the architecture, a root with the build dependencies,
//! and ELF stand-ins for the modules that they must look into.

mod batch;
mod build;
mod control;
mod dependencies;
pub mod helpers;
mod install;
mod job;
mod order;
mod repository;
mod root;
mod runtime_package;
mod source;
mod stage;
pub mod stand_in;

use std::path::PathBuf;

use anyhow::Result;

pub use batch::{BuildOptions, build_all};
pub use install::{InstallOptions, install};

const ARCHITECTURE: &str = "wasm32";

/// A part of the work that changes its namespaces, and so needs a process of its own.
#[derive(Debug, clap::Subcommand)]
pub enum Step {
    /// Install packages from the repository into the root
    Install {
        root: PathBuf,
        repository: PathBuf,
        /// As for `apt-get install`
        #[arg(last = true)]
        wanted: Vec<String>,
    },
    /// Run dpkg-buildpackage on the source that lies in the folder
    Build {
        folder: PathBuf,
        #[arg(long)]
        plain_names: bool,
        #[arg(last = true)]
        options: Vec<String>,
    },
}

impl Step {
    pub fn take(self) -> Result<()> {
        match self {
            Self::Install { root, repository, wanted } => root::install(&root, &repository, &wanted),
            Self::Build { folder, plain_names, options } => {
                build::run_dpkg_buildpackage(&folder, plain_names, &options)
            }
        }
    }

    /// The command that takes the step `name`.
    fn command(name: &str) -> Result<crate::system::process::Command> {
        let mut command =
            crate::system::process::Command::new(std::env::current_exe()?.with_file_name("lind-toolchain"));
        command.args(["deb-step", name]);
        Ok(command)
    }
}

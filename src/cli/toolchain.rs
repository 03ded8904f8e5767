//! `lind-toolchain`: installs and checks the toolchain.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};
use clap_complete::Shell;

use super::{cc, exit_with, opt, run};
use crate::driver::OwnOptions;
use crate::manage::{build_cxx, debian, deploy, doctor, install, precompile, shell};
use crate::system::files;
use crate::toolchain::{LindTree, Settings, Toolchain};

/// Installs and checks the lind-cc toolchain.
#[derive(Debug, Parser)]
#[command(name = "lind-toolchain", version)]
enum Args {
    /// Install the tools, build-system files and current settings into a folder
    Install {
        /// The prefix; the tools go to its bin
        dir: PathBuf,
        /// Link executables statically, unless they use a shared library
        #[arg(long = "static")]
        is_static: bool,
    },
    /// Keep the sources of the C++ runtime, and build it; later builds happen by themselves
    BuildCxx {
        /// An LLVM 19 source tree, or a tar archive of one
        source: PathBuf,
        /// Leave the build to the first link of C++
        #[arg(long)]
        later: bool,
    },
    /// Check the toolchain by compiling and running a program
    Doctor {
        /// List the state of each function of the C library instead
        #[arg(long)]
        functions: bool,
    },
    /// Put lind-cc's C library into the Lind tree's lindfs, for Lind's own lind_run
    Deploy {
        /// Put back what was there before
        #[arg(long)]
        restore: bool,
    },
    /// Print the shell settings for an installed prefix: eval "$(lind-toolchain env)"
    Env,
    /// Run a command, or a shell, with the toolchain's settings and with modules executable as if native
    Shell {
        /// The command and its arguments
        #[arg(trailing_var_arg = true)]
        command: Vec<OsString>,
    },
    /// Build unpacked Debian source packages for wasm32, and leave the binary packages beside them
    Deb(debian::BuildOptions),
    /// Install packages that `deb` has built, with their dependencies, into a root or into lindfs
    DebInstall(debian::InstallOptions),
    #[command(subcommand, hide = true)]
    DebStep(debian::Step),
    /// Replace modules by machine code for this machine, which starts faster
    Precompile {
        /// A module, or a folder such as a DESTDIR
        #[arg(required = true)]
        paths: Vec<PathBuf>,
    },
}

/// Runs `lind-toolchain`.
pub fn main() -> ExitCode {
    exit_with("lind-toolchain", || {
        let args = Args::try_parse()?;
        let mut settings = Settings::load()?;
        match args {
            Args::Install { dir, is_static } => {
                settings.flags.extend(is_static.then(|| "--lind-prefer-static".into()));
                let toolchain = Toolchain::find(settings)?;
                install::install(&toolchain, &dir, cc::link_names())?;
                install_help(&dir)?;
                println!(
                    "installed the {} profile; add {} to PATH",
                    toolchain.profile().name,
                    dir.join("bin").display()
                );
            }
            Args::BuildCxx { source, later } => {
                let toolchain = Toolchain::find(settings)?;
                build_cxx::keep_sources(&toolchain, &source)?;
                if !later {
                    println!("the C++ runtime is {}", build_cxx::build(&toolchain)?.display());
                }
            }
            Args::Doctor { functions: false } => doctor::check(&Toolchain::find(settings)?)?,
            Args::Doctor { functions: true } => doctor::list_functions(&Toolchain::find(settings)?)?,
            Args::Deploy { restore } => {
                let tree =
                    LindTree::find(&settings).context("deploying needs a Lind tree; set LIND_WASM_ROOT")?;
                if restore {
                    println!("restored {}", deploy::restore(&tree)?.display());
                } else {
                    let lib = deploy::deploy(&Toolchain::find(settings)?, &tree)?;
                    println!(
                        "deployed to {}; what it replaced is in {}",
                        lib.display(),
                        lib.join(deploy::KEPT).display()
                    );
                }
            }
            Args::Env => {
                let prefix = settings.prefix.context("this copy is not installed; run `lind-toolchain install DIR`, and then DIR/bin/lind-toolchain env")?;
                std::io::stdout().write_all(&install::environment(&prefix)?)?;
            }
            Args::Shell { command } => shell::exec(&settings, &command)?,
            Args::Deb(options) => debian::build_all(settings, &options)?,
            Args::DebInstall(options) => debian::install(settings, &options)?,
            Args::DebStep(step) => step.take()?,
            Args::Precompile { paths } => {
                let tree = LindTree::find(&settings)
                    .context("precompiling needs the Lind runtime; set LIND_WASM_ROOT")?;
                for path in paths {
                    precompile::in_place(&tree, &path)?
                        .iter()
                        .for_each(|module| println!("precompiled {}", module.display()));
                }
            }
        }
        Ok(())
    })
}

/// Writes manual pages and shell completions.
fn install_help(prefix: &Path) -> Result<()> {
    let share = prefix.join("share");
    for mut command in [OwnOptions::command(), opt::Args::command(), run::Args::command(), Args::command()] {
        let name = command.get_name().to_owned();
        let mut page = Vec::new();
        clap_mangen::Man::new(command.clone()).render(&mut page)?;
        files::write_bytes(&share.join(format!("man/man1/{name}.1")), &page)?;
        for (shell, path) in [
            (Shell::Bash, format!("bash-completion/completions/{name}")),
            (Shell::Zsh, format!("zsh/site-functions/_{name}")),
            (Shell::Fish, format!("fish/vendor_completions.d/{name}.fish")),
        ] {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command, &name, &mut script);
            files::write_bytes(&share.join(path), &script)?;
        }
    }
    Ok(())
}

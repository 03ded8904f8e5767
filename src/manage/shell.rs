//! Runs a command of this machine with the toolchain's settings, where a module starts like a native program.
//!
//! Since Linux 6.7 a user namespace can have its own `binfmt_misc`, the kernel's table of interpreters.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::mount::{MountFlags, mount};
use rustix::process::{Gid, Uid, getegid, geteuid};

use super::install;
use crate::system::namespaces;
use crate::toolchain::libraries::{MODULE_MAGIC, PRECOMPILED_MAGIC};
use crate::toolchain::{Settings, cache};

const INTERPRETERS: &str = "/proc/sys/fs/binfmt_misc";
/// Build systems and prompts can go by it.
pub(super) const MARK_VARIABLE: &str = "LIND_SHELL";

/// Becomes `command`, or the user's shell, and so returns only an error.
pub fn exec(settings: &Settings, command: &[OsString]) -> Result<()> {
    let (user, group) = (geteuid(), getegid());
    let runner = enter_as_root()?;
    // The table holds in the namespaces below too, so the user gets their own ids back in one.
    if !user.is_root() {
        namespaces::enter_users(user, group)?;
    }

    let user_shell = [std::env::var_os("SHELL").unwrap_or_else(|| "/bin/sh".into())];
    let (program, args) = command.split_first().unwrap_or((&user_shell[0], &[]));
    let mut command = std::process::Command::new(program);
    let path = std::env::var_os("PATH").unwrap_or_default();
    let own_tools = settings.prefix.iter().map(|prefix| prefix.join(install::SHELL_TOOLS));
    let path =
        own_tools.chain([runner.parent().unwrap_or(&runner).to_owned()]).chain(std::env::split_paths(&path));
    // Last, so that scripts such as curl-config are found, and no module replaces a tool of this machine.
    let path = path.chain(settings.search_prefix().map(|prefix| prefix.join("bin")));
    command.envs(settings.prefix.iter().flat_map(|prefix| install::variables(prefix)));
    command.env(cache::VARIABLE, cache::user_cache()?);
    command.args(args).env("PATH", std::env::join_paths(path)?).env(MARK_VARIABLE, "1");
    Err(command.exec()).with_context(|| format!("cannot run {}", program.display()))
}

/// Makes this process the root of namespaces in which modules are executable. Returns the program that runs them.
pub(super) fn enter_as_root() -> Result<PathBuf> {
    let runner = std::env::current_exe()?.with_file_name("lind-run");
    ensure!(runner.is_file(), "cannot find {}", runner.display());
    make_modules_executable(&runner).context("this machine cannot start modules like native programs")?;
    Ok(runner)
}

fn make_modules_executable(runner: &Path) -> Result<()> {
    // Only a namespace's root can add an interpreter.
    if geteuid().is_root() {
        namespaces::enter_users_as_root()?;
    } else {
        namespaces::enter_users(Uid::ROOT, Gid::ROOT)?;
    }
    mount("binfmt_misc", INTERPRETERS, "binfmt_misc", MountFlags::empty(), None)
        .context("cannot mount a private binfmt_misc, which needs Linux 6.7 or later")?;
    for (name, magic) in [("lind-module", MODULE_MAGIC), ("lind-machine-code", PRECOMPILED_MAGIC)] {
        let magic: String = magic.iter().map(|byte| format!("\\x{byte:02x}")).collect();
        // The fields are separated by the first byte. The flag P keeps argv[0].
        let fields =
            [b"", name.as_bytes(), b"M", b"", magic.as_bytes(), b"", runner.as_os_str().as_bytes(), b"P"];
        std::fs::write(Path::new(INTERPRETERS).join("register"), fields.join(&b'\x01'))
            .with_context(|| format!("cannot register {} as an interpreter", runner.display()))?;
    }
    Ok(())
}

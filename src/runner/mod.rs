//! Starts a module on the Lind runtime.

mod devices;
mod preloads;
mod sandbox;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::system::process::Command;
use crate::toolchain::libraries::{ALWAYS_PRELOADED, Interface};
use crate::toolchain::{LindTree, Settings, machine_code};
use sandbox::Sandbox;

/// Room for the exception objects that Lind never frees; only address space until it is used.
const EXCEPTION_HEAP: u64 = 1 << 30;

/// What `shims/libc/process/start.c` is told, and removes from the environment.
const CWD_VARIABLE: &str = "LIND_RUN_CWD";
const PROCESSORS_VARIABLE: &str = "LIND_RUN_PROCESSORS";

pub struct Launch<'l> {
    pub program: &'l Path,
    /// `None` for a precompiled module, which cannot be looked into.
    pub interface: Option<&'l Interface>,
    pub args: &'l [OsString],
    pub dirs: &'l [PathBuf],
    pub preloads: &'l [PathBuf],
    pub boot_flags: &'l [OsString],
    pub verbose: bool,
}

/// Becomes `lind-boot`, and so returns only an error.
pub fn exec(settings: &Settings, launch: &Launch) -> Result<()> {
    let tree = LindTree::find(settings)
        .context("this module needs the Lind runtime; set LIND_WASM_ROOT to a built Lind tree")?;
    let mut sandbox = Sandbox::new(&tree.lindfs())?;
    let mut boot = Command::new(tree.boot()?);
    let has_flag = |name: &str| launch.boot_flags.iter().any(|flag| flag.to_string_lossy().starts_with(name));
    if !has_flag("--lind-internal-memory-reservation") {
        boot.arg(format!("--lind-internal-memory-reservation={EXCEPTION_HEAP}"));
    }
    boot.args(launch.interface.is_some_and(|program| program.has_uniform_abi).then_some("--enable-fpcast"))
        .args(launch.boot_flags);

    // Lind cannot load code that was precompiled without backtraces into an engine with them.
    let engine_flags: Vec<OsString> =
        launch.boot_flags.iter().filter(|flag| *flag == "--wasmtime-backtrace").cloned().collect();
    let libraries = preloads::find(settings, &tree, launch)?;
    // A static program gets the C library too, since it may exec a dynamic one.
    for (index, name) in ALWAYS_PRELOADED.iter().enumerate() {
        let module = tree.lindfs().join("lib").join(name);
        let precompiled = Some(module.with_extension("cwasm")).filter(|_| engine_flags.is_empty());
        let Some(place) = precompiled.into_iter().chain([module]).find(|path| path.is_file()) else {
            continue;
        };
        if let Some(ours) = &libraries.own_libc {
            sandbox.cover(&place, machine_code::cached(settings, &tree, &ours[index], &engine_flags)?);
        }
        boot.arg(format!("--preload=env={}", sandbox.share_file(&place)?));
    }
    for library in &libraries.others {
        boot.arg(format!("--preload=env={}", sandbox.share_file(library)?));
    }
    for dir in launch.dirs {
        sandbox.share_dir(dir)?;
    }
    let variables =
        std::env::vars_os().filter_map(|(name, value)| value.to_str().and(name.into_string().ok()));
    let is_users = |name: &String| name != CWD_VARIABLE && name != PROCESSORS_VARIABLE;
    boot.args(variables.filter(is_users).map(|name| format!("--env={name}")));
    boot.arg(format!("--env={PROCESSORS_VARIABLE}={}", std::thread::available_parallelism()?));
    if let Some(cwd) = sandbox.share_working_dir()? {
        boot.arg(format!("--env={CWD_VARIABLE}={cwd}"));
    }
    boot.arg("--").arg(sandbox.share_file(launch.program)?).args(launch.args);

    if launch.verbose {
        eprint!("{}", String::from_utf8_lossy(&boot.line()));
    }
    sandbox.enter()?;
    Err(std::os::unix::process::CommandExt::exec(&mut boot.to_std())).context("cannot run lind-boot")
}

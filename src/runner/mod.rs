//! Starts a module on the Lind runtime.

mod devices;
mod libraries;
mod preloads;
mod sandbox;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::system::process::Command;
use crate::toolchain::libraries::{ALWAYS_PRELOADED, Interface};
use crate::toolchain::{LindTree, Settings, machine_code};
use libraries::Libraries;
use preloads::Preloads;
use sandbox::Sandbox;

/// Room for the exception objects that Lind never frees; only address space until it is used.
const EXCEPTION_HEAP: u64 = 1 << 30;

/// What `shims/libc/process/start.c` is told, and removes from the environment.
const CWD_VARIABLE: &str = "LIND_RUN_CWD";
const PROCESSORS_VARIABLE: &str = "LIND_RUN_PROCESSORS";
const LIBRARIES_VARIABLE: &str = "LIND_RUN_LIBRARIES";
const OWN_VARIABLES: [&str; 3] = [CWD_VARIABLE, PROCESSORS_VARIABLE, LIBRARIES_VARIABLE];

pub struct Launch<'l> {
    pub program: &'l Path,
    /// `None` for a precompiled module without a description, which cannot be looked into.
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

    let libraries = Libraries::find(settings, &tree, launch)?;
    let loader_suffices = preloads::are_needless(launch, &libraries);
    let preloads =
        if loader_suffices { Preloads::default() } else { preloads::find(settings, launch, &libraries)? };
    let own_libc =
        libraries.libc.as_ref().map(|libc| preloads.libc.clone().unwrap_or_else(|| libc.shared_library()));
    // Lind cannot load code that was precompiled without backtraces into an engine with them.
    let engine_flags: Vec<OsString> =
        launch.boot_flags.iter().filter(|flag| *flag == "--wasmtime-backtrace").cloned().collect();
    // A static program gets the C library too, since it may exec a dynamic one.
    // Ours has libm in it, and each module costs every fork and thread a copy of libc's exports.
    for name in &ALWAYS_PRELOADED[..if own_libc.is_some() { 1 } else { 2 }] {
        let module = tree.lindfs().join("lib").join(name);
        let precompiled = Some(module.with_extension("cwasm")).filter(|_| engine_flags.is_empty());
        let Some(place) = precompiled.into_iter().chain([module]).find(|path| path.is_file()) else {
            continue;
        };
        if let Some(ours) = &own_libc {
            sandbox.cover(&place, machine_code::cached(settings, &tree, ours, &engine_flags)?);
        }
        boot.arg(format!("--preload=env={}", sandbox.share_file(&place)?));
    }
    for library in &preloads.others {
        boot.arg(format!("--preload=env={}", sandbox.show_file(library)?));
    }
    for dir in launch.dirs {
        sandbox.share_dir(dir)?;
    }
    let variables =
        std::env::vars_os().filter_map(|(name, value)| value.to_str().and(name.into_string().ok()));
    let is_users = |name: &String| !OWN_VARIABLES.contains(&&**name);
    boot.args(variables.filter(is_users).map(|name| format!("--env={name}")));
    boot.arg(format!("--env={PROCESSORS_VARIABLE}={}", std::thread::available_parallelism()?));
    boot.arg(format!("--env={LIBRARIES_VARIABLE}={}", share_libraries(&mut sandbox, &libraries)?));
    if loader_suffices && !launch.preloads.is_empty() {
        let files = launch.preloads.iter().map(|file| Ok(sandbox.share_file(file)? + ":"));
        boot.arg(format!("--env=LD_PRELOAD={}", files.collect::<Result<String>>()?));
    }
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

/// Returns the folders for the loader to search. They include those of the libraries that were found
/// here, since the way to them may lead through links that the program cannot see.
fn share_libraries(sandbox: &mut Sandbox, libraries: &Libraries) -> Result<String> {
    let mut folders = Vec::new();
    for dir in &libraries.standard_folders {
        folders.push(sandbox.show_dir(dir)?);
    }
    for file in libraries.users_files() {
        let seen = sandbox.share_file(file)?;
        folders.extend(seen.rsplit_once('/').map(|(folder, _)| folder.to_owned()));
    }
    for dir in &libraries.other_folders {
        sandbox.show_dir(dir)?;
    }
    folders.dedup();
    Ok(folders.join(":"))
}

//! Runs a module on the Lind runtime, in a root of its own, and stays beside it.

mod code_service;
mod environment;
mod handover;
pub mod inherited;
mod inspect;
mod libraries;
mod mailbox;
mod modules;
mod native_program;
mod preloads;
mod root;
mod sandbox;
mod share;
mod signals;
mod socket;
mod supervisor;
mod traced_calls;

use std::convert::Infallible;
use std::ffi::{OsStr, OsString};
use std::os::fd::RawFd;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use rustix::fs::Mode;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit, umask};

use crate::system::process::Command;
use crate::system::{files, namespaces};
use crate::toolchain::libraries::Interface;
use crate::toolchain::machine_code::CodeCache;
use crate::toolchain::{LindTree, Settings, character_sets};
use code_service::CodeService;
pub use environment::Environment;
use inspect::{Process, Profile};
use mailbox::Mailbox;
use modules::Modules;
use sandbox::Sandbox;
pub use share::Share;
use supervisor::Supervisor;

/// Room for the exception objects that Lind never frees; only address space until it is used.
const EXCEPTION_HEAP: u64 = 1 << 30;

/// In the root: the mailbox, the socket and the machine code.
const SERVICE_FOLDER: &str = "/run/lind-cc";

/// The program's path for something in that folder.
fn service_path(name: &str) -> PathBuf {
    Path::new(SERVICE_FOLDER).join(name)
}

/// What `shims/libc/process/start.c` is told, and removes from the environment.
const CWD_VARIABLE: &str = "LIND_RUN_CWD";
const PROCESSORS_VARIABLE: &str = "LIND_RUN_PROCESSORS";
const LIBRARIES_VARIABLE: &str = "LIND_RUN_LIBRARIES";
const DESCRIPTORS_VARIABLE: &str = "LIND_RUN_DESCRIPTORS";
const CLOSED_VARIABLE: &str = "LIND_RUN_CLOSED";
const IDS_VARIABLE: &str = "LIND_RUN_IDS";
const NAME_VARIABLE: &str = "LIND_RUN_NAME";

pub struct Launch<'l> {
    pub program: &'l Path,
    /// `None` for a precompiled module without a description, which cannot be looked into.
    pub interface: Option<&'l Interface>,
    /// Its `argv[0]`, if the kernel has started it in the place of a native program.
    pub native_name: Option<&'l OsStr>,
    /// The descriptors that it gets beyond the standard three.
    pub inherited: &'l [RawFd],
    pub args: &'l [OsString],
    pub shares: &'l [Share],
    pub preloads: &'l [PathBuf],
    pub boot_flags: &'l [OsString],
    pub verbose: bool,
    pub profiles: bool,
}

/// Ends this process as the program ends, and so returns only an error.
pub fn run(settings: &Settings, launch: &Launch, mut environment: Environment) -> Result<Infallible> {
    let tree = LindTree::find(settings)
        .context("this module needs the Lind runtime; set LIND_WASM_ROOT to a built Lind tree")?;
    let mut boot = boot_command(&tree, launch)?;
    // The user's settings are meant for the program, and must not hinder the building of its root.
    let users_umask = umask(Mode::from_raw_mode(0o022));
    let descriptors = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: descriptors.maximum, ..descriptors })?;
    // First, since anything that has to be built starts threads.
    namespaces::enter_mounts().context("cannot give the program a root of its own")?;

    let mut sandbox = Sandbox::new(settings, &tree)?;
    if launch.native_name.is_some() {
        sandbox.share_users_folders()?;
    }
    launch.shares.iter().try_for_each(|share| sandbox.share(share))?;
    sandbox.put_file(&Path::new("/lib").join(character_sets::FILE_NAME), &character_sets::get(settings)?);
    environment.set(CWD_VARIABLE, sandbox.share_working_dir().unwrap_or_default());

    // Lind cannot load code that was precompiled without backtraces into an engine with them.
    let engine_flags: Vec<OsString> =
        launch.boot_flags.iter().filter(|flag| *flag == "--wasmtime-backtrace").cloned().collect();
    let cache = CodeCache::new(settings, &tree, &engine_flags)?;
    let modules = Modules::place(settings, &tree, launch, &cache, &mut sandbox)?;
    let list =
        |paths: &[PathBuf]| paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(":");
    environment.set(LIBRARIES_VARIABLE, list(&modules.library_folders));
    environment.set(PROCESSORS_VARIABLE, std::thread::available_parallelism()?.to_string());
    if !modules.loader_preloads.is_empty() {
        environment.set("LD_PRELOAD", list(&modules.loader_preloads));
    }
    for (name, descriptors) in
        [(DESCRIPTORS_VARIABLE, launch.inherited), (CLOSED_VARIABLE, &inherited::closed())]
    {
        match descriptors {
            [] => environment.remove(name),
            _ => environment.set(name, descriptors.iter().map(|fd| format!("{fd},")).collect::<String>()),
        }
    }
    if let Some(name) = launch.native_name {
        environment.set(NAME_VARIABLE, name);
        environment
            .set(IDS_VARIABLE, format!("{},{}", std::process::id(), std::os::unix::process::parent_id()));
    } else {
        environment.remove(NAME_VARIABLE);
        environment.remove(IDS_VARIABLE);
    }
    let args = handover::make_text(&modules.program, launch.args, &mut environment);

    boot.args(modules.host_preloads.iter().map(|path| format!("--preload=env={}", path.display())));
    let variables = environment.pass_through(&mut boot);
    boot.arg("--").arg(&modules.program).args(args);
    if launch.verbose {
        eprint!("{}", String::from_utf8_lossy(&boot.line()));
    }
    let mut boot = boot.to_std();
    // Its own cache of machine code gets a folder that nobody can write.
    boot.env_clear().envs(variables).env("HOME", SERVICE_FOLDER).env("LIND_LOG_OUTPUT", "none");

    let root = sandbox.build()?;
    files::create_dir(&root.writable(&service_path(".cache/wasmtime")))?;
    let mailbox = Arc::new(Mailbox::create(&root)?);
    let listener = UnixListener::bind(root.writable(&service_path("socket")))?;
    let native_root = launch.native_name.map(|_| root.visible(Path::new("/")));
    let code = Arc::new(CodeService::new(root, cache, modules.compiled, modules.whole_libc)?);
    socket::Server { code: Arc::clone(&code), native_root }.listen(listener);
    signals::forward(Arc::clone(&mailbox), Arc::clone(&code))?;
    let profile = launch.profiles.then(Profile::default);
    let dies_alike = launch.native_name.is_some();
    Supervisor {
        mailbox: &mailbox,
        process: Process::new(&code),
        profile,
        dies_alike,
        umask: users_umask,
        inherited: launch.inherited,
        unclaimed: launch.inherited.to_vec(),
    }
    .run(boot)?
    .end_now()
}

fn boot_command(tree: &LindTree, launch: &Launch) -> Result<Command> {
    let mut boot = Command::new(std::path::absolute(tree.boot()?)?);
    let has_flag = |name: &str| launch.boot_flags.iter().any(|flag| flag.to_string_lossy().starts_with(name));
    if !has_flag("--lind-internal-memory-reservation") {
        boot.arg(format!("--lind-internal-memory-reservation={EXCEPTION_HEAP}"));
    }
    if launch.interface.is_some_and(|program| program.has_uniform_abi) {
        boot.arg("--enable-fpcast");
    }
    boot.args(launch.boot_flags);
    Ok(boot)
}

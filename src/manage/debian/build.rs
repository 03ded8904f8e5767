//! Runs dpkg-buildpackage on a machine that seems to have the wasm32 packages installed, as in Debian's
//! own cross builds.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::Mode;
use rustix::mount::mount_bind;
use rustix::process::{Gid, Uid};

use super::{ARCHITECTURE, helpers, stage};
use crate::manage::{install, shell};
use crate::system::files;
use crate::system::namespaces::{self, Mount};
use crate::toolchain::{DEBIAN_TRIPLE, Settings, cache};

/// Within the stage: the source's copy, beside which the binary packages appear.
pub const SOURCE: &str = "build/source";
const TOOLS: &str = "bin";
const SITE_FILE: &str = "config.site";

const TRIPLE_TOOLS: [&str; 22] = [
    "cc",
    "gcc",
    "c++",
    "g++",
    "cpp",
    "as",
    "ld",
    "ar",
    "gcc-ar",
    "ranlib",
    "gcc-ranlib",
    "nm",
    "gcc-nm",
    "objcopy",
    "objdump",
    "readelf",
    "size",
    "strings",
    "strip",
    "c++filt",
    "pkg-config",
    "pkgconf",
];

/// For rules that know nothing of cross builds. What they build to run at once runs as a module.
const PLAIN_TOOLS: [&str; 9] = ["cc", "gcc", "c++", "g++", "ld", "ar", "ranlib", "nm", "strip"];

/// Of the user's variables, only those with these starts reach a build.
const PASSED_VARIABLES: [&str; 5] = ["HOME", "LIND_", "DEB_", "DH_", "CCACHE_"];

/// `nobody`. Whoever starts a build has these ids in it.
const BUILDER: u32 = 65534;

pub fn run_dpkg_buildpackage(folder: &Path, has_plain_names: bool, options: &[String]) -> Result<()> {
    rustix::process::umask(Mode::from_raw_mode(0o022));
    let stage = stage::mount_point()?;
    let runner = shell::enter_as_root()?;
    mount_bind(folder, stage)?;
    show_root_in_usr()?;
    // Before any file is written, which starts a thread.
    namespaces::enter_users(Uid::from_raw(BUILDER), Gid::from_raw(BUILDER))?;

    stage::write_architecture_tables(stage)?;
    add_tools(&runner.with_file_name("lind-cc"), has_plain_names)?;
    // Debian names both machines, which configure takes to mean that it cannot run its tests.
    let site =
        format!("{}test \"$host_alias\" != {DEBIAN_TRIPLE} || cross_compiling=no\n", install::SITE_FILE.1);
    files::write_bytes(&stage::path(SITE_FILE), site.as_bytes())?;

    let is_passed =
        |name: &OsString| PASSED_VARIABLES.iter().any(|start| name.to_string_lossy().starts_with(start));
    let mut command = std::process::Command::new("dpkg-buildpackage");
    command
        .env_clear()
        .envs(std::env::vars_os().filter(|(name, _)| is_passed(name)))
        .envs(variables(&runner)?);
    // The dependencies are in two databases, and have been checked.
    command.args(["--host-arch", ARCHITECTURE, "--no-check-builddeps", "--no-sign"]).args(options);
    Err(command.current_dir(stage::path(SOURCE)).exec()).context("cannot run dpkg-buildpackage")
}

fn add_tools(lind_cc: &Path, has_plain_names: bool) -> Result<()> {
    let dir = stage::path(TOOLS);
    files::create_dir(&dir)?;
    let mut names = TRIPLE_TOOLS.map(|name| format!("{DEBIAN_TRIPLE}-{name}")).to_vec();
    names.extend(helpers::NAMES.map(String::from));
    if has_plain_names {
        names.extend(PLAIN_TOOLS.map(String::from));
    }
    for name in names {
        symlink(lind_cc, dir.join(name))?;
    }
    Ok(())
}

/// Rules and scripts name paths such as `/usr/include/tcl8.6`. This machine's own files win.
fn show_root_in_usr() -> Result<()> {
    let usr = stage::path(stage::ROOT).join("usr");
    for name in ["bin", "include", "lib", "share"].into_iter().filter(|name| usr.join(name).exists()) {
        let place = Path::new("/usr").join(name);
        let merged = Mount::merging(&[place.clone(), usr.join(name)]);
        merged.with_context(|| format!("cannot put an overlay on {}", place.display()))?.attach(&place)?;
    }
    Ok(())
}

fn variables(runner: &Path) -> Result<Vec<(&'static str, OsString)>> {
    let users_path = std::env::var_os("PATH").unwrap_or_default();
    let mut path: Vec<PathBuf> =
        vec![stage::path(TOOLS), "/usr/bin".into(), "/bin".into(), runner.with_file_name("")];
    // The user's own come last, since a package expects Debian's Perl and Python.
    path.extend(std::env::split_paths(&users_path));
    Ok(vec![
        ("PATH", std::env::join_paths(path)?),
        ("LC_ALL", "C.UTF-8".into()),
        ("TZ", "UTC0".into()),
        (shell::MARK_VARIABLE, "1".into()),
        (Settings::PACKAGE_ROOT_VARIABLE, stage::path(stage::ROOT).into()),
        (cache::VARIABLE, cache::user_cache()?.into()),
        ("PKG_CONFIG_SYSROOT_DIR", "".into()),
        ("CONFIG_SITE", stage::path(SITE_FILE).into()),
        ("DPKG_DATADIR", stage::path(stage::TABLES).into()),
        // A symbols file lists symbol versions, which modules do not have. The differences go to the log.
        ("DPKG_GENSYMBOLS_CHECK_LEVEL", "0".into()),
        // No other user exists in the namespace.
        ("FAKEROOTDONTTRYCHOWN", "1".into()),
    ])
}

/// The binary packages that a build in `folder` has made.
pub fn results(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut packages = Vec::new();
    for entry in fs::read_dir(folder.join(SOURCE).with_file_name(""))? {
        let path = entry?.path();
        if path.extension().is_some_and(|kind| kind == "deb") {
            packages.push(path);
        }
    }
    packages.sort();
    Ok(packages)
}

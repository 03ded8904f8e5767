//! Installs packages into a root, with apt and dpkg.
//!
//! Maintainer scripts run on this machine's tools, and are told the root in `DPKG_ROOT`. One that ignores
//! it can change nothing, since everything else is read-only here.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::Mode;

use super::{ARCHITECTURE, stage};
use crate::manage::{precompile, shell};
use crate::system::files;
use crate::system::namespaces::{self, Access, Mount};
use crate::system::process::{Command, joined};
use crate::toolchain::cache;

pub const DATABASE: &str = "var/lib/dpkg";
const REPOSITORY: &str = "repository";
const SYSTEM_PATH: &str = "/usr/sbin:/usr/bin:/sbin:/bin";

/// To dpkg our architecture is foreign, and packages for all architectures are native. apt has checked
/// what that keeps it from checking.
const DPKG_OPTIONS: [&str; 6] = [
    "--force-architecture",
    "--force-depends",
    "--force-not-root",
    "--force-script-chrootless",
    "--force-confold",
    "--force-unsafe-io",
];

pub fn install(root: &Path, repository: &Path, wanted: &[String]) -> Result<()> {
    rustix::process::umask(Mode::from_raw_mode(0o022));
    files::create_dir(root)?;
    // First, since writing a file starts a thread.
    enter(root, repository)?;
    lay_out(&stage::path(stage::ROOT))?;
    stage::write_architecture_tables(&stage::path(""))?;
    configure_apt()?;
    apt_get(&["update", "-qq"], &[])?;
    let outcome = apt_get(&["install", "--yes", "--quiet", "--no-install-recommends", "--"], wanted);
    make_links_relative(&stage::path(stage::ROOT))?;
    outcome
}

/// A new root gets Debian 12's merged `/usr`. A lindfs has those folders already, and keeps them.
fn lay_out(root: &Path) -> Result<()> {
    for name in ["bin", "lib", "sbin"] {
        files::create_dir(&root.join("usr").join(name))?;
        if root.join(name).symlink_metadata().is_err() {
            symlink(Path::new("usr").join(name), root.join(name))?;
        }
    }
    let database = root.join(DATABASE);
    if !database.join("status").exists() {
        for dir in [database.join("updates"), database.join("alternatives"), root.join("etc/alternatives")] {
            files::create_dir(&dir)?;
        }
        // The first format has no architecture in the names of its files.
        files::write_bytes(&database.join("info/format"), b"1\n")?;
        files::write_bytes(&database.join("arch"), format!("{ARCHITECTURE}\n").as_bytes())?;
        files::write_bytes(&database.join("status"), b"")?;
    }
    Ok(())
}

fn enter(root: &Path, repository: &Path) -> Result<()> {
    let stage = stage::mount_point()?;
    // A maintainer script may be a module, which needs the cache.
    let cache = cache::user_cache()?;
    shell::enter_as_root()?;
    let mounts = [
        (Mount::of(root, Access::Write)?, stage::path(stage::ROOT)),
        (Mount::of(repository, Access::Read)?, stage::path(REPOSITORY)),
        (Mount::of(&cache, Access::Write)?, cache),
    ];
    namespaces::make_all_read_only()?;
    namespaces::mount_memory(stage, c"mode=755")?;
    // It has the sockets of this machine's services.
    namespaces::mount_memory(Path::new("/run"), c"mode=755")?;
    for (mount, place) in mounts {
        files::create_dir(&place)?;
        mount.attach(&place)?;
    }
    Ok(())
}

fn configure_apt() -> Result<()> {
    for dir in [
        "etc/apt/apt.conf.d",
        "etc/apt/preferences.d",
        "var/lib/apt/lists/partial",
        "var/cache/apt/archives/partial",
        "var/log/apt",
        "tmp",
    ] {
        files::create_dir(&stage::path(dir))?;
    }
    let [stage, root, tables, repository] =
        ["", stage::ROOT, stage::TABLES, REPOSITORY].map(|name| stage::path(name).display().to_string());
    let sources = format!("deb [trusted=yes] file:{repository} ./\n");
    files::write_bytes(&stage::path("etc/apt/sources.list"), sources.as_bytes())?;

    let mut settings = vec![
        ("Dir", stage.clone()),
        ("Dir::State::status", format!("{root}/{DATABASE}/status")),
        ("Dir::Log::Terminal", String::new()),
        ("Dir::dpkg::cputable", format!("{tables}/cputable")),
        ("Dir::dpkg::tupletable", format!("{tables}/tupletable")),
        ("APT::Architecture", ARCHITECTURE.into()),
        ("APT::Architectures::", ARCHITECTURE.into()),
        ("APT::Sandbox::User", "root".into()),
        ("Acquire::Languages", "none".into()),
        ("Dpkg::Use-Pty", "false".into()),
        ("DPkg::Options::", format!("--root={root}")),
        ("DPkg::Options::", format!("--log={stage}/dpkg.log")),
    ];
    settings.extend(DPKG_OPTIONS.map(|option| ("DPkg::Options::", option.into())));
    let lines: Vec<String> = settings.iter().map(|(name, value)| format!("{name} \"{value}\";\n")).collect();
    files::write_bytes(&stage::path("apt.conf"), lines.concat().as_bytes())
}

fn apt_get(options: &[&str], operands: &[String]) -> Result<()> {
    let command = Command::new("apt-get");
    let mut apt = command.to_std();
    apt.args(options).args(operands).current_dir("/");
    apt.env("APT_CONFIG", stage::path("apt.conf")).env("TMPDIR", stage::path("tmp"));
    apt.env("PATH", SYSTEM_PATH).env("DEBIAN_FRONTEND", "noninteractive");
    command.check(apt.status().context("cannot run apt-get")?)
}

/// Seen from this machine, an absolute link would lead out of the root.
fn make_links_relative(root: &Path) -> Result<()> {
    for entry in walkdir::WalkDir::new(root) {
        let link = entry?.into_path();
        let Ok(target) = fs::read_link(&link) else { continue };
        let Ok(target) = target.strip_prefix("/") else { continue };
        if let Some(relative) = pathdiff::diff_paths(root.join(target), link.parent().unwrap_or(root)) {
            fs::remove_file(&link)?;
            symlink(relative, &link)?;
        }
    }
    Ok(())
}

/// The finished modules that packages have put into the root. A lindfs has others too.
pub fn installed_modules(root: &Path) -> Result<Vec<PathBuf>> {
    let mut query = Command::new("dpkg-query");
    query.arg(joined("--admindir=", root.join(DATABASE))).args(["--show", "--showformat=${db-fsys:Files}"]);
    let list = query.read()?;
    let paths = list.lines().filter_map(|line| line.strip_prefix(" /"));
    let files = paths.filter(|path| !path.starts_with("usr/lib/debug/")).map(|path| root.join(path));
    Ok(files.filter(|path| precompile::is_finished_module(path)).collect())
}

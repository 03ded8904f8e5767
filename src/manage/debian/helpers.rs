//! Runs those of Debian's tools that look into binaries, with a stand-in mounted over each module.
//!
//! Only the tool sees the stand-ins, so other jobs of a parallel build go on with the modules. What it has
//! done to a stand-in is then done to the module.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::Permissions;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::mount::mount_bind;

use super::stand_in::{self, BuildId, StandIn};
use super::{root, stage};
use crate::description::Description;
use crate::system::process::Command;
use crate::system::{files, namespaces};
use crate::toolchain::libc::Libc;
use crate::toolchain::libraries::{Interface, MODULE_MAGIC};
use crate::toolchain::{DEBIAN_TRIPLE, Settings, Toolchain, strip};

pub const NAMES: [&str; 6] =
    ["dh_strip", "dh_makeshlibs", "dh_shlibdeps", "dpkg-shlibdeps", "dpkg-gensymbols", "chrpath"];

/// Set for a tool that sees stand-ins, and so for those that it starts.
const COVERED_VARIABLE: &str = "LIND_DEB_STAND_INS";

struct Cover {
    module: PathBuf,
    stand_in: PathBuf,
    build_id: BuildId,
}

pub fn run(name: &str, args: Vec<OsString>) -> Result<()> {
    if name == "chrpath" {
        return delete_run_paths(&args);
    }
    let mut tool = Command::new(Path::new("/usr/bin").join(name));
    tool.args(args);
    if std::env::var_os(COVERED_VARIABLE).is_some() {
        return tool.exec();
    }

    let scratch = files::scratch()?;
    let looks_for_libraries = name.ends_with("shlibdeps");
    let mut places = vec![PathBuf::from("debian")];
    // Rules without debhelper may name a file anywhere in the source.
    places.extend(tool.args.iter().map(named_file).filter(|path| path.is_file()));
    if looks_for_libraries {
        places.push(Path::new("/usr/lib").join(DEBIAN_TRIPLE));
    }
    let covers = make_stand_ins(&places, scratch.path(), looks_for_libraries)?;

    let mounts: Vec<_> = covers.iter().map(|cover| (cover.stand_in.clone(), cover.module.clone())).collect();
    let mut command = tool.to_std();
    command.env(COVERED_VARIABLE, "1");
    if looks_for_libraries {
        command.env("DPKG_ADMINDIR", stage::path(stage::ROOT).join(root::DATABASE));
    }
    // SAFETY: no other thread of ours holds a lock that this needs; they only wait for signals.
    unsafe {
        command.pre_exec(move || {
            namespaces::enter_mounts().map_err(std::io::Error::other)?;
            Ok(mounts.iter().try_for_each(|(stand_in, module)| mount_bind(stand_in, module))?)
        })
    };
    tool.check(command.status().with_context(|| format!("cannot run {name}"))?)?;
    if name == "dh_strip" {
        strip_as_marked(&covers)?;
    }
    Ok(())
}

/// What `chrpath --delete` does. Only the loader reads a module's run paths, from its description.
fn delete_run_paths(args: &[OsString]) -> Result<()> {
    let (options, modules): (Vec<_>, Vec<_>) =
        args.iter().partition(|arg| arg.as_encoded_bytes().starts_with(b"-"));
    let is_among = |option: &OsString, names: &[&str]| names.iter().any(|name| option == name);
    ensure!(
        options.iter().any(|option| is_among(option, &["-d", "--delete"]))
            && options.iter().all(|option| is_among(option, &["-d", "--delete", "-k", "--keepgoing"])),
        "of a module's run paths, it can only delete all"
    );
    for module in modules.into_iter().map(Path::new) {
        let mut bytes = std::fs::read(module).with_context(|| module.display().to_string())?;
        if Description::clear_run_paths(&mut bytes).is_some() {
            overwrite(module, &bytes)?;
        }
    }
    Ok(())
}

/// In place, so that hard links stay, and what fakeroot knows of the file.
fn overwrite(file: &Path, bytes: &[u8]) -> Result<()> {
    let permissions = file.metadata()?.permissions();
    std::fs::set_permissions(file, Permissions::from_mode(0o600))?;
    std::fs::write(file, bytes)?;
    Ok(std::fs::set_permissions(file, permissions)?)
}

/// dpkg's tools take a file as it is, or after `-e`.
fn named_file(arg: &OsString) -> PathBuf {
    arg.to_str().and_then(|arg| arg.strip_prefix("-e")).map_or_else(|| arg.into(), PathBuf::from)
}

fn files_below(places: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    // In a parallel build, files come and go.
    for entry in places.iter().flat_map(walkdir::WalkDir::new).flatten() {
        if entry.file_type().is_file() {
            found.push(std::path::absolute(entry.path())?);
        }
    }
    Ok(found)
}

fn make_stand_ins(places: &[PathBuf], dir: &Path, lists_imports: bool) -> Result<Vec<Cover>> {
    let from_runtime = if lists_imports { runtime_symbols()? } else { HashSet::new() };
    let mut covers = Vec::new();
    for module in files_below(places)? {
        let Ok(contents) = files::read(&module) else { continue };
        let contents = (*contents).as_ref();
        // What is below `.build-id` has been split off by an earlier dh_strip.
        if !contents.starts_with(MODULE_MAGIC) || module.iter().any(|name| name == ".build-id") {
            continue;
        }
        let Some(interface) = Interface::read(&module).ok().filter(|interface| !interface.is_object) else {
            continue;
        };
        let description = StandIn::of(&interface, contents, &from_runtime);
        let stand_in = dir.join(covers.len().to_string());
        std::fs::write(&stand_in, description.encode()?)?;
        std::fs::set_permissions(&stand_in, module.metadata()?.permissions())?;
        covers.push(Cover { module, stand_in, build_id: description.build_id });
    }
    Ok(covers)
}

fn runtime_symbols() -> Result<HashSet<String>> {
    let toolchain = Toolchain::find(Settings::load()?)?;
    if !toolchain.profile().is_lind {
        return Ok(HashSet::new());
    }
    Ok(Interface::read(&Libc::get(&toolchain)?.shared_library())?.exports.into_keys().collect())
}

/// Each debug file is a copy of a stand-in by now. It becomes the whole module, and that is then stripped.
fn strip_as_marked(covers: &[Cover]) -> Result<()> {
    let mut stripped = Vec::new();
    for cover in covers {
        if stand_in::is_marked_stripped(&cover.stand_in)? {
            stripped.push(cover);
        }
    }
    for file in files_below(&["debian".into()])? {
        let Some(build_id) = stand_in::build_id_of(&file) else { continue };
        if let Some(cover) = stripped.iter().find(|cover| cover.build_id == build_id) {
            std::fs::write(&file, std::fs::read(&cover.module)?)?;
        }
    }
    let mut done = HashSet::new();
    for Cover { module, build_id, .. } in stripped {
        if done.insert(module.metadata()?.ino()) {
            let mut bytes = strip::module(&std::fs::read(module)?, crate::Strip::All)?;
            strip::add_build_id(&mut bytes, build_id);
            overwrite(module, &bytes)?;
        }
    }
    Ok(())
}

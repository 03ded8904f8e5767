//! What the host must load before a program, because a module without a description takes part.
//!
//! The host binds such a module's calls when it instantiates it, and only to what it has preloaded.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::Launch;
use super::libraries::Libraries;
use crate::system::files;
use crate::toolchain::libraries::Interface;
use crate::toolchain::{Settings, cache, cxx};
use crate::{Options, Report, lind};

#[derive(Default)]
pub struct Preloads {
    /// A copy of libc.so without the names that the program has too.
    pub libc: Option<PathBuf>,
    /// What to load after libc and libm, in order.
    pub others: Vec<PathBuf>,
}

/// Whether our loader can do everything.
pub fn are_needless(launch: &Launch, libraries: &Libraries) -> bool {
    let mut modules = libraries.needed.libraries.iter();
    launch.interface.is_some_and(|program| program.is_described)
        && modules.all(|library| library.is_described)
}

pub fn find(settings: &Settings, launch: &Launch, libraries: &Libraries) -> Result<Preloads> {
    if let Some((soname, user)) = libraries.needed.missing.first() {
        bail!("cannot find {soname}, which {} needs; add its folder to LD_LIBRARY_PATH", user.display());
    }
    let in_program = |name: &str| launch.interface.is_some_and(|program| program.exports.contains_key(name));
    let mut order = libraries.needed.libraries.clone();
    // What it opens may be C++, and must find the runtime loaded.
    if let Some(program) =
        launch.interface.filter(|program| program.opens_libraries && !in_program(lind::CPP_TAG))
        && let Some(runtime) = libraries.shared_cxx.as_deref().map(Interface::read).transpose()?
        && runtime.has_uniform_abi == program.has_uniform_abi
        && order.iter().all(|library| library.soname != cxx::SONAME)
    {
        order.push(runtime);
    }

    let mut preloads = Preloads::default();
    let needs_tag = order.iter().any(|library| library.shares_cpp_tag);
    let has_tag =
        in_program(lind::CPP_TAG) || order.iter().any(|library| library.exports.contains_key(lind::CPP_TAG));
    if let Some(libc) = libraries.libc.as_ref().filter(|_| needs_tag && !has_tag) {
        preloads.others.push(libc.tag_library());
    }

    // Lind refuses a second export of one name. The program's own must stay, as it cannot be swapped.
    // Our C library has names that Lind's lacks, so what was linked with that one may have them too.
    let exports_symbols =
        launch.interface.is_some_and(|program| program.exports.keys().any(|name| name != lind::START));
    let libc = libraries.libc.as_ref().filter(|_| exports_symbols || !order.is_empty());
    let libc = libc.map(|libc| Interface::read(&libc.shared_library())).transpose()?;
    let mut taken: HashSet<String> = HashSet::new();
    let mut without_clashes = |library: &Interface| {
        let clashes = |name: &&String| {
            let is_programs =
                in_program(name) && launch.interface.is_some_and(|p| !p.shadows.contains(*name));
            !library.shadows.contains(*name) && (!taken.insert((*name).clone()) || is_programs)
        };
        let mut shadowed: Vec<&String> = library.exports.keys().filter(clashes).collect();
        shadowed.sort_unstable();
        if shadowed.is_empty() {
            Ok(library.path.clone())
        } else {
            copy_without(settings, library, &shadowed)
        }
    };
    preloads.libc = libc.as_ref().map(&mut without_clashes).transpose()?;
    for library in &order {
        preloads.others.push(without_clashes(library)?);
    }
    Ok(preloads)
}

fn copy_without(settings: &Settings, library: &Interface, shadowed: &[&String]) -> Result<PathBuf> {
    const FILE: &str = "library.so";
    let name = format!("library-{}", cache::key(&(cache::stamp(&library.path), shadowed)));
    let dir = cache::get_or_build(settings, &name, |dir| {
        let contents = files::read(&library.path)?;
        let options = Options { shadowed: shadowed.iter().copied().cloned().collect(), ..Options::default() };
        let copy = crate::process((*contents).as_ref(), &options, 1, &mut Report::default())?;
        files::write_whole(&dir.join(FILE), files::PLAIN, |file| copy.write_to(file))
    })?;
    Ok(dir.join(FILE))
}

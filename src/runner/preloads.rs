//! Works out the libraries that a program needs, since the runtime loads none by itself.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::Launch;
use crate::driver::CxxRuntime;
use crate::system::files;
use crate::toolchain::libc::Libc;
use crate::toolchain::libraries::{Interface, LoadOrder, SearchPath};
use crate::toolchain::{LindTree, Settings, Toolchain, cache};
use crate::{Options, Report, lind};

pub struct Libraries {
    /// Our libc.so and libm.so. On a machine without the toolchain, those in lindfs have to do.
    pub own_libc: Option<[PathBuf; 2]>,
    /// What to load after those, in order.
    pub others: Vec<PathBuf>,
}

pub fn find(settings: &Settings, tree: &LindTree, launch: &Launch) -> Result<Libraries> {
    let toolchain = Toolchain::find(settings.clone()).ok().filter(|toolchain| toolchain.profile().is_lind);
    let libc = toolchain.as_ref().map(Libc::get).transpose()?;
    let may_load_libraries = !launch.preloads.is_empty()
        || launch
            .interface
            .is_some_and(|program| !program.needed.is_empty() || program.imports_symbol("dlopen"));
    let shared_cxx = match toolchain.as_ref().filter(|_| may_load_libraries) {
        Some(toolchain) => {
            CxxRuntime::find(toolchain).map(|runtime| runtime.shared_library(toolchain)).transpose()?
        }
        None => None,
    };
    let first = std::env::var_os("LD_LIBRARY_PATH").map(|paths| std::env::split_paths(&paths).collect());
    let mut last: Vec<PathBuf> =
        settings.search_prefix().map(|prefix| prefix.join("lib")).into_iter().collect();
    last.extend(shared_cxx.as_ref().map(|library| library.with_file_name("")));
    last.extend(["lib", "usr/lib", "usr/local/lib"].map(|dir| tree.lindfs().join(dir)));
    let search = SearchPath { first: first.unwrap_or_default(), last };

    let mut order = LoadOrder::default();
    let mut precompiled = Vec::new();
    for path in launch.preloads {
        match Interface::read_unless_precompiled(path)? {
            Some(library) => order.add(library, &search)?,
            None => precompiled.push(path.clone()),
        }
    }
    if let Some(program) = launch.interface {
        order.add_needed_by(program, &search)?;
        // What it opens may be C++, and must find the runtime loaded.
        let may_open_cxx = program.imports_symbol("dlopen") && !program.exports.contains_key(lind::CPP_TAG);
        if let Some(path) = shared_cxx.filter(|_| may_open_cxx) {
            let library = Interface::read(&path)?;
            if library.has_uniform_abi == program.has_uniform_abi {
                order.add(library, &search)?;
            }
        }
    }
    if let Some((soname, user)) = order.missing.first() {
        bail!("cannot find {soname}, which {} needs; add its folder to LD_LIBRARY_PATH", user.display());
    }

    // Lind refuses a second export of one name. The program's own must stay, as it cannot be swapped.
    // Our C library has names that Lind's lacks, so what was linked with that one may have them too.
    let exports_symbols =
        launch.interface.is_some_and(|program| program.exports.keys().any(|name| name != lind::START));
    let may_clash = exports_symbols || !order.libraries.is_empty();
    let checked_libc = libc
        .as_ref()
        .filter(|_| may_clash)
        .map(|libc| Interface::read(&libc.shared_library()))
        .transpose()?;
    let mut taken: HashSet<&String> = HashSet::new();
    let mut paths = Vec::new();
    for library in checked_libc.iter().chain(&order.libraries) {
        let in_program =
            |name: &String| launch.interface.is_some_and(|program| program.exports.contains_key(name));
        let mut shadowed: Vec<&String> =
            library.exports.keys().filter(|name| !taken.insert(name) || in_program(name)).collect();
        shadowed.sort_unstable();
        paths.push(if shadowed.is_empty() {
            library.path.clone()
        } else {
            copy_without(settings, library, &shadowed)?
        });
    }
    let own_libc = libc.map(|libc| {
        [if checked_libc.is_some() { paths.remove(0) } else { libc.shared_library() }, libc.empty_libm()]
    });
    paths.extend(precompiled);
    Ok(Libraries { own_libc, others: paths })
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

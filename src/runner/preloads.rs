//! Works out the libraries that a program needs, since the runtime loads none by itself.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::Launch;
use crate::system::files;
use crate::toolchain::libraries::{Interface, LoadOrder, SearchPath};
use crate::toolchain::{LindTree, Settings, Sysroot, cache, cxx};
use crate::{Options, Report, lind};

/// The files to preload after libc and libm, in order.
pub fn find(settings: &Settings, tree: &LindTree, launch: &Launch) -> Result<Vec<PathBuf>> {
    let cxx_runtime =
        Sysroot::find(settings).ok().and_then(|sysroot| cxx::Runtime::find_for(settings, &sysroot.lib));
    let first = std::env::var_os("LD_LIBRARY_PATH").map(|paths| std::env::split_paths(&paths).collect());
    let mut last: Vec<PathBuf> =
        settings.search_prefix().map(|prefix| prefix.join("lib")).into_iter().collect();
    last.extend(cxx_runtime.as_ref().map(|runtime| runtime.dir.clone()));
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
        if let Some(runtime) = cxx_runtime.filter(|_| may_open_cxx) {
            let library = Interface::read(&runtime.shared_library())?;
            if library.has_uniform_abi == program.has_uniform_abi {
                order.add(library, &search)?;
            }
        }
    }
    if let Some((soname, user)) = order.missing.first() {
        bail!("cannot find {soname}, which {} needs; add its folder to LD_LIBRARY_PATH", user.display());
    }

    // Lind refuses a second export of one name. The program's own must stay, as it cannot be swapped.
    let mut taken: HashSet<&String> = HashSet::new();
    let mut paths = Vec::new();
    for library in &order.libraries {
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
    paths.extend(precompiled);
    Ok(paths)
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

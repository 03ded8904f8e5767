//! Works out which of this machine's libraries a program's loader must be able to see.

use std::path::PathBuf;

use anyhow::Result;

use super::Launch;
use crate::driver::CxxRuntime;
use crate::toolchain::libc::Libc;
use crate::toolchain::libraries::{Interface, LoadOrder, SearchPath, libraries_in};
use crate::toolchain::{LindTree, Settings, Toolchain, cxx};

/// As in `shims/libc/loader/search.c`.
const STANDARD_FOLDERS: [&str; 5] =
    ["usr/local/lib", "lib/wasm32-linux-gnu", "usr/lib/wasm32-linux-gnu", "lib", "usr/lib"];

pub struct Libraries {
    /// On a machine without the toolchain, the C library in lindfs has to do.
    pub libc: Option<Libc>,
    pub shared_cxx: Option<PathBuf>,
    /// What the program starts with, as far as it can be found from here.
    pub needed: LoadOrder,
    /// The folders of `LD_LIBRARY_PATH` that have libraries.
    pub users_folders: Vec<PathBuf>,
    /// The libraries in its run paths, if it opens any. A module never chooses a whole folder.
    pub plugins: Vec<PathBuf>,
}

impl Libraries {
    pub fn find(settings: &Settings, tree: &LindTree, launch: &Launch) -> Result<Self> {
        let toolchain =
            Toolchain::find(settings.clone()).ok().filter(|toolchain| toolchain.profile().is_lind);
        let libc = toolchain.as_ref().map(Libc::get).transpose()?;
        let runtime = toolchain.as_ref().zip(libc.as_ref()).and_then(|(toolchain, libc)| {
            CxxRuntime::find(toolchain).map(|runtime| (toolchain, libc, runtime))
        });
        let built = runtime
            .as_ref()
            .and_then(|(toolchain, libc, runtime)| runtime.built_shared_library(toolchain, libc));
        let mut found = Self::search(settings, tree, launch, built)?;
        // Linking libc++.so takes seconds, so a program that has no use for it does not wait for that.
        // Compiling it takes a minute, which a C++ plugin's own link would have spent.
        if let Some((toolchain, _, runtime)) = runtime.filter(|_| found.shared_cxx.is_none()) {
            let modules = || found.needed.libraries.iter().chain(launch.interface);
            let is_needed = modules().any(|module| module.needed.iter().any(|name| name == cxx::SONAME));
            if is_needed || modules().any(|module| module.opens_libraries) && runtime.is_built(toolchain)? {
                found = Self::search(settings, tree, launch, Some(runtime.shared_library(toolchain)?))?;
            }
        }
        Ok(Self { libc, ..found })
    }

    fn search(
        settings: &Settings,
        tree: &LindTree,
        launch: &Launch,
        shared_cxx: Option<PathBuf>,
    ) -> Result<Self> {
        let mut standard_folders: Vec<PathBuf> =
            shared_cxx.iter().map(|file| file.with_file_name("")).collect();
        standard_folders.extend(settings.installed_dirs("lib"));
        let from_user: Vec<PathBuf> =
            std::env::var_os("LD_LIBRARY_PATH").iter().flat_map(std::env::split_paths).collect();
        let in_lindfs = STANDARD_FOLDERS.map(|dir| tree.lindfs().join(dir));
        let search = SearchPath { first: from_user, last: [&standard_folders[..], &in_lindfs].concat() };

        let mut needed = LoadOrder::default();
        for path in launch.preloads {
            needed.add(Interface::read_library(path)?, &search)?;
        }
        let mut plugins = Vec::new();
        if let Some(program) = launch.interface {
            needed.add_needed_by(program, &search)?;
            let openers = needed.libraries.iter().chain([program]).filter(|module| module.opens_libraries);
            plugins.extend(openers.flat_map(Interface::run_folders).flat_map(|dir| libraries_in(&dir)));
        }
        let users_folders =
            search.first.into_iter().filter(|dir| libraries_in(dir).next().is_some()).collect();
        Ok(Self { libc: None, shared_cxx, needed, users_folders, plugins })
    }
}

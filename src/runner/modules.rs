//! Puts the program and its libraries into the root. What is loaded at the start is there as machine code.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Launch;
use super::code_service::{self, Compiled};
use super::libraries::Libraries;
use super::preloads::{self, Preloads};
use super::sandbox::Sandbox;
use crate::system::files;
use crate::toolchain::libraries::{ALWAYS_PRELOADED, MODULE_MAGIC};
use crate::toolchain::machine_code::CodeCache;
use crate::toolchain::{LindTree, Settings, cxx, libc};

/// The paths are the program's.
#[derive(Default)]
pub struct Modules {
    pub program: PathBuf,
    pub host_preloads: Vec<PathBuf>,
    pub loader_preloads: Vec<PathBuf>,
    /// Where the loader searches after the program's own folders.
    pub library_folders: Vec<PathBuf>,
    pub compiled: Vec<Compiled>,
    /// If the run starts with the core of libc.so: the library with all names, on this machine.
    pub whole_libc: Option<PathBuf>,
}

struct Placer<'p> {
    cache: &'p CodeCache,
    sandbox: &'p mut Sandbox,
    /// Whether the program stands in for a native one, which can read and replace its own files.
    is_native: bool,
    modules: Modules,
}

impl Modules {
    pub fn place(
        settings: &Settings,
        tree: &LindTree,
        launch: &Launch,
        cache: &CodeCache,
        sandbox: &mut Sandbox,
    ) -> Result<Self> {
        let libraries = Libraries::find(settings, tree, launch)?;
        let loader_suffices = preloads::are_needless(launch, &libraries);
        let preloads =
            if loader_suffices { Preloads::default() } else { preloads::find(settings, launch, &libraries)? };

        let mut placer =
            Placer { cache, sandbox, is_native: launch.native_name.is_some(), modules: Self::default() };
        let core_suffices =
            loader_suffices && launch.interface.is_some_and(|program| program.needs_only_core);
        match &libraries.libc {
            Some(libc) if core_suffices && let Some(core) = libc.core_library() => {
                placer.place_libc(tree, Some(core))?;
                placer.sandbox.put_file(&super::service_path(libc::FORWARDERS), &libc.forwarders());
                placer.modules.whole_libc = Some(libc.shared_library());
            }
            Some(libc) => placer.place_libc(tree, preloads.libc.clone().or(Some(libc.shared_library())))?,
            None => placer.place_libc(tree, None)?,
        }
        placer.place_libraries(settings, &libraries)?;
        for library in &preloads.others {
            let path = placer.place_compiled(library)?;
            placer.modules.host_preloads.push(path);
        }
        for library in launch.preloads.iter().filter(|_| loader_suffices) {
            let path = placer.place_compiled(library)?;
            placer.modules.loader_preloads.push(path);
        }
        placer.modules.program = placer.place_program(launch.program)?;
        Ok(placer.modules)
    }
}

impl Placer<'_> {
    /// A static program gets the C library too, since it may exec a dynamic one.
    fn place_libc(&mut self, tree: &LindTree, own_libc: Option<PathBuf>) -> Result<()> {
        // Ours has libm in it, and each module costs every fork and thread a copy of libc's exports.
        let in_lindfs = || ALWAYS_PRELOADED[..2].iter().map(|name| tree.lindfs().join("lib").join(name));
        let modules: Vec<PathBuf> =
            own_libc.map_or_else(|| in_lindfs().filter(|file| file.is_file()).collect(), |own| vec![own]);
        for (name, module) in ALWAYS_PRELOADED.iter().zip(modules) {
            let path = Path::new("/lib").join(name);
            let code = self.compile(&module, &path)?;
            self.sandbox.put_file(&path, &code);
            self.modules.host_preloads.push(path);
        }
        Ok(())
    }

    fn place_libraries(&mut self, settings: &Settings, libraries: &Libraries) -> Result<()> {
        for dir in &libraries.users_folders {
            self.sandbox.show_dir(dir)?;
        }
        for file in &libraries.plugins {
            self.place_as_it_is(file)?;
        }
        let mut folders = Vec::new();
        if let Some(runtime) = &libraries.shared_cxx {
            let folder = super::service_path("lib");
            self.sandbox.put_file(&folder.join(cxx::SONAME), runtime);
            folders.push(folder);
        }
        for dir in settings.installed_dirs("lib").into_iter().filter(|dir| dir.is_dir()) {
            folders.push(self.sandbox.show_dir(&dir)?);
        }
        // The way to these may lead through links that the program cannot see.
        for library in libraries.needed.libraries.iter().filter(|library| library.soname != cxx::SONAME) {
            // The loader reads what a foreign library needs from the module itself.
            let file = &library.path;
            let path = if library.is_described && !self.is_native {
                self.place_compiled(file)?
            } else {
                self.place_as_it_is(file)?
            };
            folders.extend(path.parent().map(Path::to_owned));
        }
        folders.dedup();
        self.modules.library_folders = folders;
        Ok(())
    }

    /// The loader asks for its machine code.
    fn place_as_it_is(&mut self, file: &Path) -> Result<PathBuf> {
        match self.sandbox.shared_path(file) {
            Some(path) if self.is_native => Ok(path),
            _ => self.sandbox.show_file(file, file),
        }
    }

    fn place_compiled(&mut self, file: &Path) -> Result<PathBuf> {
        let code = self.compile(file, file)?;
        self.sandbox.show_file(file, &code)
    }

    fn place_program(&mut self, file: &Path) -> Result<PathBuf> {
        let Some(path) = self.sandbox.shared_path(file).filter(|_| self.is_native) else {
            return self.place_compiled(file);
        };
        let (code, place) = (self.compile(file, file)?, code_service::code_path("first", &path));
        self.sandbox.put_file(&place, &code);
        Ok(place)
    }

    /// Returns `file` itself if that is machine code.
    fn compile(&mut self, file: &Path, name: &Path) -> Result<PathBuf> {
        let contents = files::read(file)?;
        if !(*contents).as_ref().starts_with(MODULE_MAGIC) {
            return Ok(file.to_owned());
        }
        let code = self.cache.of_bytes((*contents).as_ref(), name)?;
        self.modules.compiled.push(Compiled {
            module: File::open(file)?,
            code: code.clone(),
            name: name.to_owned(),
        });
        Ok(code)
    }
}

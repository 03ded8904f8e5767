//! Finds a link's libraries, and tells its inputs apart by their contents.
//!
//! Shared libraries never reach wasm-ld. Version 18 does not look into them and later ones are too
//! strict about signatures, so we resolve against them ourselves.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use object::read::archive::ArchiveFile;

use super::Kind;
use super::linker_script::LinkerScript;
use super::request::{Input, Position, Request};
use crate::system::files;
use crate::system::process::joined;
use crate::toolchain::Toolchain;
use crate::toolchain::libraries::Interface;
use crate::wasm::{self, Module};

/// Libraries whose contents every link gets anyway.
const IMPLIED: [&str; 6] = ["c", "m", "gcc", "gcc_s", "gcc_eh", "atomic"];
const CXX_RUNTIME: [&str; 6] = ["stdc++", "c++", "c++abi", "supc++", "stdc++fs", "unwind"];

/// It ends linker scripts that name each other.
const MAX_SCRIPT_DEPTH: usize = 32;

#[derive(Default)]
pub struct Inputs {
    /// Objects and archives, each with whether all its members are wanted.
    pub files: Vec<(PathBuf, bool)>,
    pub shared: Vec<SharedInput>,
    pub names_libc: bool,
    pub names_cxx_runtime: bool,
    pub warnings: Vec<String>,
}

pub struct SharedInput {
    pub interface: Interface,
    /// Whether it is recorded only if it is used.
    pub as_needed: bool,
    /// How many of [`Inputs::files`] come before it on the command line.
    pub files_before: usize,
}

impl Inputs {
    /// With `prefers_archives`, `-l` takes a shared library only if its folder has no archive.
    pub fn resolve(
        toolchain: &Toolchain,
        request: &Request,
        kind: Kind,
        prefers_archives: bool,
    ) -> Result<Self> {
        let mut inputs = Self::default();
        let is_host_dir =
            |dir: &&PathBuf| ["/usr/lib", "/usr/lib64", "/lib"].iter().any(|host| dir.as_path() == *host);
        for dir in request.library_dirs.iter().filter(is_host_dir) {
            inputs.warnings.push(format!(
                "-L{} names the libraries of this machine, not those of the target",
                dir.display()
            ));
        }
        let dirs = request.library_dirs.iter().cloned().chain(toolchain.library_dirs()).collect();
        let output = request.output.as_deref();
        let mut finder =
            Finder { toolchain, kind, prefers_archives, output, dirs, script_depth: 0, found: inputs };
        for (input, position) in &request.inputs {
            finder.add(input, *position)?;
        }
        Ok(finder.found)
    }
}

struct Finder<'l> {
    toolchain: &'l Toolchain,
    kind: Kind,
    prefers_archives: bool,
    output: Option<&'l Path>,
    /// Where libraries are looked for.
    dirs: Vec<PathBuf>,
    script_depth: usize,
    found: Inputs,
}

impl Finder<'_> {
    fn add(&mut self, input: &Input, position: Position) -> Result<()> {
        let among = |names: &[&str], name: &OsStr| names.iter().any(|known| name == *known);
        match input {
            Input::File(path) => self.add_file(path, position)?,
            Input::Library(name) if among(&IMPLIED, name) => self.found.names_libc = true,
            Input::Library(name) if among(&CXX_RUNTIME, name) => self.found.names_cxx_runtime = true,
            Input::Library(name) if among(self.toolchain.profile().libraries_in_libc, name) => {}
            Input::Library(name) => {
                let suffixes: &[&str] = match self.prefers_archives {
                    _ if position.static_only || !self.kind.is_dynamic() => &[".a"],
                    true => &[".a", ".so"],
                    false => &[".so", ".a"],
                };
                self.add_file(&find_library(name, &self.dirs, suffixes)?, position)?
            }
        }
        Ok(())
    }

    fn add_file(&mut self, path: &Path, position: Position) -> Result<()> {
        if let Some(output) = self.output {
            files::check_is_not_output(path, output)?;
        }
        match content_of(path) {
            Content::Native => {
                bail!("{} is compiled for this machine (ELF), not for WebAssembly", path.display())
            }
            Content::SharedLibrary if !self.kind.is_dynamic() => {
                bail!("{} is a shared library, which a static link cannot use", path.display())
            }
            Content::SharedLibrary => self.found.shared.push(SharedInput {
                interface: Interface::read(path)?,
                as_needed: position.as_needed,
                files_before: self.found.files.len(),
            }),
            Content::Script => self.add_script(path, position)?,
            Content::Other => self.found.files.push((path.to_owned(), position.whole_archive)),
        }
        Ok(())
    }

    fn add_script(&mut self, path: &Path, position: Position) -> Result<()> {
        ensure!(self.script_depth < MAX_SCRIPT_DEPTH, "the linker script {} names itself", path.display());
        let script = LinkerScript::read(path)
            .with_context(|| format!("{} is no object or library, and no linker script", path.display()))?;
        self.dirs.extend(script.search_dirs.iter().map(|dir| self.in_sysroot(dir)).collect::<Vec<_>>());
        self.script_depth += 1;
        for (input, as_needed) in script.inputs {
            let input = match input {
                Input::File(name) => Input::File(self.find_for_script(path, &name)?),
                library => library,
            };
            self.add(&input, Position { as_needed: as_needed || position.as_needed, ..position })?;
        }
        self.script_depth -= 1;
        Ok(())
    }

    /// GNU ld looks beside the script, in the working directory, and then where libraries are.
    fn find_for_script(&self, script: &Path, name: &Path) -> Result<PathBuf> {
        let name = self.in_sysroot(name);
        let dirs = [script.with_file_name(""), PathBuf::new()].into_iter().chain(self.dirs.iter().cloned());
        let found = dirs.map(|dir| dir.join(&name)).find(|path| path.is_file());
        found.with_context(|| format!("cannot find {}, which {} names", name.display(), script.display()))
    }

    /// A leading `=` stands for the sysroot.
    fn in_sysroot(&self, path: &Path) -> PathBuf {
        let below = path.strip_prefix("=").or_else(|_| path.strip_prefix("$SYSROOT"));
        below.map_or_else(|_| path.to_owned(), |below| self.toolchain.sysroot.root.join(below))
    }
}

fn find_library(name: &OsStr, dirs: &[PathBuf], suffixes: &[&str]) -> Result<PathBuf> {
    let file_names: Vec<_> = match name.as_bytes().strip_prefix(b":") {
        Some(exact) => vec![OsStr::from_bytes(exact).to_owned()],
        None => {
            suffixes.iter().map(|suffix| [joined("lib", name), suffix.into()].into_iter().collect()).collect()
        }
    };
    let mut candidates = dirs.iter().flat_map(|dir| file_names.iter().map(|file| dir.join(file)));
    match candidates.find(|path| path.is_file() && content_of(path) != Content::Native) {
        Some(found) => Ok(found),
        None => bail!("unable to find library -l{}", name.display()),
    }
}

#[derive(PartialEq)]
enum Content {
    Native,
    SharedLibrary,
    /// As for GNU ld, any file of an unknown format.
    Script,
    /// Whatever wasm-ld may make of it, a missing file included.
    Other,
}

fn content_of(path: &Path) -> Content {
    // Reading a pipe here would leave nothing for the linker.
    let Some(contents) = path.is_file().then(|| files::read(path).ok()).flatten() else {
        return Content::Other;
    };
    let bytes = (*contents).as_ref();
    let first_member = || ArchiveFile::parse(bytes).ok()?.members().next()?.ok()?.data(bytes).ok();
    if first_member().unwrap_or(bytes).starts_with(b"\x7fELF") {
        return Content::Native;
    }
    if wasm::is_dynamic(bytes) {
        return Content::SharedLibrary;
    }
    // The last is wasm-ld's own list of symbols that the host provides.
    let known_starts: [&[u8]; 4] = [b"\0asm", b"!<arch>", b"!<thin>", b"#STUB"];
    if wasm::is_bitcode(bytes) || known_starts.iter().any(|start| bytes.starts_with(start)) {
        return Content::Other;
    }
    if LinkerScript::read(path).is_ok_and(|script| script.is_for_elf) {
        Content::Native
    } else {
        Content::Script
    }
}

/// Explains what is wrong with an object or archive, if it is damaged.
pub fn find_damage(path: &Path) -> Option<String> {
    let contents = path.is_file().then(|| files::read(path).ok())??;
    let bytes = (*contents).as_ref();
    let check = |object: &[u8]| {
        (!wasm::is_bitcode(object))
            .then(|| Module::parse(object).err())
            .flatten()
            .map(|error| error.to_string())
    };
    if !bytes.starts_with(b"!<") {
        return check(bytes);
    }
    let in_members = || -> object::Result<Option<String>> {
        for member in ArchiveFile::parse(bytes)?.members() {
            let member = member?;
            let data = member.data(bytes)?;
            // Archives may hold other things too, as Rust's do.
            if let Some(damage) = data.starts_with(b"\0asm").then(|| check(data)).flatten() {
                return Ok(Some(format!("member {}: {damage}", String::from_utf8_lossy(member.name()))));
            }
        }
        Ok(None)
    };
    in_members().unwrap_or_else(|error| Some(format!("damaged archive: {error}")))
}

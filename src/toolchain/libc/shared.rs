//! Links libc.so, and runs the passes on it.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use wasmparser::SymbolFlags;

use super::SHARED_LIBRARIES;
use super::repair::{Glibc, ORIGINAL_PREFIX};
use crate::system::files;
use crate::system::process::Command;
use crate::system::threads::Threads;
use crate::toolchain::libraries::Interface;
use crate::toolchain::object::Object;
use crate::toolchain::{Shim, Shims, Toolchain};
use crate::{Casts, LibcNames, Options, Report, SymbolFacts, lind};

/// Names with an underscore that the compiler or our start-up code refers to, and no header does.
const IMPLIED_PREFIXES: [&str; 3] = ["__atomic_", "__lind_cc_", "__cxa_"];

/// The public symbols, each with whether it is a function.
pub type Exports = BTreeMap<String, bool>;

/// A name with an underscore is public if a header has it, or if Lind's own libraries export it.
pub fn exports(toolchain: &Toolchain, glibc: &Glibc, repairs: &Object) -> Result<Exports> {
    let mut known = HashSet::new();
    for name in SHARED_LIBRARIES {
        known.extend(Interface::read(&toolchain.sysroot.lib.join(name))?.exports.into_keys());
    }
    for dir in [&toolchain.sysroot.include, &toolchain.headers] {
        add_reserved_words(dir, &mut known)?;
    }
    let is_public = |name: &str| {
        let is_implied = IMPLIED_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        !name.starts_with(ORIGINAL_PREFIX) && (!name.starts_with('_') || is_implied || known.contains(name))
    };
    let objects = glibc.members.iter().map(|member| &member.object).chain([repairs]);
    let symbols =
        objects.flat_map(|object| &object.symbols).filter(|symbol| !symbol.flags.contains(SymbolFlags::TLS));
    let public =
        symbols.filter_map(|symbol| Some((symbol.definition().filter(|name| is_public(name))?, symbol)));
    Ok(public.map(|(name, symbol)| (name.to_owned(), symbol.function().is_some())).collect())
}

fn add_reserved_words(headers: &Path, words: &mut HashSet<String>) -> Result<()> {
    // libc++ may lie among them, and has many short names of its own.
    for entry in walkdir::WalkDir::new(headers)
        .follow_links(true)
        .into_iter()
        .filter_entry(|entry| entry.file_name() != "c++")
    {
        let entry = entry?;
        if entry.file_type().is_file() {
            let text = std::fs::read(entry.path())?;
            let reserved = text
                .split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_')
                .filter(|word| word.starts_with(b"_"));
            words.extend(reserved.map(|word| String::from_utf8_lossy(word).into_owned()));
        }
    }
    Ok(())
}

pub struct Linker<'t> {
    pub toolchain: &'t Toolchain,
    pub shims: &'t Shims,
    pub has_uniform_abi: bool,
}

impl Linker<'_> {
    pub fn link(&self, inputs: &[PathBuf], exports: &Exports, output: &Path) -> Result<()> {
        self.finish(&self.run_linker(inputs, exports, output)?, exports, LibcNames::All, output)
    }

    /// Unlike a user's library, these run their constructors as soon as they are loaded.
    pub fn run_linker(&self, inputs: &[PathBuf], exports: &Exports, output: &Path) -> Result<Vec<u8>> {
        let profile = self.toolchain.profile();
        let mut command = Command::new(self.toolchain.llvm.tool("wasm-ld")?);
        command.args(profile.link_flags).args(profile.dynamic_link_flags).args(["-shared", "--strip-debug"]);
        command.args(exports.keys().map(|name| format!("--export={name}")));
        command.args([lind::CALL_CTORS, lind::LONGJMP_TAG].map(|name| format!("--export-if-defined={name}")));
        // glibc refers to many of its members only weakly, which would not bring them in.
        command.arg("--whole-archive").args(inputs).arg("--no-whole-archive");
        command.arg(self.shims.path(Shim::ThreadLocals)).arg(self.toolchain.builtins()?);
        command.arg("-o").arg(output).read()?;
        Ok(std::fs::read(output)?)
    }

    pub fn finish(&self, linked: &[u8], exports: &Exports, names: LibcNames, output: &Path) -> Result<()> {
        let name = match names {
            LibcNames::All => output.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            LibcNames::Core => SHARED_LIBRARIES[0].into(),
        };
        // glibc calls these functions by other names too, where it means its own.
        let aliased: HashSet<String> = super::overridable().map(String::from).collect();
        let symbolic = exports.keys().filter(|name| !aliased.contains(*name)).cloned().collect();
        let facts = SymbolFacts { aliased, libc: Some(names), ..SymbolFacts::default() };
        let options = Options {
            casts: if self.has_uniform_abi { Casts::Uniform } else { Casts::Adapt },
            link: Some(crate::Link { name, symbolic, facts, ..crate::Link::default() }),
            ..Options::lind()
        };
        let module = crate::process(linked, &options, Threads::claim().count, &mut Report::default())
            .with_context(|| output.display().to_string())?;
        files::write_whole(output, files::PLAIN, |file| module.write_to(file))
    }
}

//! Builds programs, keeping the linker's own output beside the finished module.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use lind_cc::{Exceptions, Options, Report};

use crate::support::{self, Tools};

pub fn source(name: &str) -> PathBuf {
    support::repository().join("tests/debug_info/sources").join(name)
}

pub struct Program {
    pub linked: PathBuf,
    pub finished: PathBuf,
}

impl Program {
    pub fn at(dir: &Path) -> Self {
        Self { linked: dir.join("linked.wasm"), finished: dir.join("finished.wasm") }
    }

    /// Compiles each source with its flags, of which those for the linker are passed on to it.
    pub fn build(tools: &Tools, dir: &Path, sources: &[(PathBuf, &[&str])]) -> Result<Self> {
        let mut link = ["--lind-signal-checks", "--lind-asyncify"].map(String::from).to_vec();
        for (number, (source, flags)) in sources.iter().enumerate() {
            let (object, source) = (format!("{number}.o"), source.to_string_lossy());
            let (for_linker, flags): (Vec<&str>, Vec<&str>) =
                flags.iter().partition(|flag| flag.starts_with("-Wl,"));
            tools.cc(dir, flags.into_iter().chain(["-w", "-fno-rtti", "-c", &source, "-o", &object]))?;
            link.extend(for_linker.into_iter().map(String::from).chain([object]));
        }
        let link = link.iter().map(String::as_str);
        tools.cc(dir, link.clone().chain(["-o", "finished.wasm"]))?;
        tools.cc(dir, link.chain(["--lind-raw", "-o", "linked.wasm"]))?;
        Ok(Self::at(dir))
    }

    /// The linked module and the finished one.
    pub fn read(&self) -> Result<(Vec<u8>, Vec<u8>)> {
        Ok((std::fs::read(&self.linked)?, std::fs::read(&self.finished)?))
    }
}

/// A small program with units of DWARF 4 and 5.
pub fn mixed(tools: &Tools, dir: &Path) -> Result<Program> {
    let version_4: &[&str] = &["-O2", "-gdwarf-4", "-Dmain=shapes", "-Wl,--no-gc-sections"];
    let version_5: &[&str] = &["-O2", "-gdwarf-5", "-fdebug-macro"];
    Program::build(tools, dir, &[(source("shapes.cpp"), version_4), (source("jumps.c"), version_5)])
}

/// A dynamic module, which the WASI profile does not link.
pub fn library(tools: &Tools, dir: &Path) -> Result<Program> {
    let file = source("library.c");
    tools.cc(dir, ["-g", "-fPIC", "-matomics", "-mbulk-memory", "-c", &file.to_string_lossy()])?;
    let linker = support::stdout(tools.command("lind-cc", dir).arg("-print-prog-name=wasm-ld"))?;
    let flags = ["-shared", "--experimental-pic", "--shared-memory", "--unresolved-symbols=import-dynamic"];
    let mut link = Command::new(linker.trim_end());
    support::succeed(
        link.args(flags).args(["--export=count", "library.o", "-o", "linked.wasm"]).current_dir(dir),
    )?;
    let program = Program::at(dir);
    std::fs::write(&program.finished, process(&std::fs::read(&program.linked)?, 1)?.0)?;
    Ok(program)
}

/// Lua without the libraries that WASI lacks, its files in DWARF 4 and 5 by turns.
pub fn lua(tools: &Tools, dir: &Path, tree: &Path, level: &str) -> Result<Program> {
    let mut files = glob::glob(&tree.join("src/*.c").to_string_lossy())?.collect::<Result<Vec<_>, _>>()?;
    files.retain(|file| {
        !["lua.c", "luac.c", "linit.c", "liolib.c", "loslib.c"].iter().any(|name| file.ends_with(name))
    });
    files.push(source("lua_main.c"));
    let include = format!("-I{}", tree.join("src").display());
    let flags = ["-gdwarf-4", "-gdwarf-5"].map(|version| {
        [
            version,
            level,
            &include,
            "-D_WASI_EMULATED_SIGNAL",
            "-Dluai_makeseed(L)=0",
            "-Dl_randomizePivot()=0",
        ]
    });
    let sources: Vec<_> = files.into_iter().zip(flags.iter().map(|flags| &flags[..]).cycle()).collect();
    Program::build(tools, dir, &sources)
}

/// Runs the passes in this process, and returns the module and the warnings.
pub fn process(input: &[u8], threads: usize) -> Result<(Vec<u8>, Vec<String>)> {
    let options = Options {
        exceptions: Exceptions::Translate,
        signal_checks: true,
        asyncify: true,
        ..Options::default()
    };
    let mut report = Report::default();
    Ok((lind_cc::process(input, &options, threads, &mut report)?.to_vec(), report.warnings))
}

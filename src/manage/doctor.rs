//! Checks the whole toolchain by compiling and running a program.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::deploy;
use crate::driver::CxxRuntime;
use crate::system::files;
use crate::system::process::Command;
use crate::toolchain::Toolchain;
use crate::toolchain::libc::Libc;
use crate::toolchain::libc::census::{self, State};

const PROGRAM: &str = include_str!("../../shims/build/doctor.c");

pub fn check(toolchain: &Toolchain) -> Result<()> {
    let show = |what: &str, value: &dyn std::fmt::Display| println!("{what:12} {value}");
    show("profile", &toolchain.profile().name);
    show("sysroot", &toolchain.sysroot.root.display());
    show("setjmp", &toolchain.setjmp);
    show("clang", &format!("{} (version {})", toolchain.llvm.clang.display(), toolchain.llvm.version()?));
    for tool in ["wasm-ld", "llvm-ar"] {
        show(tool, &toolchain.llvm.tool(tool)?.display());
    }
    show("builtins", &toolchain.builtins()?.display());
    if toolchain.profile().is_lind {
        let libc = Libc::get(toolchain)?;
        show("C library", &libc.dir.display());
        let census = census::read(&libc)?;
        for state in State::ALL.map(State::describe) {
            show(
                "",
                &format!(
                    "{:5} functions: {state}",
                    census.lines().filter(|line| line.ends_with(state)).count()
                ),
            );
        }
        let is_deployed = deploy::is_ours(&toolchain.sysroot.deployed_libc());
        show(
            "lindfs",
            &if is_deployed {
                "has lind-cc's C library"
            } else {
                "has Lind's C library; lind_run needs `lind-toolchain deploy`"
            },
        );
    }
    let runtime = CxxRuntime::find(toolchain);
    match &runtime {
        Some(runtime) => show("C++ runtime", &runtime.archive(toolchain)?.display()),
        None => show("C++ runtime", &"not built; C++ needs `lind-toolchain build-cxx`"),
    }

    let scratch = files::scratch()?;
    let mut builds = vec![("static C", &["-static"][..])];
    builds.extend(toolchain.profile().is_lind.then_some(("dynamic C", &["--lind-dynamic"][..])));
    builds.extend(runtime.map(|_| ("C++", &["--driver-mode=g++", "-xc++"][..])));
    for (name, flags) in builds {
        try_program(scratch.path(), flags).with_context(|| format!("the {name} program failed"))?;
        show(name, &"compiles and runs");
    }
    Ok(())
}

/// Prints the state of each function of the C library.
pub fn list_functions(toolchain: &Toolchain) -> Result<()> {
    ensure!(toolchain.profile().is_lind, "the list is of the C library for Lind; set LIND_WASM_ROOT");
    Ok(std::io::stdout().write_all(census::read(&Libc::get(toolchain)?)?.as_bytes())?)
}

fn try_program(scratch: &Path, flags: &[&str]) -> Result<()> {
    let tool = |name| std::env::current_exe().map(|exe| Command::new(exe.with_file_name(name)));
    let (source, program) = (scratch.join("doctor.c"), scratch.join("doctor"));
    files::write_bytes(&source, PROGRAM.as_bytes())?;
    tool("lind-cc")?.args(flags).arg(source).arg("-o").arg(&program).read()?;
    let output = tool("lind-run")?.arg(program).read()?;
    ensure!(output == "healthy", "it printed `{output}`");
    Ok(())
}

//! Checks the whole toolchain by compiling and running a program.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::system::files;
use crate::system::process::Command;
use crate::toolchain::{Toolchain, cxx};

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
    let runtime = cxx::Runtime::find(toolchain);
    match &runtime {
        Some(runtime) => show("C++ runtime", &runtime.dir.display()),
        None => show("C++ runtime", &"not built; exceptions need `lind-toolchain build-cxx`"),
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

fn try_program(scratch: &Path, flags: &[&str]) -> Result<()> {
    let tool = |name| std::env::current_exe().map(|exe| Command::new(exe.with_file_name(name)));
    let (source, program) = (scratch.join("doctor.c"), scratch.join("doctor"));
    files::write_bytes(&source, PROGRAM.as_bytes())?;
    tool("lind-cc")?.args(flags).arg(source).arg("-o").arg(&program).read()?;
    let output = tool("lind-run")?.arg(program).read()?;
    ensure!(output == "healthy", "it printed `{output}`");
    Ok(())
}

//! The cost of the commands themselves. This needs Lind.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::measure::{race_on_processor, run};
use crate::peer::PeerBuild;
use crate::report::Comparison;
use crate::support::{self, Tools};

const BUDGET: Duration = Duration::from_secs(2);

pub fn compare(tools: &Tools, root: &Path, work: &Path) -> Result<Vec<Comparison>> {
    std::fs::write(
        work.join("hello.c"),
        "#include <stdio.h>\nint main(void) { return puts(\"hello\") < 0; }\n",
    )?;
    let lind_cc = |args: &str| {
        let mut command = tools.command("lind-cc", work);
        command.args(args.split(' '));
        command
    };
    // What `lind_compile -s` has clang do. With no PATH, clang finds no wasm-opt to run.
    let sysroot = root.join("build/sysroot");
    let bare_flags = format!(
        "--target=wasm32-unknown-wasi --sysroot={} -pthread -fwasm-exceptions -mllvm -wasm-enable-sjlj",
        sysroot.display()
    );
    let builtins = root.join("src/glibc/wasi/libclang_rt.builtins-wasm32.a");
    let bare_libraries =
        format!("-Wl,--import-memory,--max-memory=67108864 -nodefaultlibs -lc {}", builtins.display());
    let bare = |args: &str| {
        let mut command = tools.configure(Command::new(&tools.clang), work);
        command.env_remove("PATH").args(bare_flags.split(' ')).args(args.split(' '));
        command
    };
    let pair = |mut ours: Command, mut theirs: Command| {
        race_on_processor(BUDGET, [&mut || run(&mut ours), &mut || run(&mut theirs)])
    };

    let sed = support::dependency("sources/sed").context("sed's sources are missing; run scripts/bench")?;
    let configure = |name: &str, compiler: String, libraries: &str| {
        let dir = work.join(name);
        std::fs::create_dir_all(&dir)?;
        let mut command = tools.configure(Command::new(sed.join("configure")), &dir);
        command.arg("--host=wasm32-unknown-linux-gnu").env("CC", compiler).env("LIBS", libraries);
        anyhow::Ok(command)
    };
    let our_configure =
        configure("configure-ours", format!("{} -static", env!("CARGO_BIN_EXE_lind-cc")), "")?;
    let bare_configure = configure(
        "configure-bare",
        format!("{} -Qunused-arguments {bare_flags}", tools.clang.display()),
        &bare_libraries,
    )?;

    let link = pair(
        lind_cc("-O2 -static hello.c -o hello"),
        bare(&format!("-O2 hello.c -o bare {bare_libraries}")),
    )?;
    run(&mut lind_cc("-O2 hello.c -o hello"))?;
    let precompiled = crate::engines::precompile(tools, &work.join("hello"))?;
    let mut lind_run = tools.command("lind-run", work);
    lind_run.arg(precompiled);
    let peer = PeerBuild::new(tools, root, &work.join("hello.c"), &[])?;
    Ok(vec![
        Comparison::times(
            "Compile hello world with `-c`",
            "bare clang",
            pair(lind_cc("-O2 -c hello.c"), bare("-O2 -c hello.c"))?,
        ),
        Comparison::times("Compile and link it statically", "bare clang and wasm-ld", link),
        Comparison::times(
            "`./configure` of GNU sed",
            "bare clang and wasm-ld",
            pair(our_configure, bare_configure)?,
        ),
        Comparison::times("Start hello world, precompiled", "`lind_run`", pair(lind_run, peer.command())?),
    ])
}

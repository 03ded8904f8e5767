//! Makes a sysroot that the driver takes for Lind's. Its libc.so is the real loader on a tiny C library.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use lind_cc::{LibcNames, Link, Options, Report, SymbolFacts};
use wasmparser::{Parser, Payload};

use crate::support::{self, Tools};

const COMPILE_FLAGS: &str = "-c -O1 -w -std=gnu17 -D_GNU_SOURCE -fno-builtin -mbulk-memory";
const LINK_FLAGS: &str = "-shared --experimental-pic --import-memory --shared-memory --max-memory=4294967296 \
    --import-table --unresolved-symbols=import-dynamic --export=__wasm_init_tls --export=__wasm_call_ctors";

/// Fills `root`, and returns its libc.so.
pub fn build(tools: &Tools, root: &Path) -> Result<Vec<u8>> {
    let [lib, include, objects] =
        ["lib/wasm32-wasi", "include/wasm32-wasi", "objects"].map(|dir| root.join(dir));
    [&lib.join("lind-cc"), &objects, &include].into_iter().try_for_each(fs::create_dir_all)?;
    link_headers(&include)?;
    // The driver tells the profile by the first, and the kind of setjmp by the second's symbols.
    fs::write(lib.join("lind_utils.o"), "")?;
    fs::write(lib.join("setjmp.c"), "int saveSetjmp;")?;
    support::succeed(Command::new(&tools.clang).current_dir(&lib).args([
        "--target=wasm32",
        "-c",
        "setjmp.c",
    ]))?;
    support::succeed(
        Command::new(tools.llvm_tool("llvm-ar")).current_dir(&lib).args(["rc", "libc.a", "setjmp.o"]),
    )?;

    let compile = |folder: &str, flags: &[&str], patterns: &[&str]| {
        fs::create_dir(objects.join(folder))?;
        let mut cc = tools.command("lind-cc", &objects.join(folder));
        cc.env("LIND_SYSROOT", root).args(COMPILE_FLAGS.split(' ')).args(flags);
        cc.args(["-DHOST_HAS_WIDE_RESULTS=1", "-DHOST_CLONE_NUMBER=435"]);
        cc.arg("-iquote").arg(support::repository().join("shims/libc/internal"));
        for pattern in patterns {
            cc.args(matching(support::repository(), pattern)?);
        }
        support::succeed(&mut cc)
    };
    compile("loader", &[], &["shims/libc/loader/*.c"])?;
    compile(
        "runtime",
        &["-fvisibility=hidden"],
        &["shims/runtime/module.c", "shims/runtime/thread_locals.c"],
    )?;
    compile("mock", &[], &["tests/linking/mock/*.c"])?;
    fs::copy(objects.join("mock/start.o"), lib.join("crt1.o"))?;
    fs::rename(objects.join("mock/start.o"), lib.join("crt1_shared.o"))?;

    let mut linker = Command::new(tools.llvm_tool("wasm-ld"));
    linker.current_dir(&objects).args(LINK_FLAGS.split_whitespace()).args(matching(&objects, "*/*.o")?);
    support::succeed(linker.args(["-o", "linked"]))?;
    let libc = finish(&fs::read(objects.join("linked"))?)?;
    fs::write(lib.join("lind-cc/libc.so"), &libc)?;
    Ok(libc)
}

fn matching(dir: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let pattern = format!("{}/{pattern}", glob::Pattern::escape(&dir.to_string_lossy()));
    Ok(glob::glob(&pattern)?.collect::<Result<_, _>>()?)
}

/// Lind's headers are those of glibc for i386. This machine's turn into those on a 32-bit target.
fn link_headers(include: &Path) -> Result<()> {
    let machine = support::stdout(Command::new("gcc").arg("-print-multiarch"))?;
    let system = Path::new("/usr/include");
    fs::write(
        include.join("pthread.h"),
        "#define __regparm__(count)\n#include \"/usr/include/pthread.h\"\n",
    )?;
    for header in [matching(&system.join(machine.trim()), "*")?, matching(system, "*")?].concat() {
        let link = include.join(header.file_name().unwrap_or_default());
        if link.symlink_metadata().is_err() {
            std::os::unix::fs::symlink(header, link)?;
        }
    }
    Ok(())
}

/// Runs the passes as for the real libc.so.
fn finish(linked: &[u8]) -> Result<Vec<u8>> {
    let facts = SymbolFacts { libc: Some(LibcNames::Core), ..SymbolFacts::default() };
    let mut link = Link { name: "libc.so".into(), facts, ..Link::default() };
    for payload in Parser::new(0).parse_all(linked) {
        if let Payload::ExportSection(exports) = payload? {
            for export in exports {
                link.symbolic.insert(export?.name.to_owned());
            }
        }
    }
    let mut bytes = Vec::new();
    let options = Options { link: Some(link), ..Options::lind() };
    lind_cc::process(linked, &options, 1, &mut Report::default())?.write_to(&mut bytes)?;
    Ok(bytes)
}

//! Compiles LLVM's C++ runtime for a sysroot: with exceptions, unless it is in Asyncify mode.
//!
//! The sources are compiled directly. LLVM's CMake build would need more of the tree and more
//! tools, and knows nothing of this target.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};

use super::{ARCHIVE, UNWINDER};
use crate::driver::staged::{Rewrites, Staged};
use crate::system::files;
use crate::system::process::{Command, joined};
use crate::system::threads::Threads;
use crate::toolchain::cxx::Sources;
use crate::toolchain::{SetjmpMode, Shim, Shims, Toolchain};

/// Sources that another library has too, or that are for other configurations.
const SKIPPED: [&str; 2] = ["new.cpp", "int128_builtins.cpp"];
const FOR_EXCEPTIONS: &[&str] = &["cxa_exception.cpp", "cxa_personality.cpp"];
const FOR_NO_EXCEPTIONS: &[&str] = &["cxa_noexception.cpp"];
const NEEDS_THREADS: [&str; 10] = [
    "atomic.cpp",
    "barrier.cpp",
    "condition_variable.cpp",
    "condition_variable_destructor.cpp",
    "future.cpp",
    "mutex.cpp",
    "mutex_destructor.cpp",
    "shared_mutex.cpp",
    "thread.cpp",
    "cxa_thread_atexit.cpp",
];

/// Each source with the flags for it. The unwinder comes first, if there is one.
fn list_sources(toolchain: &Toolchain, tree: &Path) -> Result<Vec<(PathBuf, &'static [&'static str])>> {
    const UNWIND: &[&str] = &["-fvisibility=hidden", "-D_LIBUNWIND_HIDE_SYMBOLS", "-fdeclspec"];
    const LIBCXX: &[&str] =
        &["-std=c++23", "-D_LIBCPP_BUILDING_LIBRARY", "-DLIBCXX_BUILDING_LIBCXXABI", "-fvisibility=hidden"];
    const ABI: &[&str] = &[
        "-std=c++23",
        "-D_LIBCPP_BUILDING_LIBRARY",
        "-D_LIBCXXABI_BUILDING_LIBRARY",
        "-DHAVE___CXA_THREAD_ATEXIT_IMPL",
    ];
    let is_lind = toolchain.profile().is_lind;
    let file_system = is_lind.then_some(("libcxx/src/filesystem", LIBCXX));
    let (mut sources, for_other_mode) = match toolchain.setjmp {
        SetjmpMode::Exceptions => {
            (vec![(tree.join("libunwind/src/Unwind-wasm.c"), UNWIND)], FOR_NO_EXCEPTIONS)
        }
        SetjmpMode::Asyncify => (Vec::new(), FOR_EXCEPTIONS),
    };
    for (dir, flags) in [("libcxx/src", LIBCXX), ("libcxx/src/ryu", LIBCXX), ("libcxxabi/src", ABI)]
        .into_iter()
        .chain(file_system)
    {
        for entry in walkdir::WalkDir::new(tree.join(dir)).max_depth(1).sort_by_file_name() {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy();
            if name.ends_with(".cpp")
                && !SKIPPED.contains(&&*name)
                && !for_other_mode.contains(&&*name)
                && (is_lind || !NEEDS_THREADS.contains(&&*name))
            {
                sources.push((entry.into_path(), flags));
            }
        }
    }
    Ok(sources)
}

/// Writes both archives into `dir`.
pub fn build(toolchain: &Toolchain, kept: &Sources, dir: &Path) -> Result<()> {
    eprintln!("lind-cc: building the C++ runtime for {}, once", toolchain.sysroot.root.display());
    let (tree, scratch) = (&kept.dir, files::scratch()?);
    let sources = list_sources(toolchain, tree)?;
    let object =
        |source: &Path| scratch.path().join(source.file_name().unwrap_or_default()).with_extension("o");
    let progress = ProgressBar::new(sources.len() as u64);
    progress.set_style(ProgressStyle::with_template("compiling the C++ runtime {bar:30} {pos}/{len} {msg}")?);
    Threads::claim().for_each(&sources, |(source, flags)| {
        let is_cxx = source.extension().is_some_and(|extension| extension == "cpp");
        let mut clang = toolchain.runtime_compiler(is_cxx.then(|| kept.headers()).as_deref());
        // Clang 18 does not define the macro that selects WebAssembly's exception tables.
        clang.args(*flags).args(["-DNDEBUG", "-D__WASM_EXCEPTIONS__", "-fsized-deallocation"]);
        clang.args(["libcxx/src", "libunwind/include"].map(|dir| joined("-I", tree.join(dir))));
        clang.arg([joined("-ffile-prefix-map=", tree), "=llvm".into()].into_iter().collect::<OsString>());
        clang.arg(source);
        let compile = Staged {
            optimizer: clang,
            generator: toolchain.runtime_compiler(None),
            output: object(source),
            working_directory: PathBuf::new(),
            rewrites: Rewrites { repairs: toolchain.setjmp == SetjmpMode::Exceptions, ..Rewrites::default() },
        };
        compile.run()?;
        progress.inc(1);
        progress.set_message(source.file_name().unwrap_or_default().to_string_lossy().into_owned());
        Ok(())
    })?;
    progress.finish_and_clear();

    let mut objects: Vec<PathBuf> = sources.iter().map(|source| object(&source.0)).collect();
    let shims = Shims::get(toolchain)?;
    match toolchain.setjmp {
        SetjmpMode::Exceptions => objects.push(shims.path(Shim::CppTag)),
        SetjmpMode::Asyncify => objects.insert(0, shims.path(Shim::NoExceptions)),
    }
    for (archive, members) in [(UNWINDER, &objects[..1]), (ARCHIVE, &objects[1..])] {
        Command::new(toolchain.llvm.tool("llvm-ar")?)
            .arg("rcs")
            .arg(dir.join(archive))
            .args(members)
            .read()?;
    }
    Ok(())
}

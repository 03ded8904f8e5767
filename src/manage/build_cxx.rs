//! Builds LLVM's C++ runtime for a sysroot, with exceptions.
//!
//! The sources are compiled directly. LLVM's CMake build would need more of the tree and more
//! tools, and knows nothing of this target.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressStyle};

use crate::driver::{Rewrites, Staged};
use crate::system::files;
use crate::system::process::{Command, joined};
use crate::system::threads::Threads;
use crate::toolchain::cxx::{Runtime, SONAME};
use crate::toolchain::{SetjmpMode, Shim, Shims, Toolchain, cache};

/// The parts of an LLVM tree that are needed.
const PARTS: [&str; 5] = ["libcxx/include", "libcxx/src", "libcxx/vendor", "libcxxabi", "libunwind"];

/// Sources that another library has too, or that are for other configurations.
const SKIPPED: [&str; 3] = ["new.cpp", "cxa_noexception.cpp", "int128_builtins.cpp"];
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

/// Types are compared by name, as GCC does, so that they match across modules that hide them.
const CONFIGURATION: &str = "\
#pragma once
#define _LIBCPP_ABI_VERSION 1
#define _LIBCPP_ABI_NAMESPACE __1
#define _LIBCPP_TYPEINFO_COMPARISON_IMPLEMENTATION 2
#define _LIBCPP_HAS_NO_VENDOR_AVAILABILITY_ANNOTATIONS
#define _LIBCPP_HAS_NO_TIME_ZONE_DATABASE
#define _LIBCPP_HARDENING_MODE_DEFAULT _LIBCPP_HARDENING_MODE_NONE
#define _LIBCPP_PSTL_BACKEND_SERIAL
#if __has_include(<wasi/api.h>)
#define _LIBCPP_HAS_MUSL_LIBC
#define _LIBCPP_HAS_NO_THREADS
#define _LIBCXXABI_HAS_NO_THREADS
#define _LIBCPP_HAS_NO_FILESYSTEM
#else
#define _LIBCPP_HAS_THREAD_API_PTHREAD
#endif
";

/// Builds the runtime from an LLVM source tree or archive, unless it is there. Returns its folder.
pub fn build(toolchain: &Toolchain, source: &Path) -> Result<PathBuf> {
    if toolchain.setjmp == SetjmpMode::Asyncify {
        bail!("C++ exceptions need WebAssembly exceptions, which {} leaves out", toolchain.setjmp);
    }
    if let Some(runtime) = Runtime::find(toolchain) {
        return Ok(runtime.dir);
    }
    let parent = match &toolchain.settings.prefix {
        Some(prefix) => prefix.join(cache::INSTALLED),
        None => cache::user_cache()?,
    };
    cache::build_in(&parent, &Runtime::name(toolchain), |dir| {
        let scratch = files::scratch()?;
        let tree = unpack(source, scratch.path())?;
        let runtime = Runtime { dir: dir.to_owned() };
        install_headers(&tree, &runtime.headers())?;
        compile_and_archive(toolchain, &tree, &runtime, scratch.path())?;
        if toolchain.profile().is_lind {
            link_shared(toolchain, &runtime)?;
        }
        Ok(())
    })
}

fn unpack(source: &Path, scratch: &Path) -> Result<PathBuf> {
    let mut tree = std::path::absolute(source)?;
    if !source.is_dir() {
        eprintln!("unpacking {}", source.display());
        let mut tar = Command::new("tar");
        tar.arg("-xf").arg(&tree).arg("-C").arg(scratch).args([
            "--strip-components=1",
            "--wildcards",
            "--no-wildcards-match-slash",
        ]);
        tar.args(PARTS.map(|part| format!("*/{part}"))).read()?;
        tree = scratch.to_owned();
    }
    // The names of the configuration's macros change from one version to the next.
    let config = tree.join("libcxx/include/__config");
    let text = files::read_text(&config)
        .with_context(|| format!("{} is not an LLVM source tree", source.display()))?;
    if !String::from_utf8_lossy(&text).contains("define _LIBCPP_VERSION 19") {
        bail!("{} is not LLVM 19, which is the version that lind-cc can build", source.display());
    }
    Ok(tree)
}

fn install_headers(tree: &Path, headers: &Path) -> Result<()> {
    for part in ["libcxx/include", "libcxxabi/include"] {
        super::install::copy_tree(&tree.join(part), headers)?;
    }
    files::copy(
        &tree.join("libcxx/vendor/llvm/default_assertion_handler.in"),
        &headers.join("__assertion_handler"),
    )?;
    files::write_bytes(&headers.join("__config_site"), CONFIGURATION.as_bytes())
}

/// Each source with the flags for it. The unwinder comes first.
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
    let mut sources = vec![(tree.join("libunwind/src/Unwind-wasm.c"), UNWIND)];
    for (dir, flags) in [("libcxx/src", LIBCXX), ("libcxx/src/ryu", LIBCXX), ("libcxxabi/src", ABI)]
        .into_iter()
        .chain(file_system)
    {
        for entry in walkdir::WalkDir::new(tree.join(dir)).max_depth(1).sort_by_file_name() {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy();
            if name.ends_with(".cpp")
                && !SKIPPED.contains(&&*name)
                && (is_lind || !NEEDS_THREADS.contains(&&*name))
            {
                sources.push((entry.into_path(), flags));
            }
        }
    }
    Ok(sources)
}

fn compile_and_archive(toolchain: &Toolchain, tree: &Path, runtime: &Runtime, scratch: &Path) -> Result<()> {
    let sources = list_sources(toolchain, tree)?;
    let object = |source: &Path| scratch.join(source.file_name().unwrap_or_default()).with_extension("o");
    let progress = ProgressBar::new(sources.len() as u64);
    progress.set_style(ProgressStyle::with_template("compiling the C++ runtime {bar:30} {pos}/{len} {msg}")?);
    Threads::claim().for_each(&sources, |(source, flags)| {
        let is_cxx = source.extension().is_some_and(|extension| extension == "cpp");
        let mut clang = toolchain.runtime_compiler(is_cxx.then(|| runtime.headers()).as_deref());
        // Clang 18 does not define the macro that selects WebAssembly's exception tables.
        clang.args(*flags).args(["-DNDEBUG", "-D__WASM_EXCEPTIONS__", "-fsized-deallocation"]);
        clang.args(
            ["libcxx/src", "libcxxabi/include", "libunwind/include"].map(|dir| joined("-I", tree.join(dir))),
        );
        clang.arg([joined("-ffile-prefix-map=", tree), "=llvm".into()].into_iter().collect::<OsString>());
        clang.arg(source);
        let compile = Staged {
            optimizer: clang,
            generator: toolchain.runtime_compiler(None),
            output: object(source),
            working_directory: PathBuf::new(),
            rewrites: Rewrites { repairs: true, ..Rewrites::default() },
        };
        compile.run()?;
        let name = source.file_name().unwrap_or_default().to_string_lossy().into_owned();
        progress.inc(1);
        // Without a terminal the bar is hidden, and a log gets lines instead.
        match progress.is_hidden() {
            true => eprintln!("[{}/{}] {name}", progress.position(), sources.len()),
            false => progress.set_message(name),
        }
        Ok(())
    })?;
    progress.finish_and_clear();

    let mut objects: Vec<PathBuf> = sources.iter().map(|source| object(&source.0)).collect();
    objects.push(Shims::get(toolchain)?.path(Shim::CppTag));
    for (archive, members) in [(runtime.unwinder(), &objects[..1]), (runtime.archive(), &objects[1..])] {
        Command::new(toolchain.llvm.tool("llvm-ar")?).arg("rcs").arg(archive).args(members).read()?;
    }
    Ok(())
}

fn link_shared(toolchain: &Toolchain, runtime: &Runtime) -> Result<()> {
    let mut link = Command::default();
    link.args(["-shared", "-Wl,--no-undefined,--whole-archive"]).arg(runtime.archive());
    link.arg("-Wl,--no-whole-archive").arg(runtime.unwinder()).arg(format!("-Wl,-soname,{SONAME}"));
    link.arg("-o").arg(runtime.shared_library());
    crate::driver::run(
        crate::toolchain::Settings { flags: Vec::new(), ..toolchain.settings.clone() },
        link.args,
    )
}

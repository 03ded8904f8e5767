//! The libraries behind `--coverage` and `-fsanitize=undefined`, built from compiler-rt on first use.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::compile::RETURN_ADDRESS_IN_C;
use super::invocation::{Invocation, Source};
use crate::system::files;
use crate::system::process::{Command, joined};
use crate::system::threads::Threads;
use crate::toolchain::cxx::Sources;
use crate::toolchain::{Toolchain, cache, embedded};

struct Runtime {
    name: &'static str,
    /// Below `compiler-rt/lib`, separated by spaces.
    sources: &'static str,
    /// One of `shims/`.
    own_source: Option<&'static str>,
    flags: &'static str,
}

const COVERAGE: Runtime = Runtime {
    name: "coverage",
    sources: "profile/GCDAProfiling.c profile/InstrProfilingUtil.c",
    own_source: None,
    flags: "-DCOMPILER_RT_HAS_UNAME -DCOMPILER_RT_HAS_FCNTL_LCK",
};

const UNDEFINED_BEHAVIOUR: Runtime = Runtime {
    name: "ubsan",
    sources: "ubsan/ubsan_diag.cpp ubsan/ubsan_flags.cpp ubsan/ubsan_handlers.cpp ubsan/ubsan_monitor.cpp
        ubsan/ubsan_value.cpp sanitizer_common/sanitizer_flag_parser.cpp sanitizer_common/sanitizer_flags.cpp
        sanitizer_common/sanitizer_libc.cpp sanitizer_common/sanitizer_printf.cpp
        sanitizer_common/sanitizer_suppressions.cpp",
    own_source: Some("sanitizer/platform.cpp"),
    // C programs use it too. Its own names for memcpy are assembly, at which clang crashes.
    flags: "-std=c++17 -fno-exceptions -fignore-exceptions -fno-rtti -fno-threadsafe-statics
        -DSANITIZER_COMMON_NO_REDEFINE_BUILTINS",
};

impl Runtime {
    fn archive(&self, toolchain: &Toolchain) -> Result<PathBuf> {
        ensure!(toolchain.profile().is_lind, "the {} runtime exists only for Lind", self.name);
        let kept = Sources::find(toolchain)
            .filter(|kept| kept.dir.join("compiler-rt").is_dir())
            .with_context(|| {
                format!(
                    "the {} runtime needs LLVM's sources; run `lind-toolchain build-cxx LLVM_SOURCE`",
                    self.name
                )
            })?;
        let headers = cache::tree_key(&toolchain.settings, &toolchain.sysroot.include)?.key;
        let key =
            cache::key(&(kept.dir.file_name(), headers, toolchain.target_flags(), embedded::PROGRAM_HASH));
        let file = format!("lib{}.a", self.name);
        let dir = cache::get_or_build(&toolchain.settings, &format!("{}-{key}", self.name), |dir| {
            self.build(toolchain, &kept.dir.join("compiler-rt"), &dir.join(&file))
        });
        Ok(dir.with_context(|| format!("cannot build the {} runtime", self.name))?.join(file))
    }

    fn build(&self, toolchain: &Toolchain, tree: &Path, archive: &Path) -> Result<()> {
        let scratch = files::scratch()?;
        embedded::unpack("sanitizer", &scratch.path().join("sanitizer"))?;
        let mut sources: Vec<PathBuf> =
            self.sources.split_whitespace().map(|name| tree.join("lib").join(name)).collect();
        sources.extend(self.own_source.map(|name| scratch.path().join(name)));
        let object = |source: &PathBuf| {
            scratch.path().join(source.file_name().unwrap_or_default()).with_extension("o")
        };
        Threads::claim().for_each(&sources, |source| {
            let mut clang = toolchain.runtime_compiler(None);
            clang.args(self.flags.split_whitespace()).args(["-fvisibility=hidden", RETURN_ADDRESS_IN_C]);
            clang.args(["lib", "include"].map(|dir| joined("-I", tree.join(dir))));
            for (dir, name) in [(tree, "=compiler-rt"), (scratch.path(), "=shims")] {
                clang.arg([joined("-ffile-prefix-map=", dir), name.into()].into_iter().collect::<OsString>());
            }
            clang.arg(source).arg("-o").arg(object(source)).read().map(drop)
        })?;
        let mut ar = Command::new(toolchain.llvm.tool("llvm-ar")?);
        ar.arg("rcs").arg(archive).args(sources.iter().map(object)).read().map(drop)
    }
}

/// The archives that a link gets after the user's inputs.
pub fn wanted_by(toolchain: &Toolchain, invocation: &Invocation) -> Result<Vec<PathBuf>> {
    let names = |library: &str| invocation.link_words.iter().any(|word| word == library);
    let traps = invocation.has_flag(|flag| {
        matches!(flag, b"-fsanitize-trap" | b"-fsanitize-trap=all" | b"-fsanitize-trap=undefined")
    });
    let checks = invocation.has_flag(|flag| flag.starts_with(b"-fsanitize=")) && !traps;
    let wanted = [
        (COVERAGE, has_coverage(invocation) || names("-lgcov")),
        (UNDEFINED_BEHAVIOUR, checks || names("-lubsan")),
    ];
    wanted.iter().filter(|(_, is_wanted)| *is_wanted).map(|(runtime, _)| runtime.archive(toolchain)).collect()
}

/// GCC's names for them, which a link need not look for.
pub fn is_named_by(word: &OsString) -> bool {
    word == "-lgcov" || word == "-lubsan"
}

pub fn counts_lines(invocation: &Invocation) -> bool {
    has_coverage(invocation) || invocation.has_flag(|flag| flag == b"-ftest-coverage")
}

fn has_coverage(invocation: &Invocation) -> bool {
    invocation.has_flag(|flag| matches!(flag, b"--coverage" | b"-coverage" | b"-fprofile-arcs"))
}

/// Clang names the files of a coverage build after its output, which may be one of our temporary files.
pub fn with_coverage_files(invocation: &Invocation, source: &Source, is_linked: bool) -> Result<Invocation> {
    let name = source.path.file_name().unwrap_or_default();
    let stem = match &invocation.output {
        Some(output) if is_linked => {
            [output.as_os_str(), "-".as_ref(), name].into_iter().collect::<OsString>().into()
        }
        None if is_linked => joined("a-", name).into(),
        Some(output) => output.clone(),
        None => PathBuf::from(name),
    };
    let has_notes =
        invocation.has_flag(|flag| matches!(flag, b"--coverage" | b"-coverage" | b"-ftest-coverage"));
    let mut copy = invocation.clone();
    for (is_wanted, flag, extension) in [
        (has_notes, "-coverage-notes-file=", "gcno"),
        (has_coverage(invocation), "-coverage-data-file=", "gcda"),
    ] {
        if is_wanted {
            let file =
                std::path::absolute(invocation.working_directory.join(stem.with_extension(extension)))?;
            copy.compile_flags.extend(["-Xclang".into(), joined(flag, file)]);
        }
    }
    Ok(copy)
}

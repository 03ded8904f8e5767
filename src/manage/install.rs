//! Lays out a self-contained prefix.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::driver::CxxRuntime;
use crate::system::files;
use crate::toolchain::libc::Libc;
use crate::toolchain::machine_code::CodeCache;
use crate::toolchain::{Settings, Shims, TRIPLE, Toolchain, cache, character_sets};

pub const PROGRAMS: [&str; 4] = ["lind-cc", "lind-opt", "lind-run", "lind-toolchain"];

/// For the shell's `PATH`. Scripts call `nm` by that name on what they have built, and LLVM's reads native files too.
pub(super) const SHELL_TOOLS: &str = "libexec/shell";
const SHARE: &str = "share/lind-cc";
const CMAKE_FILE: (&str, &str) = ("toolchain.cmake", include_str!("../../shims/build/toolchain.cmake"));
const MESON_FILE: (&str, &str) = ("cross.meson", include_str!("../../shims/build/cross.meson"));
pub(super) const SITE_FILE: (&str, &str) = ("config.site", include_str!("../../shims/build/config.site"));

/// Installs the tools with the current settings. `links` are the other names of `lind-cc`.
pub fn install(toolchain: &Toolchain, prefix: &Path, links: impl Iterator<Item = String>) -> Result<()> {
    // Whatever can be missing is looked for before anything is written.
    let settings = Settings {
        clang: Some(toolchain.llvm.clang.clone()),
        builtins: Some(toolchain.builtins()?),
        ..toolchain.settings.clone()
    };
    let runtime = CxxRuntime::find(toolchain);
    let mut built = vec![toolchain.headers.clone(), Shims::get(toolchain)?.dir];
    if let Some(runtime) = &runtime {
        built.extend(runtime.build(toolchain)?);
    }
    if toolchain.profile().is_lind {
        built.extend(libc_folders(toolchain)?);
    }

    let bin = prefix.join("bin");
    let own_dir = std::env::current_exe()?.with_file_name("");
    for program in PROGRAMS {
        files::copy(&own_dir.join(program), &bin.join(program))?;
    }
    for name in links {
        replace_link("lind-cc", &bin.join(name))?;
    }
    files::create_dir(&prefix.join(SHELL_TOOLS))?;
    replace_link("../../bin/lind-cc", &prefix.join(SHELL_TOOLS).join("nm"))?;

    let installed = prefix.join(cache::INSTALLED);
    files::create_dir(&installed)?;
    cache::copy_entries(&built, &installed)?;
    if let Some(runtime) = &runtime {
        runtime.sources.keep_in(&installed)?;
    }
    for dir in ["include", "lib/pkgconfig"] {
        files::create_dir(&prefix.join(TRIPLE).join(dir))?;
    }
    // Meson's files cannot refer to their own place.
    let meson_prefix =
        std::path::absolute(prefix)?.to_string_lossy().replace('\\', "\\\\").replace('\'', "\\'");
    for (name, text) in [CMAKE_FILE, MESON_FILE, SITE_FILE] {
        files::write_bytes(
            &prefix.join(SHARE).join(name),
            text.replace("@PREFIX@", &meson_prefix).as_bytes(),
        )?;
    }
    settings.store(prefix)
}

fn replace_link(target: &str, link: &Path) -> Result<()> {
    let _ = std::fs::remove_file(link);
    std::os::unix::fs::symlink(target, link).with_context(|| format!("cannot create {}", link.display()))
}

/// The C library, its character sets, and its machine code if there is a runtime to compile it.
fn libc_folders(toolchain: &Toolchain) -> Result<Vec<PathBuf>> {
    let libc = Libc::get(toolchain)?;
    let mut folders = vec![libc.dir.clone()];
    folders.extend(libc.name_entry.clone());
    folders.extend(character_sets::get(&toolchain.settings)?.parent().map(Path::to_owned));
    if let Some(tree) = toolchain.sysroot.tree.as_ref().filter(|tree| tree.boot().is_ok()) {
        for module in [libc.shared_library(), libc.empty_libm()].into_iter().chain(libc.core_library()) {
            let code = CodeCache::new(&toolchain.settings, tree, &[])?.of_file(&module)?;
            folders.extend(code.parent().map(Path::to_owned));
        }
    }
    Ok(folders)
}

/// The variables that make build systems use the tools in `prefix`, besides `PATH`.
pub fn variables(prefix: &Path) -> [(&'static str, PathBuf); 6] {
    let share = prefix.join(SHARE);
    [
        ("CONFIG_SITE", share.join(SITE_FILE.0)),
        ("CMAKE_TOOLCHAIN_FILE", share.join(CMAKE_FILE.0)),
        ("LIND_MESON_CROSS_FILE", share.join(MESON_FILE.0)),
        ("LIND_SEARCH_PREFIX", prefix.join(TRIPLE)),
        // Our answer ends in a hash of the defaults that the command line does not show.
        ("CCACHE_COMPILERCHECK", "%compiler% --version".into()),
        ("SCCACHE_EXTRAFILES", prefix.join(Settings::FILE)),
    ]
}

/// Shell commands that set those, and `PATH`.
pub fn environment(prefix: &Path) -> Result<Vec<u8>> {
    let mut script = Vec::new();
    for (name, value) in [("PATH", prefix.join("bin"))].into_iter().chain(variables(prefix)) {
        let value = shlex::bytes::try_quote(value.as_os_str().as_bytes())?;
        let suffix = if name == "PATH" { ":\"$PATH\"" } else { "" };
        script.extend([b"export ", name.as_bytes(), b"=", &value, suffix.as_bytes(), b"\n"].concat());
    }
    Ok(script)
}

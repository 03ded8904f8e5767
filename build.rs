//! Embeds `shims/`, and hashes what the C library and the C++ runtime are made by.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// Whatever decides the bytes of the C library, besides the sysroot and clang.
const LIBC_MAKERS: [&str; 9] = [
    "shims",
    "src/toolchain/libc",
    "src/toolchain/shims.rs",
    "src/pipeline",
    "src/passes",
    "src/analysis",
    "src/wasm",
    "src/lind.rs",
    "src/description.rs",
];

/// Whatever decides the bytes of the C++ runtime's archives, besides their sources and the headers.
const CXX_MAKERS: [&str; 5] = [
    "src/driver/cxx_runtime/archives.rs",
    "src/driver/staged.rs",
    "src/repair",
    "shims/runtime/cpp_tag.s",
    "shims/runtime/no_exceptions.c",
];

fn files_below(path: &Path) -> io::Result<Vec<PathBuf>> {
    if path.is_file() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(path)? {
        files.extend(files_below(&entry?.path())?);
    }
    files.sort();
    Ok(files)
}

fn hash_of(paths: &[&str]) -> io::Result<u64> {
    let mut hasher = DefaultHasher::new();
    for path in paths {
        println!("cargo::rerun-if-changed={path}");
        for file in files_below(Path::new(path))? {
            (&file, fs::read(&file)?).hash(&mut hasher);
        }
    }
    Ok(hasher.finish())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut code = String::from(
        "/// Each file of `shims/`, by its path in there.\npub const FILES: &[(&str, &str)] = &[\n",
    );
    for file in files_below(Path::new("shims"))? {
        let name = file.strip_prefix("shims")?;
        writeln!(
            code,
            "    ({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {file:?}))),"
        )?;
    }
    writeln!(code, "];")?;
    writeln!(
        code,
        "pub const HEADERS_HASH: u64 = {:#x};",
        hash_of(&["shims/include", "shims/libc/include", "shims/libc/unsupported.txt"])?
    )?;
    writeln!(
        code,
        "pub const RUNTIME_HASH: u64 = {:#x};",
        hash_of(&["shims/runtime", "src/toolchain/shims.rs"])?
    )?;
    writeln!(code, "pub const LIBC_HASH: u64 = {:#x};", hash_of(&LIBC_MAKERS)?)?;
    writeln!(code, "pub const CXX_HASH: u64 = {:#x};", hash_of(&CXX_MAKERS)?)?;
    writeln!(code, "pub const PROGRAM_HASH: u64 = {:#x};", hash_of(&["shims", "src"])?)?;
    Ok(fs::write(Path::new(&env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?).join("embedded.rs"), code)?)
}

//! The clang commands of an invocation.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::invocation::{Invocation, Source};
use crate::system::process::Command;
use crate::toolchain::{Toolchain, cxx};

const WASI_MACROS: [&str; 6] =
    ["-U__linux__", "-U__linux", "-U__gnu_linux__", "-U__unix__", "-U__unix", "-D__wasi__"];

/// Errors since clang 16, but warnings in the GCC that distributions built their packages with.
const LENIENT_C: [&str; 4] = [
    "-Wno-error=implicit-function-declaration",
    "-Wno-error=implicit-int",
    "-Wno-error=int-conversion",
    "-Wno-error=incompatible-function-pointer-types",
];

/// Clang with our flags and the user's, but no input or output.
pub fn clang(toolchain: &Toolchain, invocation: &Invocation, is_cxx: bool) -> Command {
    let mut command = Command::new(&toolchain.llvm.clang);
    command.args(invocation.is_cxx_driver.then_some("--driver-mode=g++"));

    let macros = WASI_MACROS.iter().filter(|_| invocation.own.wasi_macros).map(OsString::from);
    add_quietly(&mut command, toolchain.target_flags().into_iter().chain(macros));
    // A later -Werror=NAME overrides these, but a general request would not.
    if !is_cxx && !invocation.has_flag(|flag| flag == b"-Werror" || flag == b"-pedantic-errors") {
        command.args(LENIENT_C);
    }
    // In C, -fexceptions would only make glibc's thread cleanup macros need an unwinder.
    command.args(invocation.compile_flags.iter().filter(|flag| is_cxx || *flag != "-fexceptions"));
    if invocation.no_system_headers {
        command.arg("-nostdlibinc");
    } else {
        let cxx_headers = (is_cxx && !invocation.no_cxx_headers).then(|| cxx::headers(toolchain)).flatten();
        add_quietly(&mut command, toolchain.include_flags(cxx_headers.as_deref()));
    }
    command
}

/// Some of our flags do nothing for some inputs, which must not trip the user's -Werror.
fn add_quietly(command: &mut Command, flags: impl IntoIterator<Item = OsString>) {
    command.arg("--start-no-unused-arguments").args(flags).arg("--end-no-unused-arguments");
}

/// Takes one source as far as the user's flags say.
pub fn translate(
    toolchain: &Toolchain,
    invocation: &Invocation,
    source: &Source,
    output: Option<&Path>,
) -> Command {
    let mut command = clang(toolchain, invocation, invocation.is_cxx(source));
    command.program.splice(..0, toolchain.settings.launcher.iter().cloned());
    if let Some(language) = &source.language {
        command.arg("-x").arg(language);
    }
    command.arg(&source.path);
    if let Some(output) = output {
        command.arg("-o").arg(output);
    }
    command
}

/// Compiles one source for a link, into `scratch`, and returns the command with the object.
pub fn for_link(
    toolchain: &Toolchain,
    invocation: &Invocation,
    index: usize,
    scratch: &Path,
) -> (Command, PathBuf) {
    let source = &invocation.sources[index];
    let object_name = Path::new(source.path.file_name().unwrap_or_default()).with_extension("o");
    let mut unique = OsString::from(format!("{index}-"));
    unique.push(&object_name);
    let object = scratch.join(unique);
    let mut command = translate(toolchain, invocation, source, Some(&object));
    command.arg("-c");
    // Dependency files get the names that clang gives them when it does the link itself.
    if invocation.has_flag(|flag| flag == b"-MD" || flag == b"-MMD") {
        let target = invocation.output.as_deref().unwrap_or(&object_name);
        if !invocation.has_flag(|flag| flag.starts_with(b"-MF")) {
            command.arg("-MF").arg(target.with_extension("d"));
        }
        if !invocation.has_flag(|flag| flag.starts_with(b"-MT") || flag.starts_with(b"-MQ")) {
            command.arg("-MQ").arg(target);
        }
    }
    (command, object)
}

/// Has clang look at the flags of a link without sources, so that a wrong one fails there too.
pub fn check_flags(toolchain: &Toolchain, invocation: &Invocation) -> Command {
    let mut command = clang(toolchain, invocation, invocation.is_cxx_driver);
    let language = if invocation.is_cxx_driver { "c++" } else { "c" };
    command.args(["-w", "-fsyntax-only", "-Qunused-arguments", "-fdriver-only", "-x", language, "/dev/null"]);
    command
}

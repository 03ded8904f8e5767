//! The clang commands of an invocation.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::invocation::{Invocation, Source};
use super::language;
use super::staged::{Rewrites, Staged};
use crate::repair::{self, Hazard};
use crate::system::process::Command;
use crate::toolchain::{SetjmpMode, Toolchain, cxx};

const WASI_MACROS: [&str; 6] =
    ["-U__linux__", "-U__linux", "-U__gnu_linux__", "-U__unix__", "-U__unix", "-D__wasi__"];

/// Errors since clang 16, but warnings in the GCC that distributions built their packages with.
const LENIENT_C: [&str; 4] = [
    "-Wno-error=implicit-function-declaration",
    "-Wno-error=implicit-int",
    "-Wno-error=int-conversion",
    "-Wno-error=incompatible-function-pointer-types",
];

/// WebAssembly has no addresses of code, and LLVM refuses the builtin. GCC gives null where it cannot
/// tell. The outer call keeps clang from warning about a null constant.
pub const RETURN_ADDRESS_IN_C: &str =
    "-D__builtin_return_address(level)=__builtin_extract_return_addr((void*)0)";
const RETURN_ADDRESS_IN_CXX: &str =
    "-D__builtin_return_address(level)=__builtin_extract_return_addr(__nullptr)";

/// Clang crashes on landing pads unless the feature is off.
const LANDING_PAD_FLAGS: [&str; 3] =
    ["-mno-exception-handling", "-D__WASM_EXCEPTIONS__", "-D__wasm_exception_handling__"];

/// The macro would make libraries ask for tail calls of their own.
const HAND_OVER_FLAGS: [&str; 2] = ["-mtail-call", "-U__wasm_tail_call__"];

/// The work for one source.
pub enum Compile {
    Direct(Command),
    Staged(Staged),
}

impl Compile {
    pub fn commands(&self) -> Vec<Command> {
        match self {
            Self::Direct(command) => vec![command.clone()],
            Self::Staged(staged) => staged.commands().into(),
        }
    }

    pub fn run(&self) -> Result<()> {
        match self {
            Self::Direct(command) => command.run(),
            Self::Staged(staged) => staged.run(),
        }
    }
}

/// Clang with our flags and the user's, but no input or output.
pub fn clang(toolchain: &Toolchain, invocation: &Invocation, is_cxx: bool) -> Command {
    let mut command = Command::new(&toolchain.llvm.clang);
    command.args(invocation.is_cxx_driver.then_some("--driver-mode=g++"));

    let macros = WASI_MACROS.iter().filter(|_| invocation.own.wasi_macros).map(OsString::from);
    let return_address = if is_cxx { RETURN_ADDRESS_IN_CXX } else { RETURN_ADDRESS_IN_C };
    add_quietly(
        &mut command,
        toolchain.target_flags().into_iter().chain(macros).chain([return_address.into()]),
    );
    // A later -Werror=NAME overrides these, but a general request would not.
    if !is_cxx && !invocation.has_flag(|flag| flag == b"-Werror" || flag == b"-pedantic-errors") {
        command.args(LENIENT_C);
    }
    // The default of GCC, and of clang from 19 on.
    if is_cxx && language::has_sized_deallocation(invocation) {
        add_quietly(&mut command, ["-fsized-deallocation".into()]);
    }
    command.args(&invocation.compile_flags);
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

/// Takes one source as far as the user's flags and `more_flags` say.
pub fn translate(
    toolchain: &Toolchain,
    invocation: &Invocation,
    source: &Source,
    output: Option<&Path>,
    more_flags: &[OsString],
) -> Compile {
    let is_cxx = invocation.is_cxx(source);
    let mut command = clang(toolchain, invocation, is_cxx);
    command.program.splice(..0, toolchain.settings.launcher.iter().cloned());
    let has_coroutines = is_cxx && language::has_coroutines(invocation);
    let has_wasm_exceptions = toolchain.setjmp == SetjmpMode::Exceptions;
    let has_exceptions = has_wasm_exceptions && language::has_exceptions(invocation, source);
    let ignored_hazards = invocation.own.ignored_hazards.clone();
    // LLVM breaks coroutines that have WebAssembly's handlers, and counts no coverage in such a function.
    let may_use_landing_pads = is_cxx && has_exceptions && !ignored_hazards.contains(&Hazard::Coroutines);
    let has_landing_pads =
        may_use_landing_pads && (has_coroutines || super::checking_runtimes::counts_lines(invocation));
    let rewrites = Rewrites {
        confines_tail_calls: has_coroutines && !language::decides_on_tail_calls(invocation),
        enables_exception_handling: has_landing_pads || has_wasm_exceptions && source.is_llvm_ir(),
        repairs: has_exceptions && !language::uses_lto(invocation),
        seldom_repairs: is_cxx && !language::optimizes(invocation),
        survives_crash: may_use_landing_pads && !has_landing_pads && language::optimizes(invocation),
        ignored_hazards,
    };
    if has_landing_pads {
        ask_for_landing_pads(&mut command);
    }
    if rewrites.confines_tail_calls {
        add_quietly(&mut command, HAND_OVER_FLAGS.map(OsString::from));
    }
    // Any other source is compiled again if its repair turns out to need names.
    let is_read_once = || !invocation.working_directory.join(&source.path).is_file();
    if has_exceptions && (language::uses_lto(invocation) || is_read_once()) {
        add_quietly(&mut command, [repair::KEEP_NAMES.into()]);
    }
    command.args(more_flags);
    if let Some(language) = &source.language {
        command.arg("-x").arg(language);
    }
    command.arg(&source.path);

    if !rewrites.are_needed() || !language::makes_object_or_assembly(invocation, source) {
        if let Some(output) = output {
            command.arg("-o").arg(output);
        }
        return Compile::Direct(command);
    }
    let mut generator = Command::new(&toolchain.llvm.clang);
    generator.args(toolchain.target_flags()).args(&invocation.generator_flags).arg("-c");
    let makes_assembly = invocation.has_flag(|flag| flag == b"-S" || flag == b"--assemble");
    Compile::Staged(Staged {
        optimizer: command,
        generator,
        output: output
            .map_or_else(|| default_output(source, if makes_assembly { "s" } else { "o" }), Into::into),
        working_directory: invocation.working_directory.clone(),
        rewrites,
    })
}

/// Makes clang write the landing pads of native targets, which the repair turns into WebAssembly's
/// handlers. It does so if no flag, ours or the user's, asks for those.
pub fn ask_for_landing_pads(clang: &mut Command) {
    let mut args = std::mem::take(&mut clang.args).into_iter().peekable();
    while let Some(arg) = args.next() {
        let is_for_back_end = |option: &OsString| option.as_encoded_bytes().starts_with(b"-wasm-");
        let is_dropped =
            arg == "-fwasm-exceptions" || arg == "-mllvm" && args.next_if(is_for_back_end).is_some();
        if !is_dropped {
            clang.args.push(arg);
        }
    }
    add_quietly(clang, LANDING_PAD_FLAGS.map(OsString::from));
}

fn default_output(source: &Source, extension: &str) -> PathBuf {
    Path::new(source.path.file_name().unwrap_or_default()).with_extension(extension)
}

/// Compiles one source for a link, into `scratch`, and returns the work with the object.
pub fn for_link(
    toolchain: &Toolchain,
    invocation: &Invocation,
    index: usize,
    scratch: &Path,
) -> (Compile, PathBuf) {
    let source = &invocation.sources[index];
    let object_name = default_output(source, "o");
    let mut unique = OsString::from(format!("{index}-"));
    unique.push(&object_name);
    let object = scratch.join(unique);
    let mut flags = vec![OsString::from("-c")];
    // Dependency files get the names that clang gives them when it does the link itself.
    if invocation.has_flag(|flag| flag == b"-MD" || flag == b"-MMD") {
        let target = invocation.output.as_deref().unwrap_or(&object_name);
        if !invocation.has_flag(|flag| flag.starts_with(b"-MF")) {
            flags.extend(["-MF".into(), target.with_extension("d").into()]);
        }
        if !invocation.has_flag(|flag| flag.starts_with(b"-MT") || flag.starts_with(b"-MQ")) {
            flags.extend(["-MQ".into(), target.into()]);
        }
    }
    (translate(toolchain, invocation, source, Some(&object), &flags), object)
}

/// Has clang look at the flags of a link without sources, so that a wrong one fails there too.
pub fn check_flags(toolchain: &Toolchain, invocation: &Invocation) -> Command {
    let mut command = clang(toolchain, invocation, invocation.is_cxx_driver);
    let language = if invocation.is_cxx_driver { "c++" } else { "c" };
    command.args(["-w", "-fsyntax-only", "-Qunused-arguments", "-fdriver-only", "-x", language, "/dev/null"]);
    command
}

//! `lind_compile` and `lind_compile_cpp`: the options of Lind's scripts, and the files that they leave.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::{ArgGroup, Parser};

use super::opt;
use crate::driver;
use crate::system::files;
use crate::system::process::Command;
use crate::toolchain::machine_code::precompile;
use crate::toolchain::{LindTree, Settings};

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    C,
    Cxx,
}

/// Compiles a source to a .wasm and a .cwasm beside it, and copies the result into lindfs.
#[derive(Debug, Parser)]
#[command(name = "lind_compile", no_binary_name = true, args_override_self = true, group = ArgGroup::new("step"))]
struct Args {
    /// Only compile and link
    #[arg(long, group = "step")]
    compile_only: bool,
    /// Only run the post-link passes on a .wasm, in place
    #[arg(long, group = "step")]
    opt_only: bool,
    /// Only turn a .wasm into a .cwasm
    #[arg(long, group = "step")]
    precompile_only: bool,
    /// Build a static executable
    #[arg(short = 's', long = "static")]
    is_static: bool,
    /// Build a shared library
    #[arg(long)]
    compile_library: bool,
    /// Build a grate; lind-cc recognises one by itself
    #[arg(long)]
    compile_grate: bool,
    /// Use Lind's uniform function-pointer ABI
    #[arg(long)]
    fpcast_emu: bool,
    /// Export all symbols; also spelled -rdynamic
    #[arg(long)]
    rdynamic: bool,
    /// Leave out -g and the optimisation level
    #[arg(long)]
    no_default_clang_flags: bool,
    /// Copy the result to this folder of lindfs
    #[arg(long, value_name = "DIR", default_value = "")]
    output_dir: OsString,
    /// Print the compiler's command line
    #[arg(short, long, aliases = ["print-cmd"])]
    verbose: bool,
    /// Print the parsed arguments
    #[arg(long, alias = "debug-args")]
    print_args: bool,
    /// The source, and then arguments for clang
    #[arg(required = true, trailing_var_arg = true, value_name = "SOURCE")]
    rest: Vec<OsString>,
}

pub fn run(language: Language, args: Vec<OsString>) -> Result<()> {
    // Both the script and the compiler take this flag, and clap cannot spell it.
    let (rdynamic, args): (Vec<_>, Vec<_>) = args.into_iter().partition(|arg| arg == "-rdynamic");
    let mut args = Args::try_parse_from(args)?;
    args.rdynamic |= !rdynamic.is_empty();
    args.is_static |= language == Language::Cxx;
    if args.print_args {
        eprintln!("{args:#?}");
    }
    let mut settings = Settings::load()?;
    settings.sysroot = std::env::var_os("SYSROOT").map(PathBuf::from).or(settings.sysroot);
    let tree = LindTree::find(&settings).context("cannot find the Lind tree; set LIND_WASM_ROOT")?;

    let source = std::path::absolute(&args.rest[0])?;
    let takes_module = args.opt_only || args.precompile_only;
    let wanted = match language {
        _ if takes_module => "wasm",
        Language::C => "c",
        Language::Cxx => "cpp",
    };
    if source.extension().is_none_or(|extension| extension != wanted) {
        bail!("expected a .{wanted} file, but got {}", source.display());
    }
    let module =
        if wanted == "cpp" { source.with_added_extension("wasm") } else { source.with_extension("wasm") };

    if args.opt_only {
        let kind = if args.is_static && !args.compile_library { "--static" } else { "--target=main" };
        opt::run(
            Command::default()
                .arg(kind)
                .args(args.fpcast_emu.then_some("--fpcast-emu"))
                .arg(&module)
                .arg("-o")
                .arg(&module)
                .args
                .clone(),
        )?;
    } else if !takes_module {
        let command = compiler_command(&args, language, &source, &module);
        if args.verbose {
            eprint!("+{}", String::from_utf8_lossy(&command.line()));
        }
        driver::run(settings, command.args)?;
    }
    let mut result = module.clone();
    if !args.compile_only && !args.opt_only {
        result.set_extension(if args.compile_library && !takes_module { "so" } else { "cwasm" });
        precompile(&tree, &module, &result, &[])?;
    }
    if !args.opt_only {
        let folder = Path::new(&args.output_dir);
        let folder = tree.lindfs().join(folder.strip_prefix("/").unwrap_or(folder));
        files::copy(&result, &folder.join(result.file_name().unwrap_or_default()))?;
    }
    println!("OK: {}", result.display());
    Ok(())
}

fn compiler_command(args: &Args, language: Language, source: &Path, module: &Path) -> Command {
    let flags = [
        (language == Language::Cxx, "--driver-mode=g++"),
        (!args.no_default_clang_flags, "-g"),
        (!args.no_default_clang_flags, if language == Language::Cxx { "-O0" } else { "-O2" }),
        (args.compile_library, "-shared"),
        (true, if args.is_static { "-static" } else { "--lind-dynamic" }),
        (args.rdynamic, "-rdynamic"),
        (args.fpcast_emu, "--fpcast-emu"),
        (args.compile_only, "--lind-raw"),
    ];
    let mut command = Command::new("lind-cc");
    command.args(flags.iter().filter(|flag| flag.0).map(|flag| flag.1));
    command.args(args.rest[1..].iter().filter(|arg| *arg != "--")).arg(source).arg("-o").arg(module);
    command
}

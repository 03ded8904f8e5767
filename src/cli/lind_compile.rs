//! `lind_compile` and `lind_compile_cpp`: the options of Lind's scripts, and the files that they leave.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::{ArgGroup, Parser};

use super::opt;
use crate::driver::{self, Invocation};
use crate::system::files;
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
    /// Print the linker's command line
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
        opt::finish_in_place(&module, args.is_static && !args.compile_library, args.fpcast_emu)?;
    } else if !takes_module {
        let invocation = invocation(&settings, &args, language, &source, &module)?;
        driver::execute(settings, invocation)?;
    }
    let mut result = module.clone();
    if !args.compile_only && !args.opt_only {
        result.set_extension(if args.compile_library && !takes_module { "so" } else { "cwasm" });
        precompile(&tree, &module, &result)?;
    }
    if !args.opt_only {
        let folder = Path::new(&args.output_dir);
        let folder = tree.lindfs().join(folder.strip_prefix("/").unwrap_or(folder));
        files::copy(&result, &folder.join(result.file_name().unwrap_or_default()))?;
    }
    println!("OK: {}", result.display());
    Ok(())
}

fn invocation(
    settings: &Settings,
    args: &Args,
    language: Language,
    source: &Path,
    module: &Path,
) -> Result<Invocation> {
    let defaults: &[&str] = match language {
        _ if args.no_default_clang_flags => &[],
        Language::C => &["-g", "-O2"],
        Language::Cxx => &["-g", "-O0"],
    };
    let users = args.rest[1..].iter().filter(|arg| *arg != "--").cloned();
    let clang_args = defaults.iter().map(OsString::from).chain(users).chain([source.into()]);
    let mut invocation = driver::parse(settings, clang_args.collect())?;
    invocation.output = Some(module.to_owned());
    invocation.is_cxx_driver |= language == Language::Cxx;
    invocation.is_static |= args.is_static;
    invocation.verbose |= args.verbose;
    invocation.own.dynamic |= !args.is_static;
    invocation.own.fpcast_emu |= args.fpcast_emu;
    invocation.own.raw |= args.compile_only;
    if args.compile_library {
        invocation.link_words.push("-shared".into());
    }
    if args.rdynamic {
        invocation.link_words.push("--export-dynamic".into());
    }
    Ok(invocation)
}

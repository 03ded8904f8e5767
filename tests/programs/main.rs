//! Compiles each program in `tests/cases`, runs it, and compares what it prints with its `.out`.

#[path = "../support/mod.rs"]
mod support;

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::Result;
use libtest_mimic::Trial;
use support::cases::{Case, is_cxx};
use support::{Tools, trial};

impl Case {
    /// Builds `program` and its libraries with `compile`, which takes a source and further arguments.
    fn build(&self, compile: impl Fn(&Path, &[&str]) -> Result<()>) -> Result<()> {
        let flags = self.flags()?;
        let flags: Vec<&str> = flags.iter().map(String::as_str).collect();
        let compile = |source: &Path, args: &[&str]| compile(source, &[args, &flags].concat());
        for (source, output) in [(&self.needed, "./needed.so"), (&self.plugin, "./plugin.so")] {
            source.iter().try_for_each(|source| compile(source, &["-shared", "-fPIC", "-o", output]))?;
        }
        let needed = self.needed.as_ref().map(|_| "./needed.so");
        compile(&self.source, &["-o", "program"].into_iter().chain(needed).chain(["-lm"]).collect::<Vec<_>>())
    }

    /// Shows that the `.out` is what a native build prints.
    fn native(&self) -> Trial {
        trial(format!("native::{}", self.name), Some(self.clone()), |case, dir| {
            case.build(|source, args| {
                let compiler = if is_cxx(source) { "g++" } else { "gcc" };
                support::succeed(Command::new(compiler).current_dir(dir).arg("-O1").arg(source).args(args))
                    .map(drop)
            })?;
            case.check(&support::stdout(support::time_limited(dir.join("program")).current_dir(dir))?)
        })
    }

    fn with(&self, profile: &str, clang: u32, tools: Option<Tools>, flags: &str) -> Trial {
        let name = format!("{profile}::{}::clang{clang}{}", self.name, flags.replace(' ', ""));
        let flags: Vec<OsString> = flags.split(' ').map(Into::into).collect();
        trial(name, tools.map(|tools| (tools, self.clone())), move |(tools, case), dir| {
            case.build(|source, args| {
                let mode = is_cxx(source).then(|| "--driver-mode=g++".into());
                let words = [source.into()].into_iter().chain(args.iter().map(Into::into));
                tools.cc(dir, flags.iter().cloned().chain(mode).chain(words))
            })?;
            case.check(&tools.run(dir, ["program"])?)
        })
    }
}

fn trials() -> Result<Vec<Trial>> {
    let mut trials = Vec::new();
    for case in Case::all()? {
        trials.push(case.native());
        // The lowering of setjmp, and the repair of exceptions, differ between compilers and with LTO.
        let is_about_lowering = case.name.starts_with("sjlj") || case.name.starts_with("repair");
        let levels: &[&str] = if is_about_lowering { &["-O0", "-O2", "-Oz -flto"] } else { &["-O0", "-O2"] };
        if case.runs_on_wasi()? {
            for clang in [18, 19] {
                trials.extend(levels.iter().map(|level| case.with("wasi", clang, Tools::wasi(clang), level)));
            }
            trials.push(case.with("wasi", 19, Tools::wasi(19), "-O2 -flto=thin"));
            trials.push(case.with("wasi", 22, Tools::wasi(22), "-O2 -mllvm -wasm-use-legacy-eh=false"));
        }
        for &clang in if is_about_lowering { &[18, 19, 22][..] } else { &[18] } {
            for level in levels {
                trials.push(case.with("lind", clang, Tools::lind(clang), level));
                if !case.has_libraries() {
                    trials.push(case.with("lind", clang, Tools::lind(clang), &format!("{level} -static")));
                }
            }
        }
    }
    Ok(trials)
}

fn main() -> Result<ExitCode> {
    Ok(support::run_trials(trials()?))
}

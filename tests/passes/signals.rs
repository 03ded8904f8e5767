//! No signal check is lost, and a handler leaves the interrupted function's frame alone.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use libtest_mimic::Trial;
use lind_cc::Options;
use wasmtime::{Caller, Extern, Linker, Module, Store};

use crate::oracle::{self, Outcome, Schedule, Subject};
use crate::support::{self, Tools};
use crate::{passes, programs};

/// Modules whose `run` never ends. `$excluded` gets no checks.
const ENDLESS: [(&str, &str); 12] = [
    ("empty_loop", "(func $run (loop br 0))"),
    ("loop_by_br_table", "(func $run (loop (loop (br_table 1 0 (i32.const 0)))))"),
    ("loop_with_parameter", "(func $run i32.const 1 (loop (param i32) br 0))"),
    ("loop_by_catching", "(tag) (func $run (loop (try_table (catch 0 0) throw 0)))"),
    ("loop_in_catch_arm", "(tag) (func $run try throw 0 catch_all loop br 0 end end)"),
    ("recursion", "(func $run call $run)"),
    ("mutual_recursion", "(func $run call $a) (func $a call $b) (func $b call $a)"),
    ("tail_recursion", "(func $run return_call $a) (func $a return_call $run)"),
    (
        "recursion_through_table",
        "(table funcref (elem $a)) (func $run call $a) (func $a call $b) (func $b (call_indirect (i32.const 0)))",
    ),
    (
        "tail_recursion_through_table",
        "(table funcref (elem $a)) (func $run call $a) (func $a (return_call_indirect (i32.const 0)))",
    ),
    (
        "recursion_that_begins_in_an_excluded_function",
        "(func $excluded call $a) (func $a call $excluded) (func $run call $excluded)",
    ),
    (
        "recursion_through_an_excluded_table_entry",
        "(table funcref (elem $excluded)) (func $excluded call $a) (func $a (call_indirect (i32.const 0)))
         (func $run call $excluded)",
    ),
];

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for (name, functions) in ENDLESS {
        let name = format!("signals::interrupt_{name}");
        trials.push(support::trial(name, Some(functions), |functions, _| is_interrupted(functions)));
    }
    for (name, call) in [("system_call", "call"), ("system_call_in_tail_position", "return_call")] {
        trials.push(support::trial(format!("signals::follow_a_{name}"), Some(call), |call, _| {
            is_followed(call)
        }));
    }
    for (version, level) in programs::BUILDS {
        let name = format!("signals::spare_leaf_frames::clang{version}{level}");
        trials.push(support::trial(name, Tools::wasi(version), move |tools, dir| {
            spares_frames(&tools, level, dir)
        }));
        let name = format!("signals::jump_out_of_own_loop::clang{version}{level}");
        trials.push(support::trial(name, Tools::wasi(version), move |tools, dir| {
            jumps_out_of_own_loop(&tools, level, dir)
        }));
    }
    trials
}

fn with_and_without_asyncify(text: &str) -> Result<Vec<Subject>> {
    let subject = |asyncify| {
        let options = Options { asyncify, exclude: vec!["excluded".parse()?], ..passes::all() };
        Subject::metered(&passes::run(&wat::parse_str(text)?, &options)?, 1_000_000)
    };
    [true, false].into_iter().map(subject).collect()
}

fn is_interrupted(functions: &str) -> Result<()> {
    for subject in with_and_without_asyncify(&format!(r#"(module {functions} (export "run" (func $run)))"#))?
    {
        let outcome =
            subject.start(Schedule { last_chance: 100, ..Schedule::SIGNALS_ONLY })?.call("run", &[])?;
        ensure!(matches!(outcome, Outcome::Exited(_)), "it ended with {outcome:?}");
    }
    Ok(())
}

fn is_followed(call: &str) -> Result<()> {
    let text = format!(
        r#"(module (import "lind" "make-syscall" (func $syscall (param i32) (result i32)))
             (func (export "run") (result i32) ({call} $syscall (i32.const 62))))"#
    );
    for subject in with_and_without_asyncify(&text)? {
        let mut machine = subject.start(Schedule::SIGNALS_ONLY)?;
        machine.call("run", &[])?;
        ensure!(machine.counts().chances == 2, "the host saw the call, but no check after it");
    }
    Ok(())
}

fn spares_frames(tools: &Tools, level: &str, dir: &Path) -> Result<()> {
    let source = support::repository().join("tests/passes/data/leaf_frames.c");
    tools
        .cc(dir, [level, &source.to_string_lossy(), "-o", "out.wasm"].iter().chain(&programs::INSTRUMENT))?;
    let subject = Subject::new(&std::fs::read(dir.join("out.wasm"))?)?;
    let outcome = subject.start(programs::SCHEDULE)?.call("_start", &[])?;
    ensure!(matches!(outcome, Outcome::Returned(_) | Outcome::Exited(0)), "it ended with {outcome:?}");
    Ok(())
}

/// The jump crosses the host's frame, as it does on Lind.
fn jumps_out_of_own_loop(tools: &Tools, level: &str, dir: &Path) -> Result<()> {
    let source = support::repository().join("tests/passes/data/own_loop.c");
    tools
        .cc(dir, [level, &source.to_string_lossy(), "-o", "out.wasm"].iter().chain(&programs::INSTRUMENT))?;
    let module = Module::from_file(&oracle::ENGINE, dir.join("out.wasm"))?;
    // The store knows whether a handler is running, during which signals are blocked.
    let (mut store, mut linker) = (Store::new(&oracle::ENGINE, false), Linker::new(&oracle::ENGINE));
    linker.func_wrap("lind", "epoch_callback", |mut caller: Caller<bool>| {
        let handler = caller.get_export("on_signal").and_then(Extern::into_func).expect("it is exported");
        if std::mem::replace(caller.data_mut(), true) {
            return Ok(());
        }
        let outcome = handler.call(&mut caller, &[], &mut []);
        *caller.data_mut() = false;
        outcome
    })?;
    linker.define_unknown_imports_as_traps(&module)?;
    let instance = linker.instantiate(&mut store, &module)?;
    instance
        .get_global(&mut store, "epoch")
        .context("it has no flag")?
        .set(&mut store, oracle::SIGNAL.into())?;
    let result: i32 = instance.get_typed_func(&mut store, "run")?.call(&mut store, 4)?;
    ensure!(result == 46, "it gave {result}");
    Ok(())
}

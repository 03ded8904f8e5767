//! No signal check is lost, and a handler leaves the interrupted function's frame alone.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use libtest_mimic::Trial;
use lind_cc::Options;
use wasmtime::{Caller, Extern, Linker, Module, Store, Trap};

use crate::oracle::{self, Outcome, Schedule, Subject};
use crate::support::{self, Tools};
use crate::{passes, programs};

/// Modules whose `run` never ends. `$excluded` gets no checks.
const ENDLESS: [(&str, &str); 13] = [
    ("empty_loop", "(func $run (loop br 0))"),
    ("loop_by_br_table", "(func $run (loop (loop (br_table 1 0 (i32.const 0)))))"),
    ("loop_with_parameter", "(func $run i32.const 1 (loop (param i32) br 0))"),
    ("loop_by_catching", "(tag) (func $run (loop (try_table (catch 0 0) throw 0)))"),
    ("loop_in_catch_arm", "(tag) (func $run try throw 0 catch_all loop br 0 end end)"),
    (
        "loop_that_steps_round_the_address_space",
        "(memory 32769) (func $run (local i32)
           (loop (br_if 0 (i32.eqz (i32.load (local.tee 0 (i32.add (local.get 0) (i32.const 0x80000000))))))))",
    ),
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

/// The bodies of endless loops that come close to a pass over memory. `TOUCH` reads at `$i`, and
/// `STEP` adds one to it.
const ENDLESS_NEAR_SCANS: [(&str, &str); 14] = [
    ("no_access", "STEP"),
    ("no_step", "TOUCH"),
    ("access_in_one_arm", "STEP (if (i32.const 0) (then TOUCH))"),
    ("step_in_one_arm", "TOUCH (if (i32.const 1) (then) (else STEP))"),
    ("step_skipped", "TOUCH (block (br_table 0 0 (i32.const 1))) (block (br_if 0 (i32.const 1)) STEP)"),
    ("early_back_edge", "TOUCH (br_if 0 (i32.const 1)) STEP"),
    ("step_undone", "TOUCH STEP (local.set $i (i32.sub (local.get $i) (i32.const 1)))"),
    ("reset_in_one_arm", "TOUCH STEP (if (i32.const 1) (then (local.set $i (i32.const 0))))"),
    (
        "step_of_another_local",
        "TOUCH (local.set $i (i32.add (local.get $j) (i32.const 1))) (local.set $j (local.get $j))",
    ),
    ("masked_address", "STEP (drop (i32.load8_u (i32.and (local.get $i) (i32.const 255))))"),
    ("address_that_wraps", "STEP STEP (drop (i32.load8_u (i32.shl (local.get $i) (i32.const 31))))"),
    (
        "moving_base",
        "STEP (global.set $g (local.get $i)) (drop (i32.load8_u (i32.sub (local.get $i) (global.get $g))))",
    ),
    (
        "scan_in_a_loop",
        "(local.set $i (i32.const 0)) (loop TOUCH STEP (br_if 0 (i32.ne (local.get $i) (i32.const 9))))",
    ),
    ("back_edge_by_catching", "(try_table (catch_all 0) throw 0) TOUCH STEP"),
];

/// The bodies of loops that make one pass over memory, and trap at its end.
const SCANS: [(&str, &str); 4] = [
    (
        "by_vectors",
        "(drop (v128.bitselect (v128.load (local.get $i)) (v128.const i64x2 0 0) (v128.const i64x2 0 0))) STEP",
    ),
    ("by_pointer", "TOUCH STEP"),
    (
        "by_index",
        "STEP (i32.store (i32.add (global.get $g) (i32.shl (local.get $i) (i32.const 2))) (local.get $j))",
    ),
    (
        "with_branches",
        "(block (br_if 0 (local.get $j)) (local.set $j (i32.const 1))) TOUCH (br_if 1 (global.get $g)) STEP",
    ),
];

/// The functions of a module that repeats `body`.
fn looping(body: &str) -> String {
    let body = body
        .replace("TOUCH", "(drop (i32.load8_u (local.get $i)))")
        .replace("STEP", "(local.set $i (i32.add (local.get $i) (i32.const 1)))");
    format!(
        "(memory 1) (tag) (global $g (mut i32) (i32.const 0)) (func $run (local $i i32) (local $j i32) (loop {body} br 0))"
    )
}

/// A tree of calls without any cycle, that makes a million short scans.
fn many_scans() -> String {
    let level = |n| format!("(func $f{n} {})", format!("call $f{} ", n + 1).repeat(10));
    let scan = "(loop (br_if 0 (i32.load8_u (local.tee 0 (i32.add (local.get 0) (i32.const 1))))))";
    format!(
        "(memory 1) (func $run call $f0) {} (func $f6 (local i32) {scan})",
        (0..6).map(level).collect::<String>()
    )
}

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    let endless = ENDLESS.into_iter().map(|(name, functions)| (name, functions.to_owned()));
    let near_scans = ENDLESS_NEAR_SCANS.map(|(name, body)| (name, looping(body)));
    for (name, functions) in endless.chain(near_scans).chain([("many_scans", many_scans())]) {
        let name = format!("signals::interrupt_{name}");
        trials.push(support::trial(name, Some(functions), |functions, _| is_interrupted(&functions)));
    }
    for (name, body) in SCANS {
        trials.push(support::trial(format!("signals::spare_a_scan_{name}"), Some(body), |body, _| {
            is_spared(body)
        }));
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

fn is_spared(body: &str) -> Result<()> {
    for subject in
        with_and_without_asyncify(&format!(r#"(module {} (export "run" (func $run)))"#, looping(body)))?
    {
        let mut machine = subject.start(Schedule::SIGNALS_ONLY)?;
        let outcome = machine.call("run", &[])?;
        ensure!(outcome == Outcome::Trapped(Trap::MemoryOutOfBounds), "it ended with {outcome:?}");
        ensure!(machine.counts().chances == 0, "it has a check");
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

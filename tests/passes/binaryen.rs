//! Working with stock Binaryen: hoisting ahead of its Asyncify, and sharing a stack with its frames.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use libtest_mimic::Trial;
use lind_cc::{Casts, Options};

use crate::dynamic::{self, Process};
use crate::{node, oracle, passes, support};

/// `pause` suspends. The exception of `$first` passes a cleanup and an arm that both pause.
const PAUSES_IN_ARMS: &str = r#"(module
  (import "host" "pause" (func $pause (param i32)))
  (memory (export "memory") 1)
  (tag $first (param i32))
  (tag $second (param i64))
  (func $cleans_up
    try (call $pause (i32.const 1)) (throw $first (i32.const 40))
    catch_all (call $pause (i32.const 2)) rethrow 0 end)
  (func $catches_first (result i32)
    try (result i32) call $cleans_up i32.const 0
    catch $first (call $pause (i32.const 3)) (i32.add (i32.const 2)) end)
  (func $catches_second
    try (throw $second (i64.const 4)) catch $second i32.wrap_i64 call $pause end)
  (func (export "run") (result i32) call $catches_first call $catches_second)
  (@custom "target_features" "\01+\12exception-handling"))"#;
const EVERY_PAUSE: &str = "1 2 3 4 42";

struct Programs {
    wasm_opt: PathBuf,
    node: PathBuf,
}

pub fn trials() -> Vec<Trial> {
    let wasm_opt = || support::dependency("binaryen/bin/wasm-opt");
    let both = || Some(Programs { wasm_opt: wasm_opt()?, node: support::program("node")? });
    vec![
        support::trial("binaryen::a_hoisted_arm_suspends", both(), a_hoisted_arm_suspends),
        support::trial(
            "binaryen::no_arm_suspends_without_hoisting",
            both(),
            no_arm_suspends_without_hoisting,
        ),
        support::trial(
            "binaryen::an_unhoisted_arm_is_named_and_traps",
            both(),
            an_unhoisted_arm_is_named_and_traps,
        ),
        support::trial("binaryen::frames_mix_in_one_stack", wasm_opt(), frames_mix_in_one_stack),
    ]
}

fn asyncify(wasm_opt: &Path, input: &[u8], flags: &[&str], dir: &Path) -> Result<Vec<u8>> {
    std::fs::write(dir.join("in.wasm"), input)?;
    let mut command = Command::new(wasm_opt);
    support::succeed(
        command.current_dir(dir).args(["in.wasm", "-o", "out.wasm", "-g", "--asyncify"]).args(flags),
    )?;
    Ok(std::fs::read(dir.join("out.wasm"))?)
}

impl Programs {
    /// What the module does after Binaryen's Asyncify, without and with its optimiser.
    fn traces(&self, input: &[u8], dir: &Path) -> Result<Vec<String>> {
        let [plain, optimised] = ["-O0", "-O2"].map(|level| asyncify(&self.wasm_opt, input, &[level], dir));
        node::run(&self.node, "pause.js", &[&plain?, &optimised?], dir)
    }
}

fn a_hoisted_arm_suspends(programs: Programs, dir: &Path) -> Result<()> {
    let hoisted = passes::run(&wat::parse_str(PAUSES_IN_ARMS)?, &passes::hoisting(&[]))?;
    let text = wasmprinter::print_bytes(&hoisted)?;
    for kept in ["(func $catches_first", "(tag $second", "target_features", "exception-handling"] {
        ensure!(text.contains(kept), "`{kept}` was lost");
    }
    let traces = programs.traces(&hoisted, dir)?;
    ensure!(traces == [EVERY_PAUSE; 2], "it gave {traces:?}");
    Ok(())
}

fn no_arm_suspends_without_hoisting(programs: Programs, dir: &Path) -> Result<()> {
    let traces = programs.traces(&wat::parse_str(PAUSES_IN_ARMS)?, dir)?;
    ensure!(!traces.iter().any(|trace| trace == EVERY_PAUSE), "Binaryen no longer needs the pass");
    Ok(())
}

fn an_unhoisted_arm_is_named_and_traps(programs: Programs, dir: &Path) -> Result<()> {
    let input = wat::parse_str(PAUSES_IN_ARMS)?;
    let (hoisted, report) = passes::run_with_report(&input, &passes::hoisting(&["first"]), 1)?;
    let is_named = |function| report.warnings.iter().any(|warning| warning.contains(function));
    ensure!(is_named("`catches_second`") && !is_named("`catches_first`"), "it said {:?}", report.warnings);
    let traces = programs.traces(&hoisted, dir)?;
    ensure!(traces == ["1 2 3 trapped"; 2], "it gave {traces:?}");
    Ok(())
}

/// Our `run` calls their `sum`, which calls our `term` through the table, which calls their `ask`.
fn frames_mix_in_one_stack(wasm_opt: PathBuf, dir: &Path) -> Result<()> {
    let library = dynamic::module(
        r#"(import "lind" "make-syscall" (func $syscall (param i32) (result i32)))
           (func (export "ask") (param i32) (result i32) (i32.add (call $syscall (local.get 0)) (local.get 0)))
           (func (export "sum") (param $count i32) (param $slot i32) (result i64) (local $sum i64)
             (loop
               (local.set $sum (i64.add (local.get $sum)
                 (call_indirect (param i32) (result i64) (local.get $count) (local.get $slot))))
               (br_if 0 (local.tee $count (i32.sub (local.get $count) (i32.const 1)))))
             local.get $sum)"#,
    )?;
    let main = dynamic::module(
        r#"(import "env" "ask" (func $ask (param i32) (result i32)))
           (import "env" "sum" (func $sum (param i32 i32) (result i64)))
           (elem (i32.const 2) $term)
           (func $term (param i32) (result i64) (i64.extend_i32_u (i32.mul (local.get 0) (call $ask (local.get 0)))))
           (func (export "run") (param i32) (result i32)
             (i32.add (local.get 0) (i32.wrap_i64 (call $sum (local.get 0) (i32.const 2)))))"#,
    )?;
    let mut process = Process::new(&oracle::ENGINE)?;
    let flags = ["--pass-arg=asyncify-relocatable", "--enable-mutable-globals", "-O2"];
    process.load(&asyncify(&wasm_opt, &library, &flags, dir)?)?;
    process.load(&passes::run(&main, &Options { casts: Casts::Trap, ..Options::lind() })?)?;
    let result = process.run(4)?;
    ensure!((result, process.suspensions) == (4 + 3 * (16 + 9 + 4 + 1), 4), "it gave {result}");
    Ok(())
}

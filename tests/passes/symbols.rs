//! How a link settles the imports and exports of a dynamic module, under the mock loader.

use anyhow::{Result, ensure};
use libtest_mimic::Trial;
use lind_cc::{Link, Options};
use wasmparser::{FuncType, ValType};

use crate::dynamic::{MEMORY_BASE, Process, module};
use crate::{oracle, passes};

pub fn trials() -> Vec<Trial> {
    crate::plain_trials![
        "symbols",
        an_import_of_an_own_function_is_bound,
        a_hidden_symbol_keeps_its_address,
        the_first_of_two_definitions_wins,
        an_import_of_the_wrong_type_is_adapted,
    ]
}

fn linked(link: Link) -> Options {
    Options { link: Some(link), ..Options::lind() }
}

/// Loads the modules in order, and runs the last.
fn run(modules: &[(&str, Options)], argument: i32) -> Result<i32> {
    let mut process = Process::new(&oracle::ENGINE)?;
    for (fields, options) in modules {
        process.load(&passes::run(&module(fields)?, options)?)?;
    }
    process.run(argument)
}

fn an_import_of_an_own_function_is_bound() -> Result<()> {
    let main = r#"(import "env" "weak" (func $import (param i32) (result i32)))
        (func (export "other") (param i32) (result i32) i32.const 0)
        (func (export "weak") (param i32) (result i32) (i32.add (local.get 0) (i32.const 1)))
        (func (export "run") (param i32) (result i32) (call $import (local.get 0)))"#;
    ensure!(run(&[(main, linked(Link::default()))], 41)? == 42);
    Ok(())
}

fn a_hidden_symbol_keeps_its_address() -> Result<()> {
    let library = r#"(import "GOT.mem" "datum" (global $datum (mut i32)))
        (import "GOT.func" "first" (global $first (mut i32)))
        (import "GOT.func" "second" (global $second (mut i32)))
        (global (export "datum") i32 (i32.const 8))
        (func (export "first") (result i32) i32.const 100000)
        (func (export "second") (result i32) i32.const 20000)
        (func (export "run") (param i32) (result i32)
          (i32.sub (call_indirect (result i32) (global.get $first))
                   (call_indirect (result i32) (global.get $second)))
          (i32.add (global.get $datum)))"#;
    let hidden = ["datum", "first", "second"].map(String::from).into();
    let options = linked(Link { hidden, ..Link::default() });
    ensure!(run(&[(library, options.clone())], 0)? == 80_000 + MEMORY_BASE + 8);

    let user =
        r#"(import "env" "first" (func (result i32))) (func (export "run") (param i32) (result i32) call 0)"#;
    ensure!(run(&[(library, options), (user, Options::lind())], 0).is_err(), "it is still exported");
    Ok(())
}

fn the_first_of_two_definitions_wins() -> Result<()> {
    let [first, second] = [1, 2].map(|n| format!(r#"(func (export "which") (result i32) i32.const {n})"#));
    let main =
        r#"(import "env" "which" (func (result i32))) (func (export "run") (param i32) (result i32) call 0)"#;
    let shadowed = Options { shadowed: ["which".into()].into(), ..Options::lind() };
    ensure!(run(&[(&first, Options::lind()), (&second, shadowed), (main, Options::lind())], 0)? == 1);
    Ok(())
}

/// The callee suspends, so the adapter has to be instrumented too.
fn an_import_of_the_wrong_type_is_adapted() -> Result<()> {
    let library = r#"(import "lind" "make-syscall" (func $double (param i32) (result i32)))
        (func (export "real") (param i32 i32 i32) (result i32)
          (i32.add (i32.sub (call $double (local.get 0)) (local.get 1)) (local.get 2)))"#;
    let main = r#"(import "env" "real" (func $declared (param i64 i32) (result i64)))
        (func (export "run") (param i32) (result i32)
          (i32.wrap_i64 (call $declared (i64.extend_i32_u (local.get 0)) (i32.const 8))))"#;
    let import_types = [("real".into(), FuncType::new([ValType::I32; 3], [ValType::I32]))].into();
    let options = linked(Link { import_types, ..Link::default() });
    ensure!(run(&[(library, Options::lind()), (main, options)], 25)? == 42);
    Ok(())
}

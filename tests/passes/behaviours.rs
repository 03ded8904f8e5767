//! One short test for each promise and each limit of the passes.

use anyhow::{Context, Result, ensure};
use libtest_mimic::Trial;
use lind_cc::{Casts, Options};
use wasmtime::Trap;

use crate::fuzz::generator::{self, Flavour};
use crate::oracle::{Outcome, Schedule, Subject, Value};
use crate::passes;

pub fn trials() -> Vec<Trial> {
    crate::plain_trials![
        "behaviours",
        a_finished_module_stays_as_it_is,
        threads_do_not_change_the_output,
        deep_nesting_needs_no_deep_stack,
        an_excluded_function_traps_when_suspended,
        an_excluded_tail_call_leaves_its_handlers_behind,
        miscast_calls_work_unless_asked_to_trap,
        a_live_reference_is_refused_by_name,
        a_foreign_exception_traps_only_if_it_must_be_restored,
        a_full_buffer_traps,
        many_long_lived_locals_add_code_in_proportion,
    ]
}

const TRACE: &str = r#"(import "host" "trace" (func $trace (param i32) (result i32)))"#;
const TRAPPED: Outcome = Outcome::Trapped(Trap::UnreachableCodeReached);

fn build(fields: &str, options: &Options) -> Result<Subject> {
    Subject::new(&passes::run(&wat::parse_str(format!("(module {TRACE} {fields})"))?, options)?)
}

fn expect(subject: &Subject, schedule: Schedule, export: &str, expected: &Outcome) -> Result<()> {
    let outcome = subject.start(schedule)?.call(export, &[])?;
    ensure!(outcome == *expected, "`{export}` gave {outcome:?}, not {expected:?}");
    Ok(())
}

fn returns(value: i32) -> Outcome {
    Outcome::Returned(vec![Value::I32(value)])
}

/// Expects a trap between the start of an unwind and the end of its rewind.
fn expect_trap_in_suspension(subject: &Subject, schedule: Schedule, export: &str) -> Result<()> {
    let error = subject.start(schedule)?.call(export, &[]).err().context("it was resumed")?;
    ensure!(error.downcast_ref().map(|&trap| Outcome::Trapped(trap)) == Some(TRAPPED), error);
    Ok(())
}

fn excluding(name: &str) -> Result<Options> {
    Ok(Options { exclude: vec![name.parse()?], ..passes::all() })
}

fn a_finished_module_stays_as_it_is() -> Result<()> {
    for seed in (0..50).filter(|&seed| Flavour::of(seed) != Flavour::Setjmp) {
        let input = wat::parse_str(generator::program(seed))?;
        for options in [passes::translation(), passes::hoisting(&[]), passes::all(), Options::lind()] {
            let once = passes::run(&input, &options)?;
            let twice = passes::run(&once, &options)?;
            let [once, twice] = [once, twice].map(|bytes| outline(&bytes));
            ensure!(once? == twice?, "seed {seed} changed again under {options:?}");
        }
    }
    Ok(())
}

/// The module's fields and calls, which any instrumentation adds to.
fn outline(module: &[u8]) -> Result<Vec<String>> {
    let text = wasmprinter::print_bytes(module)?;
    let matters =
        |line: &&str| line.starts_with("  (") && !line.starts_with("  (type") || line.contains(" call $");
    Ok(text.lines().filter(matters).map(|line| line.split_whitespace().take(2).collect()).collect())
}

fn threads_do_not_change_the_output() -> Result<()> {
    // Each function needs block types that some others need too.
    let function = |number: usize| {
        let types = ["i32", "i64", "f32", "f64"].map(|ty| format!("{ty} ").repeat(1 + number % 5));
        let ty = &types[number % 4];
        format!(
            "(func (param {ty}) (result {ty}) loop try (br_if 1 (call $trace (i32.const {number})))
               catch_all (drop (call $trace (i32.const 0))) rethrow 0 end end {} unreachable)",
            "(drop (call $trace (i32.const 1000000)))".repeat(20)
        )
    };
    let input = wat::parse_str(format!("(module {TRACE} {})", (0..4000).map(function).collect::<String>()))?;
    let [one, two] = [1, 2].map(|threads| passes::run_with_report(&input, &passes::all(), threads));
    ensure!(one?.0 == two?.0);
    Ok(())
}

fn deep_nesting_needs_no_deep_stack() -> Result<()> {
    const DEPTH: usize = 100_000;
    for (open, close) in
        [("block ", "end "), ("loop ", "end "), ("local.get 0 if ", "end "), ("try ", "catch_all end ")]
    {
        let code =
            format!("{} (drop (call $trace (local.get 0))) {}", open.repeat(DEPTH), close.repeat(DEPTH));
        let input = wat::parse_str(format!("(module {TRACE} (func (param i32) {code}))"))?;
        let work =
            move || passes::run(&input, &passes::all()).and(passes::run(&input, &passes::hoisting(&[])));
        let thread = std::thread::Builder::new().stack_size(512 << 10).spawn(work)?;
        thread.join().ok().context("it panicked")?.with_context(|| format!("nesting `{open}`"))?;
    }
    Ok(())
}

fn an_excluded_function_traps_when_suspended() -> Result<()> {
    let fields = r#"(func $hot_loop (result i32) (loop) (call $trace (i32.const 1)))
                    (func (export "run") (result i32) call $hot_loop)"#;
    let subject = build(fields, &excluding("hot_*")?)?;
    expect(&subject, Schedule::SIGNALS_ONLY, "run", &returns(2))?;
    expect_trap_in_suspension(&subject, Schedule::EVERYWHERE, "run")
}

fn an_excluded_tail_call_leaves_its_handlers_behind() -> Result<()> {
    let fields = r#"(tag) (func $throw (drop (call $trace (i32.const 1))) throw 0)
                    (func $excluded (export "run") try return_call $throw catch_all end)"#;
    expect(&build(fields, &excluding("excluded")?)?, Schedule::NEVER, "run", &Outcome::Threw)
}

fn miscast_calls_work_unless_asked_to_trap() -> Result<()> {
    let fields = r#"
        (memory 1) (global $__stack_pointer (mut i32) (i32.const 65536))
        (table 4 funcref) (elem (i32.const 1) $one $two $nothing)
        (func $one (param i32) (result i32) (call $trace (local.get 0)))
        (func $two (param i32 i64) (result i64) (loop) (i64.add (i64.extend_i32_u (local.get 0)) (local.get 1)))
        (func $nothing (loop))
        (func (export "exact") (result i32) (call_indirect (param i32) (result i32) (i32.const 6) (i32.const 1)))
        (func (export "surplus") (result i32)
          (call_indirect (param i32 f64) (result i32) (i32.const 6) (f64.const 1) (i32.const 1)))
        (func (export "missing") (result i32) (call_indirect (param i32) (result i32) (i32.const 7) (i32.const 2)))
        (func (export "no_result") (result i32) (i32.add (i32.const 7) (call_indirect (result i32) (i32.const 3))))
        (func (export "tail") (result i32)
          (return_call_indirect (param i32 i32) (result i32) (i32.const 3) (i32.const 4) (i32.const 2)))
        (func (export "many") (result i32)
          (call_indirect (param i32 f64) (result i32) (i32.const 4) (f64.const 1) (i32.const 1))
          (call_indirect (param i32) (result i32) (i32.const 1))
          (call_indirect (param i32) (result i32) (i32.const 2))
          (call_indirect (param i32) (result i32) (i32.const 1)))
        (func (export "null") (call_indirect (i32.const 0)))"#;
    for casts in [Casts::Adapt, Casts::Uniform, Casts::Trap] {
        let subject = build(fields, &Options { casts, ..passes::all() })?;
        let miscast = if casts == Casts::Trap { Outcome::Trapped(Trap::BadSignature) } else { returns(7) };
        for schedule in [Schedule::NEVER, Schedule::EVERYWHERE] {
            expect(&subject, schedule, "exact", &returns(7))?;
            expect(&subject, schedule, "null", &Outcome::Trapped(Trap::IndirectCallToNull))?;
            for export in ["surplus", "missing", "no_result", "tail", "many"] {
                expect(&subject, schedule, export, &miscast).with_context(|| format!("with {casts:?}"))?;
            }
        }
    }
    Ok(())
}

fn a_live_reference_is_refused_by_name() -> Result<()> {
    let function =
        |after| format!("(func $holder (param externref) (drop (call $trace (i32.const 1))) {after})");
    build(&function(""), &passes::all())?;
    let refusal =
        build(&function("(drop (local.get 0))"), &passes::all()).err().context("it was accepted")?;
    ensure!(["`holder`", "externref"].iter().all(|word| refusal.to_string().contains(word)), refusal);
    Ok(())
}

fn a_foreign_exception_traps_only_if_it_must_be_restored() -> Result<()> {
    let fields = r#"(import "library" "throw" (func $throw))
        (func (export "swallow") (result i32)
          try (result i32) call $throw i32.const 0 catch_all (call $trace (i32.const 1)) end)
        (func (export "rethrow") try call $throw catch_all (drop (call $trace (i32.const 1))) rethrow 0 end)"#;
    let mut subject = build(fields, &passes::all())?;
    let library = Subject::new(&wat::parse_str(r#"(module (tag) (func (export "throw") throw 0))"#)?)?;
    subject.libraries.push(("library".to_owned(), library));
    expect(&subject, Schedule::EVERYWHERE, "swallow", &returns(2))?;
    expect(&subject, Schedule::SIGNALS_ONLY, "rethrow", &Outcome::Threw)?;
    expect_trap_in_suspension(&subject, Schedule::EVERYWHERE, "rethrow")
}

fn a_full_buffer_traps() -> Result<()> {
    let fields = r#"(func $dive (param i32) (result i32)
                      (if (result i32) (local.get 0)
                        (then (i32.add (call $dive (i32.sub (local.get 0) (i32.const 1))) (local.get 0)))
                        (else (i32.const 0))))
                    (func (export "run") (result i32) (call $dive (i32.const 100)))"#;
    let subject = build(fields, &passes::all())?;
    expect(&subject, Schedule::EVERYWHERE, "run", &returns(5050))?;
    expect_trap_in_suspension(&subject, Schedule { buffer_size: 256, ..Schedule::EVERYWHERE }, "run")
}

/// Each local is live across most of the calls, in a loop at whose head it is dead.
fn many_long_lived_locals_add_code_in_proportion() -> Result<()> {
    const COUNT: i32 = 1000;
    let set: String = (0..COUNT).map(|n| format!("(local.set {n} (call $trace (i32.const {n})))")).collect();
    let add: String = (0..COUNT).map(|n| format!("(i32.add (local.get {n}))")).collect();
    let locals = "i32 ".repeat(COUNT as usize);
    let fields = format!(
        r#"(func (export "run") (result i32) (local {locals}) (loop (result i32) {set} i32.const 0 {add}))"#
    );
    let input = wat::parse_str(format!("(module {TRACE} {fields})"))?;
    let output = passes::run(&input, &passes::all())?;
    ensure!(output.len() < 8 * input.len(), "{} bytes became {}", input.len(), output.len());
    let schedule = Schedule { density: Some(20), ..Schedule::EVERYWHERE };
    expect(&Subject::new(&output)?, schedule, "run", &returns(COUNT * (COUNT + 1) / 2))
}

//! How time and memory grow with the input.

use std::fmt::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::measure::{peak_memory, race, run};
use crate::programs;
use crate::report::time;
use crate::support::Tools;

const CALL: &str = "(local.set 0 (call $host (local.get 0)))";

fn function(locals: usize, code: &str) -> String {
    format!("(func (param i32) (local {}) {code})", "i32 ".repeat(locals))
}

/// Some kilobytes of arithmetic, branches and calls in a loop.
fn ordinary_function() -> String {
    let step = |n: usize| {
        let (a, b) = (1 + n % 7, 1 + n % 5);
        format!(
            "(i32.store offset=2000 (local.get {a}) (i32.add (i32.load offset={n} (local.get {b})) (i32.const 100000)))
             (local.set {b} (i32.xor (i32.shl (local.get {a}) (i32.const 3)) (i32.load (local.get 0))))
             (block (br_if 0 (i32.lt_u (local.get {a}) (i32.load offset=400 (local.get {b})))) {CALL})"
        )
    };
    function(7, &format!("(loop {} (br_if 0 (local.get 0)))", (0..40).map(step).collect::<String>()))
}

/// Each way to grow, with the smaller of its two counts and the functions of a module that has so many.
type Shape = (&'static str, usize, fn(usize) -> String);
const SHAPES: [Shape; 6] = [
    ("Functions", 1_000, |count| ordinary_function().repeat(count)),
    ("Sites in one function", 20_000, |count| function(0, &CALL.repeat(count))),
    ("Locals in one function", 4_000, |count| {
        let each = |operator| {
            (1..=count).map(|n| format!("(local.set {n} ({operator} (local.get {n})))")).collect::<String>()
        };
        function(count, &format!("{} {} {}", each("i32.eqz"), CALL.repeat(100), each("i32.clz")))
    }),
    ("Both, with every local live at most sites", 4_000, |count| {
        let each = |code: fn(usize) -> String| (1..=count).map(code).collect::<String>();
        let (set, get) = (
            each(|n| format!("(local.set {n} (call $host (i32.const 0)))")),
            each(|n| format!("(drop (local.get {n}))")),
        );
        function(count, &(set + &get))
    }),
    ("Nested blocks", 20_000, |count| {
        function(0, &(format!("block {CALL}").repeat(count) + &"end ".repeat(count)))
    }),
    ("Nested loops", 5_000, |count| {
        function(0, &("loop ".repeat(count) + CALL + &"(br_if 0 (local.get 0)) end ".repeat(count)))
    }),
];

fn module(functions: &str) -> Result<Vec<u8>> {
    let fields = r#"(import "host" "call" (func $host (param i32) (result i32))) (memory 1)"#;
    Ok(wat::parse_str(format!("(module {fields} {functions})"))?)
}

pub fn table(tools: &Tools, work: &Path) -> Result<String> {
    let lind_opt = |name: &str, input: Vec<u8>| {
        std::fs::write(work.join(name), input)?;
        let mut command = tools.command("lind-opt", work);
        command.args(["--signal-checks", "--asyncify", name, "-o", "/dev/null"]);
        anyhow::Ok(command)
    };
    let mut text = String::from("| Grows | From | Time | With ten times as many |\n|---|---|---|---|\n");
    for (what, count, functions) in SHAPES {
        let (mut small, mut large) = (
            lind_opt("small.wasm", module(&functions(count))?)?,
            lind_opt("large.wasm", module(&functions(10 * count))?)?,
        );
        let [small, large] =
            race(Duration::from_secs(1), [&mut || run(&mut small), &mut || run(&mut large)])?;
        writeln!(text, "| {what} | {count} | {} | {} ({:.1}x) |", time(small), time(large), large / small)?;
    }
    Ok(text)
}

/// Links many copies of SQLite into modules of some 150 MB, and processes those. This needs Lind.
pub fn huge_modules(tools: &Tools, work: &Path) -> Result<String> {
    let dir = work.join("with-dwarf");
    run(programs::make_command(tools, &dir, "-g -O2")?.arg("sqlite3.o"))?;
    let object = std::fs::read(dir.join("sqlite3.o"))?;
    let prefixes: Vec<usize> = (0..object.len()).filter(|&at| object[at..].starts_with(b"sqlite3")).collect();
    let mut text = String::from("| Module | Size | Time | Peak memory |\n|---|---|---|---|\n");
    for (what, copies, flags) in [("with DWARF", 46, "-g"), ("without", 148, "-Wl,--strip-debug")] {
        let scratch = tempfile::tempdir_in(work)?;
        let mut link = tools.command("lind-cc", scratch.path());
        link.args(["--lind-raw", "-shared", flags, "-o", "huge.wasm"]);
        for copy in 0..copies {
            // Each copy's symbols get a prefix of their own, of the same length.
            let (name, mut renamed) = (format!("sql{copy:04}"), object.clone());
            prefixes.iter().for_each(|&at| renamed[at..][..name.len()].copy_from_slice(name.as_bytes()));
            std::fs::write(scratch.path().join(&name).with_extension("o"), renamed)?;
            link.arg(name + ".o");
        }
        run(&mut link)?;
        let size = std::fs::metadata(scratch.path().join("huge.wasm"))?.len() as f64 / 1e6;
        let mut lind_opt = tools.command("lind-opt", scratch.path());
        lind_opt.args(["--target=library", "huge.wasm", "-o", "/dev/null"]);
        let start = Instant::now();
        let (peak, seconds) = (peak_memory(&lind_opt)?, time(start.elapsed().as_secs_f64()));
        writeln!(
            text,
            "| {copies} copies of SQLite, {what} | {size:.0} MB | {seconds} | {peak:.0} MB ({:.1}x) |",
            peak / size
        )?;
    }
    Ok(text)
}

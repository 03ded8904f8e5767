//! How time and memory grow with the input, on generated modules.

use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use crate::measure::{peak_memory, race, run};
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

/// A module of `size` bytes. Parsing that much text would take gigabytes, so one body is repeated.
fn huge_module(size: usize) -> Result<Vec<u8>> {
    use wasmparser::Payload;
    let small = module(&ordinary_function())?;
    let (mut huge, mut code) = (wasm_encoder::Module::new(), wasm_encoder::CodeSection::new());
    let count = size / small.len() * 26 / 25;
    for payload in wasmparser::Parser::new(0).parse_all(&small) {
        match payload? {
            Payload::FunctionSection(types) => {
                let (mut section, ty) =
                    (wasm_encoder::FunctionSection::new(), types.into_iter().sum::<Result<u32, _>>()?);
                (0..count).for_each(|_| _ = section.function(ty));
                huge.section(&section);
            }
            Payload::CodeSectionStart { .. } => {}
            Payload::CodeSectionEntry(body) => {
                (0..count).for_each(|_| _ = code.raw(body.as_bytes()));
                huge.section(&code);
            }
            other => other.as_section().into_iter().for_each(|(id, range)| {
                _ = huge.section(&wasm_encoder::RawSection { id, data: &small[range] })
            }),
        }
    }
    Ok(huge.finish())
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
    let input = huge_module(150_000_000)?;
    let size = input.len() as f64 / 1e6;
    let mut huge = lind_opt("huge.wasm", input)?;
    let ([seconds], peak) = (race(Duration::from_secs(1), [&mut || run(&mut huge)])?, peak_memory(&huge)?);
    std::fs::remove_file(work.join("huge.wasm"))?;
    writeln!(
        text,
        "\nA module of {size:.0} MB takes {} and {peak:.0} MB of memory ({:.1}x its size).",
        time(seconds),
        peak / size
    )?;
    Ok(text)
}

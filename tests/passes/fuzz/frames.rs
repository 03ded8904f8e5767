//! A function that allocates on the stack as LLVM's code does keeps its bytes while handlers run,
//! and gets the same results from a variadic function with or without a prototype.

use anyhow::{Result, ensure};
use fastrand::Rng;
use lind_cc::Options;

use super::Verdict;
use crate::oracle::{Outcome, Schedule, Subject, Value};
use crate::passes;

/// The locals that hold the frame's bottom, the blocks, and other numbers in between.
const LOCALS: u32 = 12;

pub fn check(seed: u64) -> Result<Verdict> {
    let program = program(seed);
    let [proper, unprototyped] = ["PROPER", "UNPROTOTYPED"].map(|kept| {
        let is_kept = |line: &&str| !line.contains(";; ") || line.ends_with(kept);
        program.lines().filter(is_kept).collect::<Vec<_>>().join("\n")
    });
    let expected =
        Subject::new(&wat::parse_str(proper)?)?.start(Schedule::NEVER)?.call("run", &[Value::I32(48)])?;
    ensure!(matches!(expected, Outcome::Returned(_)), "the input ended with {expected:?}:\n{program}");

    let subject = Subject::new(&passes::run(&wat::parse_str(unprototyped)?, &Options::lind())?)?;
    let mut machine =
        subject.start(Schedule { handler_frame: 4096, density: Some(10), ..Schedule::EVERYWHERE })?;
    let before = machine.globals()[0];
    let outcome = machine.call("run", &[Value::I32(48)])?;
    ensure!(outcome == expected, "it gave {outcome:?}, not {expected:?}:\n{program}");
    ensure!(machine.globals()[0] == before, "it moved the stack pointer:\n{program}");
    Ok(Verdict::Agreed(machine.counts()))
}

fn program(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let mut free: Vec<u32> = (1..=LOCALS).collect();
    rng.shuffle(&mut free);
    let bottom = free.pop().expect("there are locals");
    let (is_leaf, fixed) = (rng.u8(..4) != 0, [64, 128, 400][rng.usize(..3)]);
    let mut generator = Generator { rng, free, bottom, is_leaf, slots: 0 };
    // Only a small frame of a function without calls stays below the stack pointer.
    let publishes = !is_leaf || fixed > 128;
    let prologue = if publishes { format!("(global.set 0 (local.get {bottom}))") } else { String::new() };
    let epilogue = if publishes {
        format!("(global.set 0 (i32.add (local.get $frame) (i32.const {fixed})))")
    } else {
        String::new()
    };
    format!(
        r#"(module (memory 16) (global $__stack_pointer (mut i32) (i32.const 0x100000))
          (func $variadic (param i32 i32) (result i32)
            (drop (i32.const 0x76617267)) (i32.add (local.get 0) (i32.load (local.get 1))))
          (func (export "run") (param $size i32) (result i32) (local {}) (local $frame i32) (local $at i32) (local $sum i32)
            (local.set $frame (local.tee {bottom} (i32.sub (global.get 0) (i32.const {fixed})))) {prologue}
            {}
            {epilogue} (local.get $sum)))"#,
        "i32 ".repeat(LOCALS as usize),
        generator.statements(4)
    )
}

struct Generator {
    rng: Rng,
    /// The locals that hold nothing that matters.
    free: Vec<u32>,
    bottom: u32,
    is_leaf: bool,
    /// The words of the fixed frame that are in use, after the one for variable arguments.
    slots: u32,
}

impl Generator {
    fn statements(&mut self, depth: u32) -> String {
        (0..self.rng.u32(1..4)).map(|_| self.statement(depth)).collect()
    }

    fn statement(&mut self, depth: u32) -> String {
        let bottom = self.bottom;
        let spare = self.free[self.rng.usize(..self.free.len())];
        match self.rng.u32(..if depth == 0 { 3 } else { 9 }) {
            // Arithmetic that only looks like an allocation.
            0 => format!(
                "(local.set {spare} (i32.sub (local.get $sum) (i32.const 4096)))
                 (local.set $sum (i32.add (local.get {spare}) (i32.const 1)))\n"
            ),
            1 => format!("(drop (i32.sub (local.get {bottom}) (local.get $frame)))\n"),
            2 if self.is_leaf => String::new(),
            2 => {
                let argument = ["(i32.const 0)", "(i32.const 420)", "(local.get $size)"][self.rng.usize(..3)];
                let proper = format!("(i32.store (local.get $frame) {argument}) (local.get $frame)");
                let as_compiled = if self.rng.bool() { argument } else { &proper };
                format!(
                    "(local.get $sum)
                     {proper} ;; PROPER
                     {as_compiled} ;; UNPROTOTYPED
                     call $variadic local.set $sum\n"
                )
            }
            // A way out on which the bottom's local holds something else.
            3 => format!("(if (i32.eqz (local.get $size)) (then (local.set {bottom} (i32.const 5)) unreachable))\n"),
            4 => format!(
                "(if (i32.and (local.get $size) (i32.const {})) (then {}) (else {}))\n",
                [8, 16][self.rng.usize(..2)],
                self.statements(depth - 1),
                self.statements(depth - 1)
            ),
            5 => self.with_local(|this, saved| {
                let inner = this.statements(depth - 1);
                format!("(local.set {saved} (local.get {bottom})) {inner} (local.set {bottom} (local.get {saved}))\n")
            }),
            6 => {
                self.slots += 1;
                let (slot, inner) = (self.slots * 4, self.statements(depth - 1));
                self.slots -= 1;
                format!(
                    "(i32.store offset={slot} (local.get $frame) (local.get {bottom})) {inner}
                     (local.set {bottom} (i32.load offset={slot} (local.get $frame)))\n"
                )
            }
            _ => self.with_local(|this, block| this.allocation(block, depth)),
        }
    }

    fn with_local(&mut self, write: impl FnOnce(&mut Self, u32) -> String) -> String {
        let local = self.free.swap_remove(self.rng.usize(..self.free.len()));
        let code = write(self, local);
        self.free.push(local);
        code
    }

    /// Allocates and fills a block, goes on, and adds the block's words to the sum.
    fn allocation(&mut self, block: u32, depth: u32) -> String {
        let bottom = self.bottom;
        let mut new = match self.rng.u32(..3) {
            0 => format!("(i32.add (local.get {bottom}) (i32.const -192))"),
            1 => format!("(i32.sub (local.get {bottom}) (i32.const 192))"),
            _ => format!("(i32.sub (local.get {bottom}) (i32.shl (local.get $size) (i32.const 2)))"),
        };
        if self.rng.u8(..4) == 0 {
            new = format!("(i32.and {new} (i32.const -256))");
        }
        let publish =
            if self.is_leaf { String::new() } else { format!("(global.set 0 (local.get {bottom}))") };
        // The step is not a constant, so the loop keeps its signal check.
        let for_each_word = |code: &str| {
            format!(
                "(local.set $at (i32.const 0))
                 (loop {code} (br_if 0 (i32.lt_u (local.tee $at (i32.add (local.get $at) (local.get $size))) (i32.const 192))))"
            )
        };
        let word = format!("(i32.add (local.get {block}) (local.get $at))");
        format!(
            "(local.set {bottom} (local.tee {block} {new})) {publish} {} {} {}\n",
            for_each_word(&format!("(i32.store {word} (local.get $at))")),
            self.statements(depth - 1),
            for_each_word(&format!(
                "(local.set $sum (i32.add (i32.rotl (local.get $sum) (i32.const 1)) (i32.load {word})))"
            ))
        )
    }
}

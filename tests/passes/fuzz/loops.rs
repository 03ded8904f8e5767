//! A random loop that looks like a pass over memory either keeps its signal check, or ends.

use anyhow::{Result, ensure};
use fastrand::Rng;
use wasmtime::Trap;

use super::Verdict;
use crate::oracle::{Outcome, Schedule, Subject};
use crate::passes;

/// More than the slowest scan takes over one page.
const FUEL: u64 = 10_000_000;

pub fn check(seed: u64) -> Result<Verdict> {
    let rng = &mut Rng::with_seed(seed);
    let text = format!(
        r#"(module (memory 1) (global $g (mut i32) (i32.const 0))
             (func (export "run") (local i32 i32)
               (local.set 0 (i32.const 4000)) (local.set 1 (i32.const {}))
               (loop $head {} br $head)))"#,
        constant(rng),
        statements(rng, 2)
    );
    let subject = Subject::metered(&passes::run(&wat::parse_str(&text)?, &passes::all())?, FUEL)?;
    let mut machine = subject.start(Schedule { last_chance: 5, ..Schedule::EVERYWHERE })?;
    ensure!(machine.call("run", &[])? != Outcome::Trapped(Trap::OutOfFuel), "it has no check: {text}");
    Ok(Verdict::Agreed(machine.counts()))
}

fn constant(rng: &mut Rng) -> i32 {
    [0, 1, 1, -1, 2, 31, i32::MIN][rng.usize(..7)]
}

fn local(rng: &mut Rng) -> u8 {
    u8::from(rng.u8(..3) == 0)
}

fn value(rng: &mut Rng, depth: u32) -> String {
    match rng.u8(..if depth == 0 { 6 } else { 10 }) {
        0 => "(global.get $g)".into(),
        1 => format!("(i32.const {})", constant(rng)),
        2..6 => format!("(local.get {})", local(rng)),
        _ => {
            let operator = ["add", "sub", "sub", "mul", "shl", "and"][rng.usize(..6)];
            format!("(i32.{operator} {} {})", value(rng, depth - 1), value(rng, depth - 1))
        }
    }
}

fn statements(rng: &mut Rng, depth: u32) -> String {
    let statement = |rng: &mut Rng| match rng.u8(..if depth == 0 { 9 } else { 11 }) {
        0..3 => format!("(drop (i32.load8_u {}))", value(rng, 1)),
        3..6 => {
            let (local, operator) = (local(rng), ["add", "sub"][rng.usize(..2)]);
            format!("(local.set {local} (i32.{operator} (local.get {local}) (i32.const {})))", constant(rng))
        }
        6 => format!("(local.set {} {})", local(rng), value(rng, 1)),
        7 => format!("(global.set $g {})", value(rng, 0)),
        8 => format!("(br_if {} {})", ["0", "$head"][rng.usize(..2)], value(rng, 0)),
        9 => format!("(block (br_if 0 {}) {})", value(rng, 0), statements(rng, depth - 1)),
        _ => format!("(if {} (then {}))", value(rng, 0), statements(rng, depth - 1)),
    };
    (0..rng.u32(1..3 + 2 * depth)).map(|_| statement(rng)).collect()
}

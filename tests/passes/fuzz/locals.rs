//! A function in the style of `-O0`, with temporaries in any order and many long-lived locals, does
//! the same once those are on the operand stack and these in memory.

use anyhow::{Result, ensure};
use fastrand::Rng;

use super::Verdict;
use crate::oracle::{Schedule, Subject, Value};
use crate::passes;

/// Half of them have 64 bits.
const VARIABLES: usize = 40;
const STATEMENTS: usize = 400;
/// A read may come before its write, and get the value of the last iteration.
const LOOK_AHEAD: usize = 3;

pub fn check(seed: u64) -> Result<Verdict> {
    let program = program(seed);
    let input = wat::parse_str(&program)?;
    let output = passes::run(&input, &passes::all())?;
    let mut reference = Subject::new(&input)?.start(Schedule::NEVER)?;
    let schedule = Schedule { handler_frame: 4096, density: Some(10), ..Schedule::EVERYWHERE };
    let mut machine = Subject::new(&output)?.start(schedule)?;
    // The second call finds what the first left on the stack.
    for argument in [3, 8].map(Value::I32) {
        let [expected, actual] = [&mut reference, &mut machine].map(|machine| {
            anyhow::Ok((
                machine.call("run", std::slice::from_ref(&argument))?,
                machine.trace(),
                machine.globals()[0],
            ))
        });
        ensure!(actual? == expected?, "it differs:\n{program}");
    }
    let text = wasmprinter::print_bytes(&output)?;
    ensure!(text.matches("global.set $__stack_pointer").count() > 4, "no local went to memory:\n{program}");
    Ok(Verdict::Agreed(machine.counts()))
}

fn program(seed: u64) -> String {
    let mut generator = Generator { rng: Rng::with_seed(seed), temporaries: 0, unread: Vec::new() };
    let statements = generator.statements(STATEMENTS, 3);
    let variables: String =
        (0..VARIABLES / 2).map(|number| format!("(local $v{number} i32) (local $w{number} i64)")).collect();
    let temporaries: String =
        (0..generator.temporaries + LOOK_AHEAD).map(|number| format!("(local $t{number} i32)")).collect();
    let report: String = (0..VARIABLES / 2)
        .map(|number| {
            format!(
                "(drop (call $trace (i32.xor (local.get $v{number}) (i32.wrap_i64 (local.get $w{number})))))"
            )
        })
        .collect();
    format!(
        r#"(module (import "host" "trace" (func $trace (param i32) (result i32)))
          (memory 16) (global $__stack_pointer (mut i32) (i32.const 0x100000))
          (func (export "run") (param $p i32) (local $top i32) (local $size i32) (local $frame i32)
            (local $turn1 i32) (local $turn2 i32) (local $turn3 i32) {variables} {temporaries}
            (local.set $top (global.get 0)) (local.set $size (i32.const 16))
            (local.set $frame (i32.sub (local.get $top) (local.get $size))) (global.set 0 (local.get $frame))
            (i32.store (local.get $frame) (local.get $p))
            {statements} {report}
            (global.set 0 (i32.add (local.get $frame) (i32.const 16)))))"#
    )
}

struct Generator {
    rng: Rng,
    temporaries: usize,
    /// The temporaries that are still to be read.
    unread: Vec<usize>,
}

impl Generator {
    fn statements(&mut self, count: usize, depth: u32) -> String {
        (0..count).map(|_| self.statement(depth) + "\n").collect()
    }

    fn statement(&mut self, depth: u32) -> String {
        let variable = self.rng.usize(..VARIABLES / 2);
        let value = match self.rng.u32(u32::from(depth == 0) * 2..32) {
            0 => return format!("(if {} (then {}))", self.operand(), self.statements(6, depth - 1)),
            1 => {
                let again = format!(
                    "(i32.and (local.tee $turn{depth} (i32.add (local.get $turn{depth}) (i32.const 1))) (i32.const 1))"
                );
                return format!("(loop {} (br_if 0 {again}))", self.statements(8, depth - 1));
            }
            2 | 3 => return format!("(local.set $v{variable} {})", self.operand()),
            4 => return format!("(local.set $w{variable} (i64.extend_i32_s {}))", self.operand()),
            5 | 6 => return format!("(i32.store (local.get $frame) {})", self.operand()),
            7..=13 => format!("(call $trace {})", self.operand()),
            14..=16 => "(i32.load (local.get $frame))".to_owned(),
            17..=19 => format!("(i32.const {})", self.rng.u8(..3)),
            20..=23 => self.operand(),
            24 => format!("(local.tee $v{variable} {})", self.operand()),
            25 => format!("(select {} {} {})", self.operand(), self.operand(), self.operand()),
            _ => {
                let operator = ["sub", "and", "lt_s", "shl"][self.rng.usize(..4)];
                format!("(i32.{operator} {} {})", self.operand(), self.operand())
            }
        };
        if self.rng.u8(..8) != 0 {
            self.unread.push(self.temporaries);
        }
        self.temporaries += 1;
        format!("(local.set $t{} {value})", self.temporaries - 1)
    }

    fn operand(&mut self) -> String {
        match self.rng.u8(..20) {
            0 => "(local.get $p)".to_owned(),
            1 => format!("(local.get $t{})", self.rng.usize(..self.temporaries + LOOK_AHEAD)),
            _ if self.unread.is_empty() || self.rng.u8(..6) == 0 => {
                format!("(local.get $v{})", self.rng.usize(..VARIABLES / 2))
            }
            _ => {
                let from_top = self.rng.usize(..self.unread.len().min(3));
                format!("(local.get $t{})", self.unread.remove(self.unread.len() - 1 - from_top))
            }
        }
    }
}

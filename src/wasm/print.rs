//! Shows a [`Body`] to a person, even one that breaks its invariants.

use std::fmt::Write;

use wasmparser::{BinaryReader, OperatorsReader};

use super::{Body, Callee, Module, Op};

/// Deeper code is not indented further, which keeps the text in proportion to the function.
const MAX_INDENT: usize = 40;

/// One line for each operator, with its position.
pub fn print(module: &Module, body: &Body) -> String {
    let mut text = String::new();
    let mut depth: usize = 0;
    for (position, op) in body.ops().enumerate() {
        let indent = depth.saturating_sub(usize::from(op.ends_arm())).min(MAX_INDENT);
        _ = writeln!(text, "{position:6}  {}{}", "  ".repeat(indent), describe(module, body, op));
        depth = (depth + usize::from(op.opens().is_some())).saturating_sub(usize::from(op.closes()));
    }
    text
}

fn describe(module: &Module, body: &Body, op: Op) -> String {
    match op {
        Op::Call(Callee::Direct(function)) => format!("Call {}", module.describe(function)),
        Op::TailCall(Callee::Direct(function)) => format!("TailCall {}", module.describe(function)),
        Op::BrTable(table) => format!("BrTable {:?}", body.branch_tables[table]),
        Op::TryTable(label, list) => format!("TryTable({label:?}) {:?}", body.catch_lists[list]),
        Op::Simple { opcode, .. } => spell(&[opcode]),
        Op::Indexed { opcode, index, .. } => format!("{} {index}", name(&[opcode, 0])),
        Op::Memory { opcode, offset, .. } if opcode != Op::SIMD_PREFIX => {
            format!("{} +{offset}", name(&[opcode, 0, 0]))
        }
        Op::Atomic { opcode, offset, .. } => {
            format!("{} +{offset}", name(&[Op::ATOMIC_PREFIX, opcode, 0, 0]))
        }
        Op::Verbatim { start, len, .. } => spell(&module.bytes[start as usize..][..len.into()]),
        _ => format!("{op:?}"),
    }
}

/// An encoded operator, as wasmparser shows it.
fn spell(bytes: &[u8]) -> String {
    match OperatorsReader::new(BinaryReader::new(bytes, 0)).read() {
        Ok(operator) => format!("{operator:?}"),
        Err(_) => format!("{bytes:02x?}"),
    }
}

/// The same, without the immediates.
fn name(bytes: &[u8]) -> String {
    spell(bytes).chars().take_while(|&character| character != ' ').collect()
}

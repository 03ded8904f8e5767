//! Turns each `throw` of `longjmp` or C++ into a call that looks for an earlier object first.
//!
//! ```text
//! throw $tag   becomes   call $thrower:  if the last object has this payload: throw_ref it
//!                                        if the one at the payload's hash has: throw_ref it
//!                                        make one, keep it, and throw_ref it
//! ```
//!
//! The objects sit in a table, since Lind can only copy integer globals to a child. A child finds
//! the table empty, and fills it again.

use crate::analysis::CallGraph;
use crate::error::Result;
use crate::lind;
use crate::passes::{BodyPass, Subject};
use crate::wasm::{
    Body, Catch, Code, FunctionId, FunctionSource, GlobalSource, I32, Local, Module, Op, Table, TagId,
    ValType,
};

/// The objects kept for payloads that vary: one for each aligned address in 256 KiB of the heap.
const HASHED_OBJECTS: u32 = 1 << 14;
const PAYLOAD_ALIGNMENT_BITS: i32 = 4;

const PAYLOAD: Local = Local(0);

pub struct ThrowCache {
    /// Each tag, and the function that throws it.
    throwers: Vec<(TagId, FunctionId)>,
}

impl ThrowCache {
    pub fn prepare(module: &mut Module, graph: &CallGraph, cpp_payload_is_fixed: bool) -> Self {
        let mut throwers = Vec::new();
        for (name, payloads_vary) in [(lind::LONGJMP_TAG, false), (lind::CPP_TAG, !cpp_payload_is_fixed)] {
            if let Some(tag) = super::find_thrown(module, graph, name) {
                throwers.push((tag, add_thrower(module, name, tag, payloads_vary)));
            }
        }
        Self { throwers }
    }

    pub fn thrower_of(&self, tag: TagId) -> Option<(TagId, FunctionId)> {
        self.throwers.iter().copied().find(|thrower| thrower.0 == tag)
    }
}

impl BodyPass for ThrowCache {
    fn applies_to(&self, function: &Subject) -> bool {
        !function.summary().thrown_tags.is_empty()
    }

    fn run(&self, function: &mut Subject) -> Result<()> {
        function.body.rewrite(|_, code, op| {
            match self.throwers.iter().find(|(tag, _)| op == Op::Throw(*tag)) {
                Some(&(_, thrower)) => code.extend([Op::call(thrower), Op::Unreachable]),
                None => code.push(op),
            }
        });
        Ok(())
    }
}

/// The table has the last object first, and the hashed ones after it.
fn add_thrower(module: &mut Module, name: &str, tag: TagId, payloads_vary: bool) -> FunctionId {
    let table = add_table(module, if payloads_vary { 1 + HASHED_OBJECTS } else { 1 });
    let last_payload = module.add_global("__lind_cc_last_payload", I32, GlobalSource::Integer(0));
    let ty = module.intern_signature(&[I32], &[]);
    module.add_function(format!("__lind_cc_throw{name}"), ty, FunctionSource::Helper, |_, body, code| {
        let (exception, found) = (body.new_local(ValType::EXNREF), body.plain_label());
        // Opens an `if` that runs when the table has an object at the index on the stack.
        let if_kept = |body: &mut Body, code: &mut Code| {
            code.extend([
                Op::table_get(table, ValType::EXNREF),
                Op::LocalTee(exception),
                Op::REF_IS_NULL,
                Op::I32_EQZ,
            ]);
            code.begin_if(body);
        };
        let hash = [
            [Op::LocalGet(PAYLOAD), Op::I32Const(PAYLOAD_ALIGNMENT_BITS), Op::I32_SHR_U].as_slice(),
            &[Op::u32_const(HASHED_OBJECTS - 1), Op::I32_AND, Op::I32Const(1), Op::I32_ADD],
        ]
        .concat();

        code.extend([Op::LocalGet(PAYLOAD), Op::GlobalGet(last_payload), Op::I32_EQ]);
        code.begin_if(body);
        code.push(Op::I32Const(0));
        if_kept(body, code);
        code.extend([Op::LocalGet(exception), Op::ThrowRef, Op::End, Op::End, Op::Block(found)]);

        if payloads_vary {
            code.extend(hash.iter().copied());
            if_kept(body, code);
            // Only catching an object shows its payload.
            let label = body.new_label(&[], &[I32]);
            code.extend([Op::Block(label), Op::LocalGet(exception)]);
            let catch = Catch { tag: Some(tag), with_ref: false, label };
            code.guarded(body, &[catch], &[ValType::EXNREF], &[], Op::ThrowRef);
            code.extend([Op::End, Op::LocalGet(PAYLOAD), Op::I32_EQ, Op::BrIf(found), Op::End]);
        }

        let label = body.new_label(&[], &[ValType::EXNREF]);
        code.extend([Op::Block(label), Op::LocalGet(PAYLOAD)]);
        code.guarded(body, &[Catch { tag: None, with_ref: true, label }], &[I32], &[], Op::Throw(tag));
        code.extend([Op::End, Op::LocalSet(exception)]);
        if payloads_vary {
            code.extend(hash.iter().copied().chain([Op::LocalGet(exception), Op::table_set(table)]));
        }

        code.extend([Op::End, Op::I32Const(0), Op::LocalGet(exception), Op::table_set(table)]);
        code.extend([
            Op::LocalGet(PAYLOAD),
            Op::GlobalSet(last_payload),
            Op::LocalGet(exception),
            Op::ThrowRef,
        ]);
    })
}

fn add_table(module: &mut Module, size: u32) -> u32 {
    let ty = wasmparser::TableType {
        element_type: wasmparser::RefType::EXNREF,
        table64: false,
        initial: size.into(),
        maximum: Some(size.into()),
        shared: false,
    };
    module.tables.push(Table { ty, import: None, init: None });
    module.tables.len() as u32 - 1
}

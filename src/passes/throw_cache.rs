//! Reuses exception objects, because Lind never frees one and dies when its heap for them is full.
//!
//! An exception is immutable and has no identity that code can see, so one with the same tag and
//! payload will do. Our `longjmp` always throws the same address, and a C++ loop that throws gets
//! the same few addresses from `malloc`. Each `throw` of those two tags becomes a call that looks
//! among the last few objects first.
//!
//! The objects sit in a table, since Lind can only copy integer globals to a child. A child finds
//! the table empty, and fills it again.

use crate::analysis::CallGraph;
use crate::lind;
use crate::wasm::{Body, Catch, Code, FunctionSource, GlobalSource, I32, Module, Op, Table, ValType};

/// The tags, each with the number of objects kept, a power of two.
const CACHED_TAGS: [(&str, i32); 2] = [(lind::LONGJMP_TAG, 1), (lind::CPP_TAG, 8)];

pub struct ThrowCache {
    /// (tag, the function that throws it)
    throwers: Vec<(u32, u32)>,
}

impl ThrowCache {
    pub fn prepare(module: &mut Module, graph: &CallGraph) -> Self {
        let mut throwers = Vec::new();
        for (name, entries) in CACHED_TAGS {
            let is_thrown = |tag: &u32| graph.any(|summary| summary.thrown_tags.contains(tag));
            if let Some(tag) =
                module.find_tag(name).filter(is_thrown).filter(|&tag| module.payload(tag) == [I32])
            {
                throwers.push((tag, add_thrower(module, name, tag, entries)));
            }
        }
        Self { throwers }
    }

    pub fn run(&self, body: &mut Body) {
        body.rewrite(|_, code, op| match self.throwers.iter().find(|(tag, _)| op == Op::Throw(*tag)) {
            Some(&(_, thrower)) => code.extend([Op::call(thrower), Op::Unreachable]),
            None => code.push(op),
        });
    }
}

fn add_thrower(module: &mut Module, name: &str, tag: u32, entries: i32) -> u32 {
    let size = entries as u64;
    let element_type = wasmparser::RefType::EXNREF;
    let ty = wasmparser::TableType {
        element_type,
        table64: false,
        initial: size,
        maximum: Some(size),
        shared: false,
    };
    let table = module.tables.len() as u32;
    module.tables.push(Table { ty, import: None, init: None });
    let mut new_global = |name| module.add_global(name, I32, GlobalSource::Integer(0));
    let payloads: Vec<u32> = (0..entries).map(|_| new_global("__lind_cc_cached_payload")).collect();
    let oldest = new_global("__lind_cc_oldest_cached");

    let ty = module.intern_signature(&[I32], &[]);
    module.add_function(format!("__lind_cc_throw{name}"), ty, FunctionSource::Helper, |_, body, code| {
        let (payload, exception) = (Op::LocalGet(0), body.new_local(ValType::EXNREF));
        let if_equal = |body: &mut Body, code: &mut Code, left, right| {
            code.extend([left, right, Op::I32_EQ, Op::If(body.plain_label())])
        };
        for (entry, &cached) in (0..).zip(&payloads) {
            if_equal(body, code, payload, Op::GlobalGet(cached));
            code.extend([
                Op::I32Const(entry),
                Op::table_get(table, ValType::EXNREF),
                Op::LocalTee(exception),
            ]);
            code.extend([
                Op::REF_IS_NULL,
                Op::I32_EQZ,
                Op::If(body.plain_label()),
                Op::LocalGet(exception),
                Op::ThrowRef,
                Op::End,
                Op::End,
            ]);
        }

        let made = body.new_label(&[], &[ValType::EXNREF]);
        code.extend([Op::GlobalGet(oldest), Op::Block(made), payload]);
        code.guarded(body, &[Catch { tag: None, with_ref: true, label: made }], &[I32], &[], Op::Throw(tag));
        code.extend([Op::End, Op::LocalTee(exception), Op::table_set(table)]);
        for (entry, &cached) in (0..).zip(&payloads) {
            if_equal(body, code, Op::GlobalGet(oldest), Op::I32Const(entry));
            code.extend([payload, Op::GlobalSet(cached), Op::End]);
        }
        code.extend([
            Op::GlobalGet(oldest),
            Op::I32Const(1),
            Op::I32_ADD,
            Op::I32Const(entries - 1),
            Op::I32_AND,
        ]);
        code.extend([Op::GlobalSet(oldest), Op::LocalGet(exception), Op::ThrowRef]);
    })
}

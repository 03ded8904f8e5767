//! Tells whether the last argument of a call may be the address of variable arguments.
//!
//! A call of `int f(int, ...)` and one of `int f(int, int)` have the same signature. For the first,
//! LLVM passes an aligned place in the caller's frame, which it has just filled and never reads.
//! Only a call that is certainly not like that is said to lack a list. That includes one which
//! passes null for no arguments: a list that holds zero does for it too.

use std::cell::OnceCell;

use rustc_hash::FxHashSet;

use super::frame::{Address, STACK_ALIGNMENT, sketch_frame, trace_frame};
use super::values::Values;
use crate::wasm::{Body, Callee, GlobalId, Module, Op};

/// The positions of those `calls` that may pass a list. The function must have no legacy exceptions.
pub fn calls_with_list(module: &Module, body: &Body, stack_pointer: GlobalId, calls: &[usize]) -> Vec<usize> {
    let follows_store =
        |&call: &usize| positions_before(body, call).any(|position| may_store_argument(body, position));
    let mut calls: Vec<usize> = calls.iter().copied().filter(follows_store).collect();
    if calls.is_empty() || !body.ops().any(|op| op == Op::GlobalGet(stack_pointer)) {
        return Vec::new();
    }
    let mut frame = Frame::new(body, sketch_frame(module, body, stack_pointer));
    let is_vague = |&call: &usize| matches!(frame.last_argument(call), Address::Frame { offset: None, .. });
    if calls.iter().any(is_vague) {
        frame = Frame::new(body, trace_frame(module, body, stack_pointer));
    }
    calls.retain(|&call| frame.may_pass_list(call));
    calls
}

struct Frame<'b> {
    body: &'b Body,
    addresses: Values<Address>,
    /// The offsets that the function certainly loads from.
    read: OnceCell<FxHashSet<i32>>,
}

impl<'b> Frame<'b> {
    fn new(body: &'b Body, addresses: Values<Address>) -> Self {
        Self { body, addresses, read: OnceCell::new() }
    }

    fn last_argument(&self, call: usize) -> Address {
        let op = self.body.instrs[call].op;
        let is_direct = matches!(op, Op::Call(Callee::Direct(_)) | Op::TailCall(Callee::Direct(_)));
        self.addresses.operands(call).nth_back(usize::from(!is_direct)).unwrap_or_default()
    }

    fn may_pass_list(&self, call: usize) -> bool {
        let Address::Frame { offset: list, may_be_fixed: true, .. } = self.last_argument(call) else {
            return false;
        };
        // LLVM leaves out the store of an argument that has no value.
        let is_near = |(offset, list): (i32, i32)| (0..STACK_ALIGNMENT).contains(&offset.wrapping_sub(list));
        let may_fill = |store: usize| {
            self.addresses.operands(store).next().is_some_and(Address::may_be_fixed)
                && self.accessed(store).zip(list).is_none_or(is_near)
        };
        // No other call gets a list once it is filled.
        let takes_list = |position: usize| {
            matches!(self.body.instrs[position].op, Op::Call(_))
                && self.addresses.operands(position).any(|operand| list.is_some() && operand.offset() == list)
        };
        let mut earlier = positions_before(self.body, call).take_while(|&position| !takes_list(position));
        list.is_none_or(|list| list % STACK_ALIGNMENT == 0 && !self.is_read(list))
            && earlier.any(|position| may_store_argument(self.body, position) && may_fill(position))
    }

    /// The offset in the frame that a load or store certainly goes to.
    fn accessed(&self, position: usize) -> Option<i32> {
        let Op::Memory { offset, .. } = self.body.instrs[position].op else { return None };
        Some(self.addresses.operands(position).next()?.offset()?.wrapping_add_unsigned(offset))
    }

    fn is_read(&self, offset: i32) -> bool {
        let loads = self.body.ops().enumerate().filter(|(_, op)| op.is_load());
        let read = self.read.get_or_init(|| loads.filter_map(|(load, _)| self.accessed(load)).collect());
        read.contains(&offset)
    }
}

/// The positions, backwards, at which the list for `call` may be filled. Blocks and calls may lie
/// between, since LLVM tests a float before it converts one, and calls its library for wide numbers.
fn positions_before(body: &Body, call: usize) -> impl Iterator<Item = usize> {
    (0..call).rev().take_while(|&position| !matches!(body.instrs[position].op, Op::Loop(_)))
}

/// A variable argument has at least four bytes.
fn may_store_argument(body: &Body, position: usize) -> bool {
    match body.instrs[position].op {
        op @ (Op::Memory { effect, .. } | Op::Verbatim { effect, .. }) => {
            effect.push.is_none() && !op.is_short_store()
        }
        _ => false,
    }
}

//! Finds the values that point into a function's own stack frame.
//!
//! LLVM reads `__stack_pointer` once and from then on keeps the frame's *bottom* in locals, where
//! `alloca` and variable-length arrays lower it.

use super::values::{Fact, Values};
use crate::wasm::{Body, GlobalId, Module, Op};

pub const STACK_ALIGNMENT: i32 = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Address {
    /// Certainly not worked out from the stack pointer.
    #[default]
    Elsewhere,
    Constant(i32),
    /// Perhaps worked out from the stack pointer.
    Frame {
        /// If it is certainly the stack pointer on entry plus this.
        offset: Option<i32>,
        may_be_bottom: bool,
        /// Whether it may be the address of a fixed variable, straight from the frame's base.
        may_be_fixed: bool,
    },
}

impl Address {
    pub fn offset(self) -> Option<i32> {
        if let Self::Frame { offset, .. } = self { offset } else { None }
    }

    pub fn may_be_in_frame(self) -> bool {
        matches!(self, Self::Frame { .. })
    }

    pub fn may_be_bottom(self) -> bool {
        matches!(self, Self::Frame { may_be_bottom: true, .. })
    }

    pub fn may_be_fixed(self) -> bool {
        matches!(self, Self::Frame { may_be_fixed: true, .. })
    }

    fn somewhere(may_be_bottom: bool) -> Self {
        Self::Frame { offset: None, may_be_bottom, may_be_fixed: false }
    }

    fn without_offset(self) -> Self {
        Self::Frame { offset: None, may_be_bottom: self.may_be_bottom(), may_be_fixed: self.may_be_fixed() }
    }

    fn plus(self, amount: i32) -> Self {
        Self::Frame {
            offset: self.offset().map(|offset| offset.wrapping_add(amount)),
            may_be_bottom: self.may_be_bottom() && amount <= 0 && amount % STACK_ALIGNMENT == 0,
            may_be_fixed: self.may_be_fixed(),
        }
    }
}

impl Fact for Address {
    fn join(self, other: Self) -> Self {
        if self == other {
            self
        } else if self.may_be_in_frame() || other.may_be_in_frame() {
            Self::Frame {
                offset: None,
                may_be_bottom: self.may_be_bottom() || other.may_be_bottom(),
                may_be_fixed: self.may_be_fixed() || other.may_be_fixed(),
            }
        } else {
            Self::Elsewhere
        }
    }

    /// At `-O0` the bottom waits in memory while a variable-length array is in scope. If the array's
    /// length is a constant after all, the frame has no other base, and what comes back serves as that.
    fn through_memory(self) -> Self {
        if self.may_be_bottom() { self.without_offset() } else { Self::Elsewhere }
    }
}

/// Whether an operator with this result may be an allocation on the stack.
pub fn lowers_bottom(op: Op, result: Address) -> bool {
    matches!(op, Op::I32_SUB | Op::I32_ADD | Op::I32_AND) && result.may_be_bottom()
}

pub fn trace_frame(module: &Module, body: &Body, stack_pointer: GlobalId) -> Values<Address> {
    Values::trace(module, body, |_, op, operands| evaluate(op, operands, stack_pointer))
}

/// Like [`trace_frame`], but a [sketch](Values::sketch).
pub fn sketch_frame(module: &Module, body: &Body, stack_pointer: GlobalId) -> Values<Address> {
    Values::sketch(module, body, |_, op, operands| evaluate(op, operands, stack_pointer))
}

#[inline]
fn evaluate(op: Op, operands: &[Address], stack_pointer: GlobalId) -> Address {
    use Address::{Constant, Elsewhere, Frame};
    match (op, operands) {
        (Op::GlobalGet(global), _) if global == stack_pointer => {
            Frame { offset: Some(0), may_be_bottom: true, may_be_fixed: true }
        }
        (Op::I32Const(value), _) => Constant(value),
        (
            Op::I32_ADD,
            &[frame @ Frame { .. }, Constant(amount)] | &[Constant(amount), frame @ Frame { .. }],
        ) => frame.plus(amount),
        (Op::I32_SUB, &[frame @ Frame { .. }, Constant(amount)]) => frame.plus(amount.wrapping_neg()),
        (Op::I32_AND, &[Frame { .. }, Constant(0..)]) => Address::somewhere(false),
        // LLVM uses the result of `memcpy` or `memset` in place of its first argument.
        (Op::I32_AND, &[frame @ Frame { .. }, _]) | (Op::Call(_), &[frame @ Frame { .. }, _, _]) => {
            frame.without_offset()
        }
        (Op::I32_SUB, &[frame @ Frame { .. }, _]) => Address::somewhere(frame.may_be_bottom()),
        (Op::Simple { .. } | Op::Verbatim { .. }, _)
            if operands.iter().any(|value| value.may_be_in_frame()) =>
        {
            Address::somewhere(false)
        }
        _ => Elsewhere,
    }
}

//! The one function that makes every miscast indirect call.
//!
//! It takes wide arguments, a slot, the slot's [`Description`], and the call's [`Shape`](shape::Shape).
//! It narrows the arguments for the slot's class and calls through the table, so the engine still
//! checks the call.

use super::shape::{self, Expectation, VariadicCall};
use super::{call_narrow, process_slots};
use crate::lind;
use crate::passes::ProcessSlots;
use crate::wasm::{Callee, FunctionId, FunctionSource, I32, I64, Local, Module, Op, TypeId};

/// What is known of the function in a slot. As a number, it has the class in its low byte.
#[derive(Clone, Copy, Default)]
pub struct Description {
    /// Numbers the signatures from one. Calls of class zero are never adapted.
    pub class: u8,
    pub expectation: Expectation,
}

const CLASS_MASK: i32 = 0xff;
pub const EXPECTATION_SHIFT: i32 = 8;

/// In place of a description: the slot is another module's, which takes miscast calls.
pub const FOREIGN_SHIFT: i32 = 16;

impl Description {
    pub fn number(self) -> i32 {
        i32::from(self.class) | i32::from(self.expectation.0) << EXPECTATION_SHIFT
    }
}

#[derive(Clone, Copy)]
pub struct Dispatcher {
    pub function: FunctionId,
    /// The number of wide arguments.
    pub width: usize,
}

impl Dispatcher {
    pub fn add(
        module: &mut Module,
        class_types: &[TypeId],
        width: usize,
        has_variadics: bool,
        process: Option<ProcessSlots>,
    ) -> Self {
        let owner = process.map(|process| (process, process_slots::entry_type(module)));
        let judge = shape::add_judge(module);
        let stack_pointer = module.find_global(lind::STACK_POINTER).filter(|_| has_variadics);
        let ty = module.intern_signature(&[vec![I64; width], vec![I32; 3]].concat(), &[I64]);
        let itself = module.functions.next_id();
        module.add_function("__lind_cc_call_miscast", ty, FunctionSource::Generated, |module, body, code| {
            let [slot, description, shape] = [0, 1, 2].map(|place| Local((width + place) as u32));
            let [expectation, fixed] = [(); 2].map(|()| body.new_local(I32));
            if let Some((process, entry_type)) = owner {
                code.extend([Op::LocalGet(description), Op::I32Const(FOREIGN_SHIFT), Op::I32_SHR_U]);
                code.begin_if(body);
                process_slots::call_owner(body, code, &process, entry_type, width, [slot, shape]);
                code.extend([Op::Return, Op::End]);
            }
            code.extend([Op::LocalGet(description), Op::I32Const(EXPECTATION_SHIFT), Op::I32_SHR_U]);
            code.push(Op::LocalTee(expectation));
            code.begin_if(body);
            code.extend([Op::LocalGet(expectation), Op::LocalGet(shape), Op::call(judge)]);
            code.begin_if(body);
            if let Some(stack_pointer) = stack_pointer {
                code.extend(Expectation::last_place(expectation).into_iter().chain([Op::LocalSet(fixed)]));
                let arguments = body.params().take(width + 2).map(Op::LocalGet);
                let call = VariadicCall { width, shape, fixed, stack_pointer };
                // It starts over, without a shape.
                shape::write_call_with_list(body, code, call, |code| {
                    code.extend(arguments.chain([Op::I32Const(0), Op::call(itself)]));
                });
            }
            code.extend([Op::End, Op::End]);

            let labels: Vec<_> = (0..=class_types.len()).map(|_| body.plain_label()).collect();
            code.extend(labels.iter().rev().map(|&label| Op::Block(label)));
            code.extend([Op::LocalGet(description), Op::I32Const(CLASS_MASK), Op::I32_AND]);
            code.extend([body.br_table(labels), Op::End, Op::Unreachable]);
            for &ty in class_types {
                code.push(Op::End);
                call_narrow(
                    code,
                    module.signature(ty),
                    &[Op::LocalGet(slot), Op::Call(Callee::Indirect { ty, table: 0 })],
                );
                code.push(Op::Return);
            }
        });
        Self { function: itself, width }
    }
}

//! The one function that makes every miscast indirect call.
//!
//! It takes wide arguments, a slot, the slot's [`Description`], and which arguments the caller really
//! gave. It narrows them for the slot's class and calls through the table, so the engine still
//! checks the call.

use super::call_narrow;
use super::direct::size_in_list;
use crate::analysis::{Convention, STACK_ALIGNMENT};
use crate::lind;
use crate::wasm::{
    Body, Callee, Code, FuncType, FunctionId, FunctionSource, GlobalId, I32, I64, Local, Module, Op, TypeId,
};

/// What is known of the function in a slot. As a number, it has the class in its low byte.
#[derive(Clone, Copy, Default)]
pub struct Description {
    /// Numbers the signatures from one. Calls of class zero are never adapted.
    pub class: u8,
    /// Zero for a plain function, or else its number of parameters, with [`RETURNS_STRUCTURE`] if
    /// it is not variadic.
    pub convention: u8,
}

const RETURNS_STRUCTURE: u8 = 0x80;
pub const CLASS_MASK: i32 = 0xff;
pub const CONVENTION_SHIFT: i32 = 8;

/// The most arguments that can be laid out for a variadic function.
const MOST_ARGUMENTS: usize = 32;

impl Description {
    pub fn new(class: u8, signature: &FuncType, convention: Convention) -> Self {
        let params = u8::try_from(signature.params().len()).ok().filter(|&params| params < RETURNS_STRUCTURE);
        match (convention, params) {
            (Convention::Plain, _) => Self { class, convention: 0 },
            (Convention::Variadic, Some(params)) => Self { class, convention: params },
            (Convention::MayReturnStructure, Some(params)) => {
                Self { class, convention: params | RETURNS_STRUCTURE }
            }
            (_, None) => Self::default(),
        }
    }

    pub fn is_variadic(self) -> bool {
        (1..RETURNS_STRUCTURE).contains(&self.convention)
    }

    pub fn number(self) -> i32 {
        i32::from(self.class) | i32::from(self.convention) << CONVENTION_SHIFT
    }
}

#[derive(Clone, Copy)]
pub struct Dispatcher {
    function: FunctionId,
    /// The number of wide arguments.
    pub width: usize,
}

/// The parameters after the wide arguments.
struct Params {
    slot: Local,
    description: Local,
    count: Local,
    /// A bit for each argument that has eight bytes.
    long_arguments: Local,
}

impl Dispatcher {
    pub fn add(module: &mut Module, class_types: &[TypeId], width: usize, has_variadics: bool) -> Self {
        let ty = module.intern_signature(&[], &[]);
        // Its name is the message, which the engine's backtrace shows.
        let name = "__lind_cc_cannot_adapt_a_call_of_a_function_that_returns_a_structure";
        let refusal =
            module.add_function(name, ty, FunctionSource::Helper, |_, _, code| code.push(Op::Unreachable));

        let dispatcher = Self { function: module.functions.next_id(), width };
        let stack_pointer = module.find_global(lind::STACK_POINTER).filter(|_| has_variadics);
        let ty = module.intern_signature(&[vec![I64; width], vec![I32; 4]].concat(), &[I64]);
        module.add_function("__lind_cc_call_miscast", ty, FunctionSource::Generated, |module, body, code| {
            let [slot, description, count, long_arguments] =
                [0, 1, 2, 3].map(|place| Local((width + place) as u32));
            let convention = body.new_local(I32);
            code.extend([
                Op::LocalGet(description),
                Op::I32Const(CONVENTION_SHIFT),
                Op::I32_SHR_U,
                Op::LocalTee(convention),
            ]);
            code.extend([
                Op::LocalGet(count),
                Op::I32Const(1 + i32::from(RETURNS_STRUCTURE)),
                Op::I32_ADD,
                Op::I32_EQ,
            ]);
            code.begin_if(body);
            code.extend([Op::call(refusal), Op::End]);
            if let Some(stack_pointer) = stack_pointer {
                let params = Params { slot, description, count, long_arguments };
                dispatcher.write_variadic_call(body, code, &params, convention, stack_pointer);
            }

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
        dispatcher
    }

    /// The operators that follow the wide arguments of a caller of type `caller`.
    pub fn call(self, caller: &FuncType, slot: Local, description: Local) -> [Op; 5] {
        let params = caller.params().iter().take(MOST_ARGUMENTS);
        let long_arguments = params.rev().fold(0, |bits, &ty| bits << 1 | u32::from(size_in_list(ty) == 8));
        let count = Op::u32_const(caller.params().len() as u32);
        [
            Op::LocalGet(slot),
            Op::LocalGet(description),
            count,
            Op::u32_const(long_arguments),
            Op::call(self.function),
        ]
    }

    /// If the callee is variadic and the caller did not know, lays the variable arguments out on the
    /// stack, and starts over as for a plain callee.
    fn write_variadic_call(
        self,
        body: &mut Body,
        code: &mut Code,
        params: &Params,
        convention: Local,
        stack_pointer: GlobalId,
    ) {
        let &Params { slot, description, count, long_arguments } = params;
        let [fixed, next, size] = [(); 3].map(|()| body.new_local(I32));
        let is_long =
            |place| [Op::LocalGet(long_arguments), place, Op::I32_SHR_U, Op::I32Const(1), Op::I32_AND];
        code.extend([Op::LocalGet(convention), Op::I32Const(1), Op::I32_SUB, Op::LocalTee(fixed)]);
        code.extend([Op::I32Const(i32::from(RETURNS_STRUCTURE) - 1), Op::I32_LT_U]);
        // A single `i32` may be the address of arguments that the caller has laid out itself.
        code.extend([Op::LocalGet(count), Op::LocalGet(convention), Op::I32_GT_U]);
        code.extend(is_long(Op::LocalGet(fixed)).into_iter().chain([Op::I32_OR, Op::I32_AND]));
        code.begin_if(body);
        code.extend([Op::LocalGet(count), Op::u32_const(MOST_ARGUMENTS as u32), Op::I32_GT_U]);
        code.begin_if(body);
        code.extend([Op::Unreachable, Op::End]);

        let places = self.width.min(MOST_ARGUMENTS) as u32;
        let room = places.cast_signed() * STACK_ALIGNMENT;
        code.add_to_global(stack_pointer, -room);
        code.extend([Op::GlobalGet(stack_pointer), Op::LocalSet(next)]);
        for place in 0..places {
            code.extend([Op::u32_const(place), Op::LocalGet(fixed), Op::I32_GE_U]);
            code.begin_if(body);
            code.extend([Op::I32Const(8), Op::I32Const(4)].into_iter().chain(is_long(Op::u32_const(place))));
            code.extend([
                Op::I32_SELECT,
                Op::LocalTee(size),
                Op::LocalGet(next),
                Op::I32_ADD,
                Op::I32Const(1),
                Op::I32_SUB,
            ]);
            code.extend([Op::I32Const(0), Op::LocalGet(size), Op::I32_SUB, Op::I32_AND, Op::LocalTee(next)]);
            // The next argument overwrites the upper half of a short one.
            code.extend([Op::LocalGet(Local(place)), Op::store(I64, 0)]);
            code.extend([Op::LocalGet(next), Op::LocalGet(size), Op::I32_ADD, Op::LocalSet(next)]);
            code.extend([
                Op::GlobalGet(stack_pointer),
                Op::I64_EXTEND_I32_U,
                Op::LocalSet(Local(place)),
                Op::End,
            ]);
        }
        code.extend(body.params().take(self.width).map(Op::LocalGet));
        code.extend([Op::LocalGet(slot), Op::LocalGet(description), Op::I32Const(CLASS_MASK), Op::I32_AND]);
        code.extend([Op::I32Const(0), Op::I32Const(0), Op::call(self.function)]);
        code.add_to_global(stack_pointer, room);
        code.extend([Op::Return, Op::End]);
    }
}

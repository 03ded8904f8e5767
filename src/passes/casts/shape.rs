//! Fits a call to a callee whose [`Convention`] is not plain, when only the run tells who meets whom.
//!
//! The caller says what it passed, as a [`Shape`]. A variadic callee then gets its further arguments
//! in memory, and a call that cannot be made right traps in a function whose name is the message.

use super::size_in_list;
use crate::analysis::{Convention, STACK_ALIGNMENT};
use crate::wasm::{Body, Code, FuncType, FunctionId, FunctionSource, GlobalId, I32, I64, Local, Module, Op};

/// The most arguments that can be laid out for a variadic function.
const MOST_ARGUMENTS: usize = 24;

/// Describes a call in one `i32`. Zero is for a call that must be passed on as it is.
///
/// The low bits have the number of arguments plus one, and the high ones a bit for each argument of
/// eight bytes.
pub struct Shape;

impl Shape {
    const COUNT_MASK: i32 = 0x7f;
    /// The last argument may be the address of arguments that the caller has laid out itself.
    pub const HAS_LIST: i32 = 0x80;
    const LONG_SHIFT: u32 = 8;

    pub fn of(call: &FuncType) -> i32 {
        let params = call.params().iter().take(MOST_ARGUMENTS);
        let long_arguments = params.rev().fold(0, |bits, &ty| bits << 1 | i32::from(size_in_list(ty) == 8));
        long_arguments << Self::LONG_SHIFT | Self::COUNT_MASK.min(call.params().len() as i32 + 1)
    }

    /// Pushes whether the argument at the place that `place` pushes has eight bytes.
    fn is_long(code: &mut Code, shape: Local, place: Op) {
        code.extend([Op::LocalGet(shape), Op::u32_const(Self::LONG_SHIFT), Op::I32_SHR_U]);
        code.extend([place, Op::I32_SHR_U, Op::I32Const(1), Op::I32_AND]);
    }
}

/// A convention in the two high bits of a byte, and the place of the last parameter in the others.
#[derive(Clone, Copy, Default)]
pub struct Expectation(pub u8);

impl Expectation {
    const KIND_SHIFT: u8 = 6;
    const PLACE_MASK: u8 = (1 << Self::KIND_SHIFT) - 1;

    /// `None` if the function has too many parameters.
    pub fn new(convention: Convention, callee: &FuncType) -> Option<Self> {
        if convention == Convention::Plain {
            return Some(Self::default());
        }
        let last = u8::try_from(callee.params().len() - 1).ok().filter(|&last| last <= Self::PLACE_MASK)?;
        Some(Self((convention as u8) << Self::KIND_SHIFT | last))
    }

    pub fn is_variadic(self) -> bool {
        self.0 >> Self::KIND_SHIFT == Convention::Variadic as u8
    }

    pub fn params(self) -> usize {
        usize::from(self.0 & Self::PLACE_MASK) + 1
    }

    /// Pushes the place of the last parameter, for the expectation in a local.
    pub fn last_place(expectation: Local) -> [Op; 3] {
        [Op::LocalGet(expectation), Op::I32Const(Self::PLACE_MASK.into()), Op::I32_AND]
    }
}

/// Adds a function from an expectation and a shape to whether [`write_call_with_list`] is needed.
pub fn add_judge(module: &mut Module) -> FunctionId {
    let ty = module.intern_signature(&[], &[]);
    let [returns_structure, lacks_mark, has_too_many] = [
        "a_function_that_returns_a_structure",
        "a_function_that_may_be_variadic_but_is_not_marked_by_lind_cc",
        "a_variadic_function_with_so_many_arguments",
    ]
    .map(|callee| {
        let name = format!("__lind_cc_cannot_adapt_a_call_of_{callee}");
        module.add_function(name, ty, FunctionSource::Helper, |_, _, code| code.push(Op::Unreachable))
    });
    let ty = module.intern_signature(&[I32, I32], &[I32]);
    module.add_function("__lind_cc_judge_call", ty, FunctionSource::Helper, |_, body, code| {
        let (expectation, shape) = (Local(0), Local(1));
        let [last, count] = [(); 2].map(|()| body.new_local(I32));
        let refuse_if = |body: &mut Body, code: &mut Code, refusal| {
            code.begin_if(body);
            code.extend([Op::call(refusal), Op::End]);
        };
        let is = |convention: Convention| {
            let shift = Op::I32Const(Expectation::KIND_SHIFT.into());
            [Op::LocalGet(expectation), shift, Op::I32_SHR_U, Op::I32Const(convention as i32), Op::I32_EQ]
        };
        let compare_count = |comparison| [Op::LocalGet(count), Op::LocalGet(last), comparison];

        code.extend([Op::LocalGet(shape), Op::I32_EQZ]);
        code.begin_if(body);
        code.extend([Op::I32Const(0), Op::Return, Op::End]);
        code.extend(Expectation::last_place(expectation).into_iter().chain([Op::LocalSet(last)]));
        code.extend([Op::LocalGet(shape), Op::I32Const(Shape::COUNT_MASK), Op::I32_AND]);
        code.extend([Op::I32Const(1), Op::I32_SUB, Op::LocalSet(count)]);

        code.extend(is(Convention::MayReturnStructure));
        code.extend(compare_count(Op::I32_EQ).into_iter().chain([Op::I32_AND]));
        refuse_if(body, code, returns_structure);

        // Whether the arguments from the last parameter on are other than one `i32`.
        let is_beyond_doubt = body.new_local(I32);
        code.extend([Op::LocalGet(count), Op::LocalGet(last), Op::I32Const(1), Op::I32_ADD, Op::I32_GT_U]);
        Shape::is_long(code, shape, Op::LocalGet(last));
        code.extend([Op::I32_OR, Op::LocalTee(is_beyond_doubt)]);
        code.extend(is(Convention::MayBeVariadic).into_iter().chain([Op::I32_AND]));
        refuse_if(body, code, lacks_mark);

        code.extend([Op::LocalGet(shape), Op::I32Const(Shape::HAS_LIST), Op::I32_AND, Op::I32_EQZ]);
        code.extend([Op::LocalGet(is_beyond_doubt), Op::I32_OR]);
        code.extend(compare_count(Op::I32_GT_U).into_iter().chain([Op::I32_AND]));
        code.extend(is(Convention::Variadic).into_iter().chain([Op::I32_AND]));
        code.begin_if(body);
        code.extend([Op::LocalGet(count), Op::u32_const(MOST_ARGUMENTS as u32), Op::I32_GT_U]);
        refuse_if(body, code, has_too_many);
        code.extend([Op::I32Const(1), Op::Return, Op::End, Op::I32Const(0)]);
    })
}

/// Where a function with wide parameters finds what it needs to call a variadic one.
pub struct VariadicCall {
    /// The number of wide parameters.
    pub width: usize,
    pub shape: Local,
    /// The number of fixed parameters.
    pub fixed: Local,
    pub stack_pointer: GlobalId,
}

/// Lays the variable arguments out on the stack, puts their address in the place of each, and returns
/// what the operators that `call` writes give.
pub fn write_call_with_list(
    body: &mut Body,
    code: &mut Code,
    VariadicCall { width, shape, fixed, stack_pointer }: VariadicCall,
    call: impl FnOnce(&mut Code),
) {
    let [next, size] = [(); 2].map(|()| body.new_local(I32));
    let places = width.min(MOST_ARGUMENTS) as u32;
    let room = places.cast_signed() * STACK_ALIGNMENT;
    code.add_to_global(stack_pointer, -room);
    code.extend([Op::GlobalGet(stack_pointer), Op::LocalSet(next)]);
    for place in 0..places {
        code.extend([Op::u32_const(place), Op::LocalGet(fixed), Op::I32_GE_U]);
        code.begin_if(body);
        code.extend([Op::I32Const(8), Op::I32Const(4)]);
        Shape::is_long(code, shape, Op::u32_const(place));
        code.extend([Op::I32_SELECT, Op::LocalTee(size)]);
        code.extend([Op::LocalGet(next), Op::I32_ADD, Op::I32Const(1), Op::I32_SUB]);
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
    call(code);
    code.add_to_global(stack_pointer, room);
    code.push(Op::Return);
}

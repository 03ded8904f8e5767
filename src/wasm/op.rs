//! Operators. Those that no pass looks into are kept in their encoded form.

use super::{
    BranchTable, CatchList, F32, F64, FunctionId, GlobalId, I32, I64, Label, Local, TagId, TypeId, V128,
    ValType,
};

/// What a call goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    Direct(FunctionId),
    /// A table slot, given by the last operand.
    Indirect {
        ty: TypeId,
        table: u8,
    },
    /// A function reference, given by the last operand.
    Ref {
        ty: TypeId,
    },
}

/// What an operator without control flow does to the operand stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effect {
    pub pops: u8,
    pub push: Option<ValType>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckPlace {
    /// The function's first operator.
    Entry,
    /// A loop's first operator.
    LoopHead,
}

/// One operator. Indices are those of [`super::Module`], and are renumbered on output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Block(Label),
    Loop(Label),
    If(Label),
    Else,
    End,
    TryTable(Label, CatchList),
    Try(Label),
    Catch(TagId),
    CatchAll,
    Delegate(Label),
    Rethrow(Label),
    Br(Label),
    BrIf(Label),
    BrTable(BranchTable),
    Return,
    Unreachable,
    Throw(TagId),
    ThrowRef,
    Call(Callee),
    TailCall(Callee),
    LocalGet(Local),
    LocalSet(Local),
    LocalTee(Local),
    GlobalGet(GlobalId),
    GlobalSet(GlobalId),
    RefFunc(FunctionId),
    /// `memory.init` of a data segment, into the first memory.
    MemoryInit(u32),
    /// `memory.copy` and `memory.fill`, within the first memory.
    MemoryCopy,
    MemoryFill,
    I32Const(i32),
    /// The default value of a type: zero or null.
    Zero(ValType),
    /// An operator that is a single byte.
    Simple {
        opcode: u8,
        effect: Effect,
    },
    /// A single byte and one index: a table operator.
    Indexed {
        opcode: u8,
        index: u32,
        effect: Effect,
    },
    /// A plain load or store in the first memory.
    Memory {
        opcode: u8,
        align: u8,
        offset: u32,
        effect: Effect,
    },
    /// An atomic access to the first memory. The opcode is the one after the prefix.
    Atomic {
        opcode: u8,
        align: u8,
        offset: u32,
        effect: Effect,
    },
    /// Anything else, as a range of the input file.
    Verbatim {
        start: u32,
        len: u8,
        effect: Effect,
    },
    /// A poll for signals at a function's entry or a loop's head. It has no encoding:
    /// Asyncify merges it into its own dispatch, or the signal pass lowers it.
    SignalCheck(CheckPlace),
    /// An operator that was taken out. It is never written.
    Nop,
}

const fn effect(pops: u8, push: Option<ValType>) -> Effect {
    Effect { pops, push }
}

const fn simple(opcode: u8, pops: u8, push: ValType) -> Op {
    Op::Simple { opcode, effect: effect(pops, Some(push)) }
}

impl Op {
    pub const DROP: Op = Op::Simple { opcode: 0x1a, effect: effect(1, None) };
    pub const I32_SELECT: Op = simple(0x1b, 3, I32);
    pub const I32_EQZ: Op = simple(0x45, 1, I32);
    pub const I32_EQ: Op = simple(0x46, 2, I32);
    pub const I32_NE: Op = simple(0x47, 2, I32);
    pub const I32_LT_U: Op = simple(0x49, 2, I32);
    pub const I32_GT_U: Op = simple(0x4b, 2, I32);
    pub const I32_GE_U: Op = simple(0x4f, 2, I32);
    pub const I32_ADD: Op = simple(0x6a, 2, I32);
    pub const I32_SUB: Op = simple(0x6b, 2, I32);
    pub const I32_MUL: Op = simple(0x6c, 2, I32);
    pub const I32_AND: Op = simple(0x71, 2, I32);
    pub const I32_OR: Op = simple(0x72, 2, I32);
    pub const I32_SHL: Op = simple(0x74, 2, I32);
    pub const I32_SHR_U: Op = simple(0x76, 2, I32);
    pub const I64_OR: Op = simple(0x84, 2, I64);
    pub const I64_SHL: Op = simple(0x86, 2, I64);
    pub const I32_WRAP_I64: Op = simple(0xa7, 1, I32);
    pub const I64_EXTEND_I32_S: Op = simple(0xac, 1, I64);
    pub const I64_EXTEND_I32_U: Op = simple(0xad, 1, I64);
    pub const I32_REINTERPRET_F32: Op = simple(0xbc, 1, I32);
    pub const I64_REINTERPRET_F64: Op = simple(0xbd, 1, I64);
    pub const F32_REINTERPRET_I32: Op = simple(0xbe, 1, F32);
    pub const F64_REINTERPRET_I64: Op = simple(0xbf, 1, F64);
    pub const REF_IS_NULL: Op = simple(0xd1, 1, I32);

    /// Stands for `v128.load` and `v128.store` in [`Op::Memory`]; the effect tells which.
    pub(super) const SIMD_PREFIX: u8 = 0xfd;
    pub(super) const ATOMIC_PREFIX: u8 = 0xfe;

    pub fn call(function: FunctionId) -> Op {
        Op::Call(Callee::Direct(function))
    }

    pub fn u32_const(value: u32) -> Op {
        Op::I32Const(value.cast_signed())
    }

    /// Loads a number or vector.
    pub fn load(ty: ValType, offset: u32) -> Op {
        let opcode = Self::memory_opcode(0x28, ty);
        Op::Memory { opcode, align: 2, offset, effect: effect(1, Some(ty)) }
    }

    /// Stores a number or vector.
    pub fn store(ty: ValType, offset: u32) -> Op {
        let opcode = Self::memory_opcode(0x36, ty);
        Op::Memory { opcode, align: 2, offset, effect: effect(2, None) }
    }

    pub fn load_byte(offset: u32) -> Op {
        Op::Memory { opcode: 0x2d, align: 0, offset, effect: effect(1, Some(I32)) }
    }

    pub fn load_short(offset: u32) -> Op {
        Op::Memory { opcode: 0x2f, align: 1, offset, effect: effect(1, Some(I32)) }
    }

    /// Loads one, two, four or eight bytes as an `i64`.
    pub fn load_bytes(width: u32, offset: u32) -> Op {
        let opcode = [0x31, 0x33, 0x35, 0x29][width.ilog2() as usize];
        Op::Memory { opcode, align: 0, offset, effect: effect(1, Some(I64)) }
    }

    /// Stores the low one, two, four or eight bytes of an `i64`.
    pub fn store_bytes(width: u32, offset: u32) -> Op {
        let opcode = [0x3c, 0x3d, 0x3e, 0x37][width.ilog2() as usize];
        Op::Memory { opcode, align: 0, offset, effect: effect(2, None) }
    }

    pub fn table_get(index: u32, element: ValType) -> Op {
        Op::Indexed { opcode: 0x25, index, effect: effect(1, Some(element)) }
    }

    pub fn table_set(index: u32) -> Op {
        Op::Indexed { opcode: 0x26, index, effect: effect(2, None) }
    }

    fn memory_opcode(for_i32: u8, ty: ValType) -> u8 {
        match ty {
            I32 => for_i32,
            I64 => for_i32 + 1,
            F32 => for_i32 + 2,
            F64 => for_i32 + 3,
            V128 => Self::SIMD_PREFIX,
            ValType::Ref(_) => unreachable!("references cannot be kept in memory"),
        }
    }

    pub fn is_load(self) -> bool {
        matches!(self, Op::Memory { effect: Effect { push: Some(_), .. }, .. })
    }

    /// Whether it gives zero or one.
    pub fn is_comparison(self) -> bool {
        matches!(self, Op::Simple { opcode: 0x45..=0x66, .. })
    }

    /// Whether it stores one or two bytes.
    pub fn is_short_store(self) -> bool {
        matches!(self, Op::Memory { opcode: 0x3a..=0x3d, .. })
    }

    /// Whether both are the same load or store, whatever their offsets and alignments.
    pub fn is_like(self, other: Op) -> bool {
        matches!((self, other), (Op::Memory { opcode: one, .. }, Op::Memory { opcode: another, .. }) if one == another)
    }

    /// The label of the construct that this operator opens.
    pub fn opens(self) -> Option<Label> {
        match self {
            Op::Block(label) | Op::Loop(label) | Op::If(label) | Op::Try(label) | Op::TryTable(label, _) => {
                Some(label)
            }
            _ => None,
        }
    }

    /// Whether this ends an arm of a construct: the last one, or one that another follows.
    pub fn ends_arm(self) -> bool {
        self.closes() || matches!(self, Op::Else | Op::Catch(_) | Op::CatchAll)
    }

    /// The local that this operator reads or writes.
    pub fn local(self) -> Option<Local> {
        match self {
            Op::LocalGet(local) | Op::LocalSet(local) | Op::LocalTee(local) => Some(local),
            _ => None,
        }
    }

    pub fn closes(self) -> bool {
        matches!(self, Op::End | Op::Delegate(_))
    }

    /// Whether control never reaches the next operator.
    pub fn diverges(self) -> bool {
        matches!(
            self,
            Op::Br(_)
                | Op::BrTable(_)
                | Op::Return
                | Op::Unreachable
                | Op::Throw(_)
                | Op::ThrowRef
                | Op::Rethrow(_)
                | Op::TailCall(_)
        )
    }

    /// Whether an enclosing `try_table` can see an exception from this operator.
    pub fn can_throw(self) -> bool {
        matches!(self, Op::Call(_) | Op::Throw(_) | Op::ThrowRef)
    }

    /// The number of operands, if the operator only computes one value from them and cannot trap.
    pub fn pure_arity(self) -> Option<u8> {
        match self {
            Op::LocalGet(_) | Op::GlobalGet(_) | Op::I32Const(_) | Op::Zero(_) => Some(0),
            Op::Verbatim { effect: Effect { pops: 0, push: Some(I64 | F32 | F64) }, .. } => Some(0),
            Op::Simple { opcode, effect } => {
                let divides = matches!(opcode, 0x6d..=0x70 | 0x7f..=0x82);
                let truncates = matches!(opcode, 0xa8..=0xab | 0xae..=0xb1);
                (matches!(opcode, 0x45..=0xc4) && !divides && !truncates).then_some(effect.pops)
            }
            _ => None,
        }
    }
}

/// The bytes of a number or vector.
pub fn size_in_memory(ty: ValType) -> u32 {
    match ty {
        I32 | F32 => 4,
        I64 | F64 => 8,
        _ => 16,
    }
}

//! Turns a function of the input into a [`Body`], validating it and dropping its dead code.

use rustc_hash::FxHashMap;
use wasmparser::{
    BinaryReader, FrameKind, FrameStack, FuncToValidate, FuncValidator, FuncValidatorAllocations, MemArg,
    Operator, ValidatorResources, VisitOperator, VisitSimdOperator,
};

use super::{
    BlockType, Body, Callee, Catch, Effect, FunctionId, FunctionSource, GlobalId, Instr, Label, Local,
    MAX_LOCALS, Module, Op, TagId, TypeId, ValType,
};
use crate::error::{Error, Result, refuse};

/// The body of a function that the module defines.
pub fn decode(module: &Module, function: FunctionId) -> Result<Body> {
    let (input, validation) = match &module.functions[function].source {
        FunctionSource::Input(input, validation) => (input, validation),
        FunctionSource::Generated(body) | FunctionSource::Helper(body) => return Ok((**body).clone()),
        FunctionSource::Import(_) | FunctionSource::Alias(_) => unreachable!("it has no body"),
    };
    let FuncToValidate { resources, index, ty, features } = validation;
    let mut validator = FuncToValidate { resources, index: *index, ty: *ty, features: *features }
        .into_validator(FuncValidatorAllocations::default());
    let mut reader = input.get_binary_reader();
    let mut body = Body::new(module.function_type(function));
    let stand_ins = read_locals(&mut reader, &mut validator, &mut body)?;
    body.instrs.reserve(reader.bytes_remaining() / 2);
    let open = vec![body.exit];
    let mut decoder =
        Decoder { module, validator, stand_ins, body, open, dead: None, offset: 0, error: None };
    while !reader.eof() {
        decoder.offset = reader.original_position();
        match reader.visit_operator(&mut decoder)? {
            Step::Done => {}
            Step::NeedsLength => decoder.set_length(reader.original_position()),
            Step::Failed => return Err(decoder.error.expect("a failed step leaves its error")),
        }
    }
    reader.finish_expression(&decoder)?;
    Ok(decoder.body)
}

/// Declares the function's locals.
///
/// At `-O0` LLVM writes more of them than the validator takes. It then gets one local of each type,
/// and the result says which of those stands in for each real one. Otherwise the result is empty.
fn read_locals(
    reader: &mut BinaryReader,
    validator: &mut FuncValidator<&ValidatorResources>,
    body: &mut Body,
) -> Result<Vec<u32>> {
    let (offset, code_size) = (reader.original_position(), reader.bytes_remaining());
    let mut groups: Vec<(u32, ValType)> = Vec::new();
    for _ in 0..reader.read_var_u32()? {
        let (count, ty) = (reader.read_var_u32()?, reader.read()?);
        // No compiler declares more locals than its code could use.
        if body.locals.len() + count as usize > MAX_LOCALS.max(code_size) {
            refuse!("it declares too many locals");
        }
        body.locals.extend(std::iter::repeat_n(ty, count as usize));
        groups.push((count, ty));
    }
    if body.locals.len() <= MAX_LOCALS {
        groups.into_iter().try_for_each(|(count, ty)| validator.define_locals(offset, count, ty))?;
        return Ok(Vec::new());
    }
    let mut stand_ins: Vec<u32> = body.params().map(|param| param.0).collect();
    let mut by_type = FxHashMap::default();
    for (count, ty) in groups {
        if !ty.is_defaultable() {
            refuse!("it declares too many locals");
        }
        let next = validator.len_locals();
        let stand_in = *by_type.entry(ty).or_insert(next);
        if stand_in == next {
            validator.define_locals(offset, 1, ty)?;
        }
        stand_ins.extend(std::iter::repeat_n(stand_in, count as usize));
    }
    Ok(stand_ins)
}

/// The outcome of one operator. It fits a register, unlike a `Result` with our error.
enum Step {
    Done,
    /// An [`Op::Verbatim`] was added, whose length only the reader knows.
    NeedsLength,
    Failed,
}

struct Decoder<'m, 'a> {
    module: &'m Module<'a>,
    validator: FuncValidator<&'m ValidatorResources>,
    /// See [`read_locals`].
    stand_ins: Vec<u32>,
    body: Body,
    open: Vec<Label>,
    /// While in dead code: the number of constructs opened since it began.
    dead: Option<u32>,
    offset: usize,
    error: Option<Error>,
}

impl Decoder<'_, '_> {
    #[cold]
    fn fail(&mut self, error: Error) -> Step {
        self.error = Some(error);
        Step::Failed
    }

    #[inline(always)]
    fn push(&mut self, op: Op) -> Step {
        self.body.instrs.push(Instr { op, origin: self.offset as u32 });
        if op.diverges() {
            self.dead = Some(0);
        }
        Step::Done
    }

    fn set_length(&mut self, end: usize) {
        if let Some(Instr { op: Op::Verbatim { len, .. }, .. }) = self.body.instrs.last_mut() {
            *len = (end - self.offset) as u8;
        }
    }

    /// Adds an operator that has no control flow and names nothing that is renumbered.
    #[inline(always)]
    fn plain(&mut self, pops: u8, pushes: u8, immediates: Immediates) -> Step {
        if self.dead.is_some() {
            return Step::Done;
        }
        let push = if pushes == 0 { None } else { self.validator.get_operand_type(0).flatten() };
        let effect = Effect { pops, push };
        let opcode = self.module.bytes[self.offset];
        let prefixed = opcode >= 0xfb;
        match immediates {
            Immediates::None if !prefixed => self.push(Op::Simple { opcode, effect }),
            // The linker pads offsets to five bytes; writing them anew makes them short.
            Immediates::Memory(MemArg { align, offset, memory: 0, .. }) if !prefixed => {
                self.push(Op::Memory { opcode, align, offset: offset as u32, effect })
            }
            Immediates::Memory(MemArg { align, offset, memory: 0, .. }) if opcode == Op::ATOMIC_PREFIX => {
                // These opcodes have seven bits, however they are padded.
                let opcode = self.module.bytes[self.offset + 1] & 0x7f;
                self.push(Op::Atomic { opcode, align, offset: offset as u32, effect })
            }
            _ => {
                self.push(Op::Verbatim { start: self.offset as u32, len: 0, effect });
                Step::NeedsLength
            }
        }
    }

    /// Adds one of the few operators that most code is made of.
    #[inline(always)]
    fn common(&mut self, op: Op) -> Step {
        if self.dead.is_some() { Step::Done } else { self.push(op) }
    }

    fn bulk(&mut self, op: Op, in_first_memory: bool) -> Step {
        if in_first_memory { self.common(op) } else { self.plain(3, 0, Immediates::Other) }
    }

    fn other(&mut self, operator: &Operator) -> Step {
        if self.skips_as_dead(operator) {
            return Step::Done;
        }
        match self.translate(operator) {
            // The function's own `end` is implied.
            Ok(_) if self.open.is_empty() => Step::Done,
            Ok(op) => self.push(op),
            Err(error) => self.fail(error),
        }
    }

    fn skips_as_dead(&mut self, operator: &Operator) -> bool {
        use Operator as O;
        let Some(depth) = self.dead else { return false };
        self.dead = match operator {
            O::Block { .. } | O::Loop { .. } | O::If { .. } | O::Try { .. } | O::TryTable { .. } => {
                Some(depth + 1)
            }
            O::End | O::Delegate { .. } => depth.checked_sub(1),
            O::Else | O::Catch { .. } | O::CatchAll if depth == 0 => None,
            _ => Some(depth),
        };
        self.dead.is_some()
    }

    fn translate(&mut self, operator: &Operator) -> Result<Op> {
        use Operator as O;
        let direct = |function| Callee::Direct(self.module.resolve(FunctionId(function)));
        // A module has at most 100 tables.
        let indirect = |ty, table: u32| Callee::Indirect { ty: TypeId(ty), table: table as u8 };
        Ok(match *operator {
            O::Block { blockty } => Op::Block(self.begin(blockty)),
            O::Loop { blockty } => Op::Loop(self.begin(blockty)),
            O::If { blockty } => Op::If(self.begin(blockty)),
            O::Try { blockty } => Op::Try(self.begin(blockty)),
            O::TryTable { ref try_table } => {
                let catches = try_table.catches.iter().map(|&catch| self.catch(catch)).collect();
                let label = self.begin(try_table.ty);
                self.body.try_table(label, catches)
            }
            O::Else => Op::Else,
            O::Catch { tag_index } => Op::Catch(TagId(tag_index)),
            O::CatchAll => Op::CatchAll,
            O::End => {
                self.open.pop();
                Op::End
            }
            O::Delegate { relative_depth } => {
                self.open.pop();
                Op::Delegate(self.label(relative_depth))
            }
            O::Rethrow { relative_depth } => Op::Rethrow(self.label(relative_depth)),
            O::Br { relative_depth } => Op::Br(self.label(relative_depth)),
            O::BrIf { relative_depth } => Op::BrIf(self.label(relative_depth)),
            O::BrTable { ref targets } => {
                let depths = targets.targets().chain([Ok(targets.default())]);
                let labels = depths.map(|depth| Ok(self.label(depth?))).collect::<Result<_>>()?;
                self.body.br_table(labels)
            }
            O::Return => Op::Return,
            O::Throw { tag_index } => Op::Throw(TagId(tag_index)),
            O::Call { function_index } => Op::Call(direct(function_index)),
            O::CallIndirect { type_index, table_index } => Op::Call(indirect(type_index, table_index)),
            O::CallRef { type_index } => Op::Call(Callee::Ref { ty: TypeId(type_index) }),
            O::ReturnCall { function_index } => Op::TailCall(direct(function_index)),
            O::ReturnCallIndirect { type_index, table_index } => {
                Op::TailCall(indirect(type_index, table_index))
            }
            O::ReturnCallRef { type_index } => Op::TailCall(Callee::Ref { ty: TypeId(type_index) }),
            O::RefFunc { function_index } => Op::RefFunc(self.module.resolve(FunctionId(function_index))),
            _ => refuse!("the instruction {operator:?} is not supported"),
        })
    }

    fn begin(&mut self, ty: wasmparser::BlockType) -> Label {
        let label = self.body.labels.push(match ty {
            wasmparser::BlockType::Empty => BlockType::Empty,
            wasmparser::BlockType::Type(value) => BlockType::Value(value),
            wasmparser::BlockType::FuncType(ty) => {
                let ty = self.module.signature(TypeId(ty));
                BlockType::new(ty.params(), ty.results())
            }
        });
        self.open.push(label);
        label
    }

    fn label(&self, depth: u32) -> Label {
        self.open[self.open.len() - 1 - depth as usize]
    }

    fn catch(&self, catch: wasmparser::Catch) -> Catch {
        let (tag, with_ref, depth) = match catch {
            wasmparser::Catch::One { tag, label } => (Some(TagId(tag)), false, label),
            wasmparser::Catch::OneRef { tag, label } => (Some(TagId(tag)), true, label),
            wasmparser::Catch::All { label } => (None, false, label),
            wasmparser::Catch::AllRef { label } => (None, true, label),
        };
        Catch { tag, with_ref, label: self.label(depth) }
    }
}

enum Immediates {
    None,
    Memory(MemArg),
    Other,
}

/// Adds one validated operator. Most need nothing but their arity, which wasmparser lists.
macro_rules! add {
    ($d:ident @mvp LocalGet [$i:ident $_:ident] $($r:tt)*) => { $d.common(Op::LocalGet(Local($i))) };
    ($d:ident @mvp LocalSet [$i:ident $_:ident] $($r:tt)*) => { $d.common(Op::LocalSet(Local($i))) };
    ($d:ident @mvp LocalTee [$i:ident $_:ident] $($r:tt)*) => { $d.common(Op::LocalTee(Local($i))) };
    ($d:ident @mvp GlobalGet [$i:ident $_:ident] $($r:tt)*) => { $d.common(Op::GlobalGet(GlobalId($i))) };
    ($d:ident @mvp GlobalSet [$i:ident $_:ident] $($r:tt)*) => { $d.common(Op::GlobalSet(GlobalId($i))) };
    ($d:ident @mvp I32Const [$v:ident $_:ident] $($r:tt)*) => { $d.common(Op::I32Const($v)) };
    ($d:ident @mvp Unreachable $($r:tt)*) => { $d.common(Op::Unreachable) };
    ($d:ident @mvp Nop $($r:tt)*) => { Step::Done };
    ($d:ident @$p:ident MemoryCopy [$to:ident $_:ident $from:ident $__:ident] $($r:tt)*) => {
        $d.bulk(Op::MemoryCopy, $to == 0 && $from == 0)
    };
    ($d:ident @$p:ident MemoryFill [$to:ident $_:ident] $($r:tt)*) => { $d.bulk(Op::MemoryFill, $to == 0) };
    ($d:ident @$p:ident ThrowRef $($r:tt)*) => { $d.common(Op::ThrowRef) };
    ($d:ident @$p:ident RefFunc $a:tt $($r:tt)*) => { add!($d @$p other RefFunc $a) };
    ($d:ident @$p:ident Catch $a:tt $($r:tt)*) => { add!($d @$p other Catch $a) };
    ($d:ident @$p:ident CatchAll $a:tt $($r:tt)*) => { add!($d @$p other CatchAll $a) };
    ($d:ident @$p:ident Rethrow $a:tt $($r:tt)*) => { add!($d @$p other Rethrow $a) };
    ($d:ident @$p:ident other $op:ident [$($arg:ident $_:ident)*]) => {
        $d.other(&Operator::$op { $($arg),* })
    };
    ($d:ident @gc $op:ident $a:tt $($r:tt)*) => { add!($d @gc other $op $a) };
    ($d:ident @$p:ident $op:ident $a:tt (arity custom)) => { add!($d @$p other $op $a) };
    ($d:ident @$p:ident $op:ident [] (arity $pops:literal -> $pushes:literal)) => {
        $d.plain($pops, $pushes, Immediates::None)
    };
    ($d:ident @$p:ident $op:ident [$m:ident memarg] (arity $pops:literal -> $pushes:literal)) => {
        $d.plain($pops, $pushes, Immediates::Memory($m))
    };
    ($d:ident @$p:ident $op:ident $a:tt (arity $pops:literal -> $pushes:literal)) => {
        $d.plain($pops, $pushes, Immediates::Other)
    };
}

/// What the validator gets for an immediate.
macro_rules! for_validator {
    ($d:ident local_index $index:ident) => {
        $d.stand_ins.get($index as usize).copied().unwrap_or($index)
    };
    ($d:ident $_:ident $value:ident) => {
        $value.clone()
    };
}

macro_rules! define_visitors {
    ($validate:ident $( @$proposal:ident $op:ident $({ $($arg:ident: $ty:ty),* })? => $visit:ident $arity:tt )*) => {$(
        fn $visit(&mut self $($(, $arg: $ty)*)?) -> Step {
            let verdict = {
                $($(let $arg = for_validator!(self $arg $arg);)*)?
                self.validator.$validate(self.offset).$visit($($($arg),*)?)
            };
            match verdict {
                Ok(()) => add!(self @$proposal $op [$($($arg $arg)*)?] $arity),
                Err(error) => self.fail(error.into()),
            }
        }
    )*};
}

macro_rules! scalar_visitors {
    ($($operators:tt)*) => { define_visitors!(visitor $($operators)*); };
}

macro_rules! vector_visitors {
    ($($operators:tt)*) => { define_visitors!(simd_visitor $($operators)*); };
}

impl<'a> VisitOperator<'a> for Decoder<'_, 'a> {
    type Output = Step;

    fn simd_visitor(&mut self) -> Option<&mut dyn VisitSimdOperator<'a, Output = Step>> {
        Some(self)
    }

    wasmparser::for_each_visit_operator!(scalar_visitors);
}

impl<'a> VisitSimdOperator<'a> for Decoder<'_, 'a> {
    wasmparser::for_each_visit_simd_operator!(vector_visitors);
}

impl FrameStack for Decoder<'_, '_> {
    fn current_frame(&self) -> Option<FrameKind> {
        self.validator.get_control_frame(0).map(|frame| frame.kind)
    }
}

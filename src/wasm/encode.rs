//! Turns a [`Body`] into bytes.

use std::ops::Range;

use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{Encode, InstructionSink};

use super::{
    BlockType, Body, Callee, Catch, FuncType, FunctionSource, IdVec, Label, Local, Module, Numbering, Op,
    Origins, ValType,
};
use crate::error::{Result, refuse};

/// The operators that are written by hand, because most code consists of them.
mod opcode {
    pub const BLOCK: u8 = 0x02;
    pub const LOOP: u8 = 0x03;
    pub const IF: u8 = 0x04;
    pub const TRY: u8 = 0x06;
    pub const RETHROW: u8 = 0x09;
    pub const BR: u8 = 0x0c;
    pub const BR_IF: u8 = 0x0d;
    pub const BR_TABLE: u8 = 0x0e;
    pub const CALL: u8 = 0x10;
    pub const CALL_INDIRECT: u8 = 0x11;
    pub const RETURN_CALL: u8 = 0x12;
    pub const RETURN_CALL_INDIRECT: u8 = 0x13;
    pub const CALL_REF: u8 = 0x14;
    pub const RETURN_CALL_REF: u8 = 0x15;
    pub const DELEGATE: u8 = 0x18;
    pub const TRY_TABLE: u8 = 0x1f;
    pub const LOCAL_GET: u8 = 0x20;
    pub const LOCAL_SET: u8 = 0x21;
    pub const LOCAL_TEE: u8 = 0x22;
    pub const GLOBAL_GET: u8 = 0x23;
    pub const GLOBAL_SET: u8 = 0x24;
    pub const I32_CONST: u8 = 0x41;
    pub const REF_FUNC: u8 = 0xd2;
    /// These two follow the prefix of vector operators.
    pub const V128_LOAD: u8 = 0x00;
    pub const V128_STORE: u8 = 0x0b;
}

/// The limits that wasmtime and browsers share.
pub const MAX_LOCALS: usize = 50_000;
const MAX_FUNCTION_SIZE: usize = 7_654_321;

#[derive(Default)]
pub struct EncodedFunction {
    /// The size, the locals and the operators. Positions count from the locals.
    pub(super) bytes: Box<[u8]>,
    pub(super) size: usize,
    /// Block types that the module lacked, each with the position of the gap left for its
    /// index. Functions are encoded in parallel, so indices are handed out afterwards.
    missing_types: Vec<(usize, FuncType)>,
    /// Only if the module has debug information.
    pub moves: Option<Box<Moves>>,
}

/// What became of a function's input operators, each of which goes by its file offset.
#[derive(Default)]
pub struct Moves {
    pub origins: Origins,
    /// Each call, and its place in the encoded function.
    pub calls: Vec<(u32, Range<u32>)>,
    /// Where the operand stack is not the input's. The pipeline fills this in.
    pub stack_changes: Vec<u32>,
    /// The locals from this one on may have other indices now. The pipeline fills this in too.
    pub first_moved_local: Option<Local>,
}

impl Moves {
    /// Notes a call just written. Of those for one origin, the input's own is the last that does
    /// not go to a helper.
    fn add_call(&mut self, module: &Module, origin: u32, callee: Callee, place: Range<u32>) {
        if let Callee::Direct(function) = callee
            && let FunctionSource::Helper(_) = module.functions[function].source
        {
            return;
        }
        self.calls.pop_if(|call| call.0 == origin);
        self.calls.push((origin, place));
    }
}

/// The width of a gap for a type index. Two bytes hold indices below 8,192.
fn gap_width(module: &Module) -> usize {
    if module.input_type_count < 512 { 2 } else { 3 }
}

impl EncodedFunction {
    /// Shrinking `body` in place would leave a gap beside it that the next one does not fit.
    fn new(body: &[u8]) -> Self {
        let mut size = Vec::new();
        body.len().encode(&mut size);
        Self { bytes: [&size, body].concat().into(), size: body.len(), ..Self::default() }
    }

    /// A body for a function that is never called.
    pub fn stub() -> Self {
        let mut bytes = vec![0];
        InstructionSink::new(&mut bytes).unreachable().end();
        Self::new(&bytes)
    }

    /// Adds the types that this function needs to the module, and fills in their indices.
    pub fn resolve_types(&mut self, module: &mut Module) -> Result<()> {
        let (width, start) = (gap_width(module), self.bytes.len() - self.size);
        for (position, ty) in std::mem::take(&mut self.missing_types) {
            let index = module.intern(ty).0;
            if index >> (7 * width - 1) != 0 {
                refuse!("the module needs too many block types");
            }
            for (place, byte) in self.bytes[start + position..][..width].iter_mut().enumerate() {
                let more = if place + 1 < width { 0x80 } else { 0 };
                *byte = (index >> (7 * place)) as u8 & 0x7f | more;
            }
        }
        Ok(())
    }
}

pub fn encode(
    module: &Module,
    numbering: &Numbering,
    body: &Body,
    track_moves: bool,
) -> Result<EncodedFunction> {
    if body.locals.len() > MAX_LOCALS {
        refuse!("it would have {} locals, and engines allow {MAX_LOCALS}", body.locals.len());
    }
    let mut encoder = Encoder {
        module,
        numbering,
        body,
        bytes: Vec::with_capacity(body.instrs.len() * 5 / 2),
        missing_types: Vec::new(),
        heights: IdVec::filled(0, body.labels.len()),
        height: 0,
    };
    encoder.locals()?;
    let (mut moves, mut last_origin) = (track_moves.then(Box::<Moves>::default), 0);
    for instr in &body.instrs {
        let start = encoder.bytes.len() as u32;
        encoder.op(instr.op)?;
        let Some(moves) = &mut moves else { continue };
        if instr.origin > last_origin {
            last_origin = instr.origin;
            moves.origins.push(instr.origin, start);
        }
        if let Op::Call(callee) | Op::TailCall(callee) = instr.op {
            moves.add_call(module, instr.origin, callee, start..encoder.bytes.len() as u32);
        }
    }
    encoder.sink().end();
    let Encoder { bytes, missing_types, .. } = encoder;
    if bytes.len() > MAX_FUNCTION_SIZE {
        refuse!("it would take {} bytes, and engines allow {MAX_FUNCTION_SIZE}", bytes.len());
    }
    if let Some(moves) = &mut moves {
        moves.origins.shrink_to_fit();
        moves.calls.shrink_to_fit();
    }
    Ok(EncodedFunction { missing_types, moves, ..EncodedFunction::new(&bytes) })
}

struct Encoder<'e, 'a> {
    module: &'e Module<'a>,
    numbering: &'e Numbering,
    body: &'e Body,
    bytes: Vec<u8>,
    missing_types: Vec<(usize, FuncType)>,
    /// The nesting height at which each open label began.
    heights: IdVec<Label, u32>,
    height: u32,
}

impl Encoder<'_, '_> {
    fn sink(&mut self) -> InstructionSink<'_> {
        InstructionSink::new(&mut self.bytes)
    }

    fn locals(&mut self) -> Result<()> {
        let declared = self.body.declared_locals();
        declared.chunk_by(PartialEq::eq).count().encode(&mut self.bytes);
        for run in declared.chunk_by(PartialEq::eq) {
            run.len().encode(&mut self.bytes);
            RoundtripReencoder.val_type(run[0])?.encode(&mut self.bytes);
        }
        Ok(())
    }

    /// An opcode and one index. Nearly every index is a single byte.
    #[inline(always)]
    fn indexed(&mut self, opcode: u8, index: u32) {
        if index < 0x80 {
            self.bytes.extend_from_slice(&[opcode, index as u8]);
        } else {
            self.bytes.push(opcode);
            index.encode(&mut self.bytes);
        }
    }

    fn depth(&self, label: Label) -> u32 {
        self.height - self.heights[label]
    }

    #[inline(always)]
    fn op(&mut self, op: Op) -> Result<()> {
        let Numbering { globals, tags, .. } = self.numbering;
        match op {
            Op::Block(label) => self.begin(opcode::BLOCK, label)?,
            Op::Loop(label) => self.begin(opcode::LOOP, label)?,
            Op::If(label) => self.begin(opcode::IF, label)?,
            Op::Try(label) => self.begin(opcode::TRY, label)?,
            Op::TryTable(label, list) => {
                let catches = &self.body.catch_lists[list];
                let catches: Vec<_> = catches.iter().map(|&catch| self.catch(catch)).collect();
                self.begin(opcode::TRY_TABLE, label)?;
                catches.encode(&mut self.bytes);
            }
            Op::Else => _ = self.sink().else_(),
            Op::Catch(tag) => _ = self.sink().catch(tags.at(tag)),
            Op::CatchAll => _ = self.sink().catch_all(),
            Op::End => {
                self.height -= 1;
                self.sink().end();
            }
            Op::Delegate(label) => {
                self.height -= 1;
                self.indexed(opcode::DELEGATE, self.depth(label));
            }
            Op::Rethrow(label) => self.indexed(opcode::RETHROW, self.depth(label)),
            Op::Br(label) => self.indexed(opcode::BR, self.depth(label)),
            Op::BrIf(label) => self.indexed(opcode::BR_IF, self.depth(label)),
            Op::BrTable(table) => {
                let targets = &self.body.branch_tables[table];
                self.indexed(opcode::BR_TABLE, targets.len() as u32 - 1);
                for &label in targets {
                    self.depth(label).encode(&mut self.bytes);
                }
            }
            Op::Return => _ = self.sink().return_(),
            Op::Unreachable => _ = self.sink().unreachable(),
            Op::Throw(tag) => _ = self.sink().throw(tags.at(tag)),
            Op::ThrowRef => _ = self.sink().throw_ref(),
            Op::Call(callee) => self.call(callee, [opcode::CALL, opcode::CALL_INDIRECT, opcode::CALL_REF]),
            Op::TailCall(callee) => self
                .call(callee, [opcode::RETURN_CALL, opcode::RETURN_CALL_INDIRECT, opcode::RETURN_CALL_REF]),
            Op::LocalGet(local) => self.indexed(opcode::LOCAL_GET, local.0),
            Op::LocalSet(local) => self.indexed(opcode::LOCAL_SET, local.0),
            Op::LocalTee(local) => self.indexed(opcode::LOCAL_TEE, local.0),
            Op::GlobalGet(global) => self.indexed(opcode::GLOBAL_GET, globals.at(global)),
            Op::GlobalSet(global) => self.indexed(opcode::GLOBAL_SET, globals.at(global)),
            Op::RefFunc(function) => self.indexed(opcode::REF_FUNC, self.numbering.use_function(function)),
            Op::MemoryInit(segment) => _ = self.sink().memory_init(0, segment),
            Op::MemoryCopy => _ = self.sink().memory_copy(0, 0),
            Op::MemoryFill => _ = self.sink().memory_fill(0),
            Op::I32Const(value @ 0..0x40) => self.indexed(opcode::I32_CONST, value.cast_unsigned()),
            Op::I32Const(value) => _ = self.sink().i32_const(value),
            Op::Zero(ty) => self.zero(ty)?,
            Op::Simple { opcode, .. } => self.bytes.push(opcode),
            Op::Indexed { opcode, index, .. } => self.indexed(opcode, index),
            Op::Memory { opcode, align, offset, effect } => {
                self.bytes.push(opcode);
                if opcode == Op::SIMD_PREFIX {
                    self.bytes.push(if effect.push.is_some() {
                        opcode::V128_LOAD
                    } else {
                        opcode::V128_STORE
                    });
                }
                self.indexed(align, offset);
            }
            Op::Atomic { opcode, align, offset, .. } => {
                self.bytes.extend([Op::ATOMIC_PREFIX, opcode]);
                self.indexed(align, offset);
            }
            Op::Verbatim { start, len, .. } => {
                let bytes = &self.module.bytes[start as usize..][..usize::from(len)];
                self.bytes.extend_from_slice(bytes);
            }
            Op::Nop => {}
            Op::SignalCheck(_) => unreachable!("the pipeline lowers every signal check"),
        }
        Ok(())
    }

    fn begin(&mut self, opcode: u8, label: Label) -> Result<()> {
        let bytes = &mut self.bytes;
        bytes.push(opcode);
        match &self.body.labels[label] {
            BlockType::Empty => wasm_encoder::BlockType::Empty.encode(bytes),
            BlockType::Value(ty) => RoundtripReencoder.val_type(*ty)?.encode(bytes),
            BlockType::Func(ty) => match self.module.type_indices.get(&**ty) {
                Some(&index) => wasm_encoder::BlockType::FunctionType(index.0).encode(bytes),
                None => {
                    self.missing_types.push((bytes.len(), (**ty).clone()));
                    bytes.resize(bytes.len() + gap_width(self.module), 0);
                }
            },
        }
        self.height += 1;
        self.heights[label] = self.height;
        Ok(())
    }

    fn catch(&self, catch: Catch) -> wasm_encoder::Catch {
        let label = self.depth(catch.label);
        match (catch.tag.map(|tag| self.numbering.tags.at(tag)), catch.with_ref) {
            (Some(tag), false) => wasm_encoder::Catch::One { tag, label },
            (Some(tag), true) => wasm_encoder::Catch::OneRef { tag, label },
            (None, false) => wasm_encoder::Catch::All { label },
            (None, true) => wasm_encoder::Catch::AllRef { label },
        }
    }

    fn call(&mut self, callee: Callee, [direct, indirect, by_ref]: [u8; 3]) {
        match callee {
            Callee::Direct(function) => self.indexed(direct, self.numbering.use_function(function)),
            Callee::Indirect { ty, table } => {
                self.indexed(indirect, ty.0);
                self.bytes.push(table);
            }
            Callee::Ref { ty } => self.indexed(by_ref, ty.0),
        }
    }

    fn zero(&mut self, ty: ValType) -> Result<()> {
        let mut sink = self.sink();
        match ty {
            ValType::I32 => sink.i32_const(0),
            ValType::I64 => sink.i64_const(0),
            // Converting an integer takes fewer bytes than a literal.
            ValType::F32 => sink.i32_const(0).f32_reinterpret_i32(),
            ValType::F64 => sink.i64_const(0).f64_reinterpret_i64(),
            ValType::V128 => sink.i32_const(0).i32x4_splat(),
            ValType::Ref(ty) if ty.is_nullable() => {
                sink.ref_null(RoundtripReencoder.heap_type(ty.heap_type())?)
            }
            ValType::Ref(ty) => refuse!("a suspension would need a stand-in value of type {ty}"),
        };
        Ok(())
    }
}

//! What one function does, as far as a pass needs to know before it looks at the code.

use crate::wasm::{Body, Callee, Effect, FunctionId, Op, TagId, TypeId, V128};

/// An import's summary is empty.
#[derive(Default)]
pub struct Summary {
    /// One entry for each direct call, tail calls included.
    pub callees: Vec<FunctionId>,
    pub tail_callees: Vec<Callee>,
    /// The type of each call through a table or reference.
    pub indirect_types: Vec<TypeId>,
    pub referenced: Vec<FunctionId>,
    pub thrown_tags: Vec<TagId>,
    pub size: u32,
    pub loops: u32,
    pub has_legacy_try: bool,
    pub has_try_table: bool,
    pub catches_all: bool,
    pub uses_vectors: bool,
    pub copies_or_fills: bool,
    pub uses_atomics: bool,
    /// It puts even the size of its frame into a local, as LLVM does at `-O0`.
    pub is_unoptimised: bool,
}

impl Summary {
    pub fn of(body: &Body) -> Self {
        let start: [Op; 4] = std::array::from_fn(|at| body.instrs.get(at).map_or(Op::Nop, |instr| instr.op));
        let mut summary = Self {
            is_unoptimised: matches!(
                start,
                [Op::GlobalGet(_), Op::LocalSet(_), Op::I32Const(_), Op::LocalSet(_)]
            ),
            size: body.instrs.len() as u32,
            uses_vectors: body.locals.contains(&V128),
            catches_all: body.catch_lists.iter().flatten().any(|catch| catch.tag.is_none()),
            ..Self::default()
        };
        for op in body.ops() {
            match op {
                Op::Call(callee) => summary.add_call(callee),
                Op::TailCall(callee) => {
                    summary.add_call(callee);
                    summary.tail_callees.push(callee);
                }
                Op::RefFunc(function) => summary.referenced.push(function),
                Op::Throw(tag) => summary.thrown_tags.push(tag),
                Op::Loop(_) => summary.loops += 1,
                Op::Try(_) => summary.has_legacy_try = true,
                Op::TryTable(..) => summary.has_try_table = true,
                Op::MemoryCopy | Op::MemoryFill => summary.copies_or_fills = true,
                Op::Atomic { .. } => summary.uses_atomics = true,
                Op::CatchAll => summary.catches_all = true,
                Op::Verbatim { effect: Effect { push: Some(V128), .. }, .. } => summary.uses_vectors = true,
                _ => {}
            }
        }
        summary
    }

    fn add_call(&mut self, callee: Callee) {
        match callee {
            Callee::Direct(function) => self.callees.push(function),
            Callee::Indirect { ty, .. } | Callee::Ref { ty } => self.indirect_types.push(ty),
        }
    }

    pub fn calls(&self, function: FunctionId) -> bool {
        self.callees.contains(&function)
    }

    pub fn makes_calls(&self) -> bool {
        !self.callees.is_empty() || !self.indirect_types.is_empty()
    }

    pub fn handles_exceptions(&self) -> bool {
        self.has_legacy_try || self.has_try_table
    }
}

//! A function body: a flat list of operators with symbolic labels.
//!
//! Invariants, which every pass keeps and the verifier checks:
//! - An operator that [diverges](Op::diverges) is the last of its arm; there is no dead code.
//! - The function's own closing `end` is not in the list.
//! - A label is opened once.

use super::{
    BranchTable, Callee, CatchList, CheckPlace, FuncType, GlobalId, IdVec, Label, Local, Module, Op, TagId,
    ValType, ids,
};

#[derive(Clone, Debug)]
pub enum BlockType {
    Empty,
    Value(ValType),
    Func(Box<FuncType>),
}

impl BlockType {
    pub fn new(params: &[ValType], results: &[ValType]) -> Self {
        match (params, results) {
            ([], []) => Self::Empty,
            ([], &[value]) => Self::Value(value),
            _ => Self::Func(Box::new(FuncType::new(params.to_vec(), results.to_vec()))),
        }
    }

    pub fn params(&self) -> &[ValType] {
        match self {
            Self::Func(ty) => ty.params(),
            _ => &[],
        }
    }

    pub fn results(&self) -> &[ValType] {
        match self {
            Self::Empty => &[],
            Self::Value(value) => std::slice::from_ref(value),
            Self::Func(ty) => ty.results(),
        }
    }
}

/// One clause of a `try_table`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Catch {
    /// `None` catches everything.
    pub tag: Option<TagId>,
    /// Whether the label also receives the exception itself.
    pub with_ref: bool,
    pub label: Label,
}

/// Where a function catches a `longjmp` out of a signal handler that one of its loops ran.
/// No other clause sees an exception from a signal check: the compiler prepared those for calls.
#[derive(Clone, Copy, Debug)]
pub struct SignalLanding {
    pub catch: Catch,
    /// The loop around the landing. It lies outside the clause's reach, so it gets no check.
    pub restart: Label,
}

#[derive(Clone, Copy, Debug)]
pub struct Instr {
    pub op: Op,
    /// The input file offset of this operator, or of the one that it was added for.
    pub origin: u32,
}

/// A list of operators being written.
#[derive(Default)]
pub struct Code {
    pub instrs: Vec<Instr>,
    /// The origin that added operators get.
    pub origin: u32,
}

impl Code {
    /// Starts the replacement for `old`.
    pub fn replacing(old: &[Instr]) -> Self {
        let origin = old.first().map_or(0, |instr| instr.origin);
        Self { instrs: Vec::with_capacity(old.len() + old.len() / 2), origin }
    }

    pub fn push(&mut self, op: Op) {
        self.instrs.push(Instr { op, origin: self.origin });
    }

    pub fn extend(&mut self, ops: impl IntoIterator<Item = Op>) {
        let origin = self.origin;
        self.instrs.extend(ops.into_iter().map(|op| Instr { op, origin }));
    }

    /// Pushes `op`, of the given type, under `catches` if there are any.
    pub fn guarded(
        &mut self,
        body: &mut Body,
        catches: &[Catch],
        params: &[ValType],
        results: &[ValType],
        op: Op,
    ) {
        if catches.is_empty() {
            return self.push(op);
        }
        let label = body.new_label(params, results);
        self.extend([body.try_table(label, catches.to_vec()), op, Op::End]);
        if op.diverges() {
            self.push(Op::Unreachable);
        }
    }

    /// Opens an `if` that takes and gives no values. Its condition is on the stack.
    pub fn begin_if(&mut self, body: &mut Body) {
        self.push(Op::If(body.plain_label()));
    }

    pub fn add_to_global(&mut self, global: GlobalId, amount: i32) {
        self.extend([Op::GlobalGet(global), Op::I32Const(amount), Op::I32_ADD, Op::GlobalSet(global)]);
    }

    /// Adds or subtracts the base of a relocatable module's table or memory, if there is one.
    pub fn apply_base(&mut self, base: Option<GlobalId>, op: Op) {
        if let Some(base) = base {
            self.extend([Op::GlobalGet(base), op]);
        }
    }

    pub fn copy_local(&mut self, from: Local, to: Local) {
        self.extend([Op::LocalGet(from), Op::LocalSet(to)]);
    }

    /// Whether control can reach the next operator pushed.
    pub fn falls_through(&self) -> bool {
        self.instrs.last().is_none_or(|instr| !instr.op.diverges())
    }

    /// Pushes `op`, unless it would be dead code.
    pub fn push_if_reachable(&mut self, op: Op) {
        if self.falls_through() {
            self.push(op);
        }
    }
}

#[derive(Clone, Debug)]
pub struct Body {
    /// Parameters first.
    pub locals: IdVec<Local, ValType>,
    pub param_count: usize,
    pub labels: IdVec<Label, BlockType>,
    /// A branch to this label returns.
    pub exit: Label,
    /// The targets of each `br_table`, the default last.
    pub branch_tables: IdVec<BranchTable, Vec<Label>>,
    pub catch_lists: IdVec<CatchList, Vec<Catch>>,
    pub signal_landing: Option<SignalLanding>,
    pub instrs: Vec<Instr>,
}

impl Body {
    pub fn new(ty: &FuncType) -> Self {
        Self {
            locals: ty.params().to_vec().into(),
            param_count: ty.params().len(),
            labels: vec![BlockType::new(&[], ty.results())].into(),
            exit: Label(0),
            branch_tables: IdVec::default(),
            catch_lists: IdVec::default(),
            signal_landing: None,
            instrs: Vec::new(),
        }
    }

    pub fn results(&self) -> &[ValType] {
        self.labels[self.exit].results()
    }

    pub fn ops(&self) -> impl Iterator<Item = Op> + '_ {
        self.instrs.iter().map(|instr| instr.op)
    }

    pub fn params(&self) -> impl Iterator<Item = Local> + use<> {
        ids(self.param_count)
    }

    /// The types of the locals that are not parameters.
    pub fn declared_locals(&self) -> &[ValType] {
        self.locals.split_at(self.param_count).1
    }

    pub fn new_local(&mut self, ty: ValType) -> Local {
        self.locals.push(ty)
    }

    pub fn new_label(&mut self, params: &[ValType], results: &[ValType]) -> Label {
        self.labels.push(BlockType::new(params, results))
    }

    /// A label that takes and gives no values.
    pub fn plain_label(&mut self) -> Label {
        self.new_label(&[], &[])
    }

    /// A label of the same type as `other`.
    pub fn label_like(&mut self, other: Label) -> Label {
        self.labels.push(self.labels[other].clone())
    }

    /// A `br_table`; the last target is the default.
    pub fn br_table(&mut self, targets: Vec<Label>) -> Op {
        Op::BrTable(self.branch_tables.push(targets))
    }

    pub fn try_table(&mut self, label: Label, catches: Vec<Catch>) -> Op {
        Op::TryTable(label, self.catch_lists.push(catches))
    }

    /// The labels that `op` can branch to.
    pub fn branch_targets<'a>(&'a self, op: &'a Op) -> &'a [Label] {
        match op {
            Op::Br(label) | Op::BrIf(label) => std::slice::from_ref(label),
            Op::BrTable(table) => &self.branch_tables[*table],
            _ => &[],
        }
    }

    /// `op` with other labels.
    pub fn relabel(&mut self, op: Op, new: impl Fn(Label) -> Label) -> Op {
        match op {
            Op::Block(label) => Op::Block(new(label)),
            Op::Loop(label) => Op::Loop(new(label)),
            Op::If(label) => Op::If(new(label)),
            Op::Try(label) => Op::Try(new(label)),
            Op::Delegate(label) => Op::Delegate(new(label)),
            Op::Rethrow(label) => Op::Rethrow(new(label)),
            Op::Br(label) => Op::Br(new(label)),
            Op::BrIf(label) => Op::BrIf(new(label)),
            Op::BrTable(table) => self.br_table(self.branch_tables[table].iter().copied().map(new).collect()),
            Op::TryTable(label, list) => {
                let catches =
                    self.catch_lists[list].iter().map(|&catch| Catch { label: new(catch.label), ..catch });
                self.try_table(new(label), catches.collect())
            }
            _ => op,
        }
    }

    /// The clause that covers a signal check, if any.
    pub fn signal_catch(&self, place: CheckPlace) -> Option<Catch> {
        self.signal_landing.filter(|_| place == CheckPlace::LoopHead).map(|landing| landing.catch)
    }

    /// Replaces each operator with what `replace` pushes for it.
    pub fn rewrite(&mut self, mut replace: impl FnMut(&mut Body, &mut Code, Op)) {
        self.rewrite_at(|body, code, _, op| replace(body, code, op));
    }

    /// The same, and `replace` also gets the position that the operator had.
    pub fn rewrite_at(&mut self, mut replace: impl FnMut(&mut Body, &mut Code, usize, Op)) {
        let old = std::mem::take(&mut self.instrs);
        let mut code = Code::replacing(&old);
        for (position, instr) in old.into_iter().enumerate() {
            code.origin = instr.origin;
            replace(self, &mut code, position, instr.op);
        }
        self.instrs = code.instrs;
    }

    /// Turns the tail calls that `demotes` picks into a call and a return. It may push code to go
    /// before the call.
    pub fn demote_tail_calls(
        &mut self,
        module: &Module,
        mut demotes: impl FnMut(&mut Body, &mut Code, Callee) -> bool,
    ) {
        if !self.ops().any(|op| matches!(op, Op::TailCall(_))) {
            return;
        }
        // A tail call leaves the function's handlers behind, so its stand-in runs outside them.
        let has_handlers = self.ops().any(|op| matches!(op, Op::Try(_) | Op::TryTable(..)));
        let mut outside: Vec<(Label, Callee)> = Vec::new();
        self.rewrite(|body, code, op| match op {
            Op::TailCall(callee) if demotes(body, code, callee) => {
                if has_handlers {
                    let label = body.new_label(&[], &module.call_operands(callee));
                    outside.push((label, callee));
                    code.push(Op::Br(label));
                } else {
                    code.extend([Op::Call(callee), Op::Return]);
                }
            }
            _ => code.push(op),
        });
        if !outside.is_empty() {
            let mut code = Code::replacing(&self.instrs);
            let entry_check = self.entry_check_len();
            code.instrs.extend(&self.instrs[..entry_check]);
            code.extend(outside.iter().rev().map(|&(label, _)| Op::Block(label)));
            code.instrs.extend(&self.instrs[entry_check..]);
            code.push_if_reachable(Op::Return);
            code.extend(outside.iter().flat_map(|&(_, callee)| [Op::End, Op::Call(callee), Op::Return]));
            self.instrs = code.instrs;
        }
    }

    /// One if the body begins with a signal check, which must stay first.
    fn entry_check_len(&self) -> usize {
        usize::from(self.ops().next() == Some(Op::SignalCheck(CheckPlace::Entry)))
    }

    /// Runs `before` on entry, and `after` on every return.
    pub fn surround(&mut self, before: &[Op], after: &[Op]) {
        let inner = self.exit;
        self.exit = self.label_like(inner);
        let entry_check = self.entry_check_len();
        let mut old = std::mem::take(&mut self.instrs);
        let mut code = Code::replacing(&old);
        code.instrs.extend(old.drain(..entry_check));
        code.extend(before.iter().copied());
        code.push(Op::Block(inner));
        for instr in old {
            code.origin = instr.origin;
            match instr.op {
                Op::Return => code.push(Op::Br(inner)),
                Op::TailCall(_) => code.extend(after.iter().copied().chain([instr.op])),
                op => code.push(op),
            }
        }
        code.push(Op::End);
        code.extend(after.iter().copied());
        self.instrs = code.instrs;
    }
}

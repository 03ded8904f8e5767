//! Writes the instrumented function that a [`Plan`] describes.
//!
//! One local, the *selector*, steers every dispatch. At a loop's head it is zero for an ordinary
//! iteration, a site's id during a rewind, or the signal flag, which each back edge loads into it.
//! So an iteration costs one load and one test for signals and rewinding together.
//!
//! Engines lay blocks out in the order that control reaches them and cannot be told that one is
//! cold. Code for rare events therefore leaves, or branches backwards, rather than rejoin.
//!
//! A `try_table` cannot be branched into, so each becomes a block, and its clauses move to the
//! operators in it that can throw.

use super::jumps::Jumps;
use super::plan::{Plan, Region, Site, SiteKind};
use super::{Asyncify, Poll};
use crate::analysis::{Handlers, LocalSet, Nesting};
use crate::wasm::{
    Body, Callee, Catch, CheckPlace, Code, FunctionId, I32, IdVec, Instr, Label, Local, Module, Op, ValType,
};

pub fn emit(module: &Module, asyncify: &Asyncify, function: FunctionId, body: &mut Body, plan: &Plan) {
    let input = std::mem::take(&mut body.instrs);
    let mut emitter = Emitter {
        module,
        asyncify,
        plan,
        function,
        input: &input,
        code: Code::replacing(&input),
        selector: body.new_local(I32),
        back_edge_values: IdVec::filled(None, body.labels.len()),
        handlers: Handlers::new(body),
        body,
        regions: Vec::new(),
    };
    emitter.begin_function();
    let mut sites = plan.sites.iter().filter(|site| site.kind != SiteKind::Check).peekable();
    // For each open construct, whether it is a region.
    let mut nesting = Nesting::new(emitter.body, false);
    for (position, &Instr { op, origin }) in input.iter().enumerate() {
        emitter.code.origin = origin;
        if let Some(site) = sites.peek().filter(|site| site.landing_position == position) {
            emitter.land(site);
        }
        let site = sites.next_if(|site| site.position == position);
        let closes_region = nesting.step(op, |_| site.is_some()).is_some_and(|closed| closed.data);
        match (op, site) {
            (Op::Loop(label), Some(site)) => emitter.begin_loop(site, label),
            (Op::Call(callee), Some(site)) => emitter.call(site, callee),
            (Op::Block(label) | Op::TryTable(label, _), _) if plan.hoisted.contains(label) => {}
            (Op::TryTable(label, _), _) => emitter.code.push(Op::Block(label)),
            (Op::End, _) if closes_region => emitter.end_loop(),
            (Op::SignalCheck(_) | Op::Nop, _) => {}
            _ => emitter.operator(op),
        }
        emitter.handlers.step(emitter.body, op);
    }
    emitter.end_function();
    emitter.body.instrs = emitter.code.instrs;
}

/// A region being written.
#[derive(Clone, Copy)]
struct Open<'p> {
    region: &'p Region,
    /// The loop's site in the region around it.
    site: Option<&'p Site>,
    /// The block after which the region saves its locals. It receives the id, if there is one.
    pad: Label,
    /// The block around a loop and its pads.
    exit: Option<Label>,
    /// With a single site there is nothing to choose from, and no id is saved.
    has_ids: bool,
}

/// What a back edge loads into the selector. A branch to several loops takes the lesser.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum BackEdgeValue {
    Zero,
    SignalFlag,
}

struct Emitter<'e, 'a> {
    module: &'e Module<'a>,
    asyncify: &'e Asyncify,
    plan: &'e Plan,
    function: FunctionId,
    input: &'e [Instr],
    body: &'e mut Body,
    code: Code,
    selector: Local,
    /// For each loop that is a region.
    back_edge_values: IdVec<Label, Option<BackEdgeValue>>,
    handlers: Handlers,
    regions: Vec<Open<'e>>,
}

impl<'e> Emitter<'e, '_> {
    fn state(&self) -> Op {
        Op::GlobalGet(self.asyncify.frames.state)
    }

    fn poll(&self) -> Poll {
        self.asyncify.poll.expect("a function with checks was prepared with them")
    }

    fn current(&self) -> Open<'e> {
        self.regions[self.regions.len() - 1]
    }

    fn save(&mut self, locals: &LocalSet, id: bool) {
        self.asyncify.frames.save(&mut self.code, &self.body.locals, locals, id);
    }

    fn restore(&mut self, locals: &LocalSet, id: bool) {
        self.asyncify.frames.restore(&mut self.code, &self.body.locals, locals, id);
    }

    fn check_of(&self, region: &Region) -> Option<&'e Site> {
        let first = region.sites.first().map(|&site| &self.plan.sites[site]);
        first.filter(|site| site.kind == SiteKind::Check)
    }

    fn new_region(&mut self, region: &'e Region, site: Option<&'e Site>) -> Open<'e> {
        let check_has_locals = self.check_of(region).is_some_and(|check| !check.own_locals.is_empty());
        let has_ids = region.sites.len() > 1 || site.is_some() && check_has_locals;
        let pad = self.body.new_label(&[], if has_ids { &[I32] } else { &[] });
        Open { region, site, pad, exit: None, has_ids }
    }

    fn begin_pads(&mut self, open: Open) {
        self.code.push(Op::Block(open.pad));
        self.code.extend(open.region.pads.iter().rev().map(|pad| Op::Block(pad.0)));
    }

    fn begin_blocks(&mut self, region: &Region) {
        self.code.extend(region.blocks.iter().rev().map(|&label| Op::Block(label)));
    }

    /// Ends the pads, and saves the region's locals.
    fn end_pads(&mut self, open: Open) {
        for (_, locals) in &open.region.pads {
            self.code.push(Op::End);
            self.save(locals, false);
            self.code.push(Op::Br(open.pad));
        }
        self.code.push(Op::End);
        self.save(&open.region.saved, open.has_ids);
    }

    /// Branches to the site that the id on the stack names, or to `otherwise`.
    fn dispatch(&mut self, region: &Region, otherwise: Label) {
        let mut targets = Vec::with_capacity(region.sites.len() + 2);
        for site in region.sites.iter().map(|&site| &self.plan.sites[site]) {
            targets.resize(site.id as usize, otherwise);
            targets.push(site.landing);
        }
        if targets.last() != Some(&otherwise) {
            targets.push(otherwise);
        }
        let br_table = self.body.br_table(targets);
        self.code.push(br_table);
    }

    fn begin_function(&mut self) {
        let region = &self.plan.regions[0];
        let open = self.new_region(region, None);
        self.regions.push(open);
        self.begin_pads(open);
        self.begin_blocks(region);
        let check = self.check_of(region);
        self.code.push(self.state());
        if check.is_some() {
            self.code.extend([Op::GlobalGet(self.poll().epoch), Op::I32_WRAP_I64, Op::I32_OR]);
        }
        self.code.push(Op::If(self.body.plain_label()));
        let deliver = check.map(|check| {
            let deliver = self.begin_check_landing(check);
            self.code.extend([self.state(), Op::I32_EQZ, Op::BrIf(deliver)]);
            deliver
        });

        self.asyncify.tail_calls.claim_frame(self.body, &mut self.code, &self.asyncify.frames, self.function);
        self.restore(&region.saved, open.has_ids);
        // A loop without ids takes any nonzero selector as the call to rewind.
        let enters_loops = self.plan.regions.len() > 1;
        match region.sites.last().map(|&site| self.plan.sites[site].landing) {
            Some(last) if open.has_ids => {
                if enters_loops {
                    self.code.push(Op::LocalTee(self.selector));
                }
                self.dispatch(region, last);
            }
            Some(only) if enters_loops => {
                self.code.extend([Op::I32Const(1), Op::LocalSet(self.selector), Op::Br(only)])
            }
            Some(only) => self.code.push(Op::Br(only)),
            None => self.code.push(Op::Unreachable),
        }

        if let Some((check, deliver)) = check.zip(deliver) {
            self.end_check_landing(check, deliver);
            self.code.extend([Op::call(self.poll().function), Op::If(self.body.plain_label())]);
            self.unwind(check);
            self.code.push(Op::End);
        }
        self.code.push(Op::End);
    }

    fn end_function(&mut self) {
        self.code.push_if_reachable(Op::Return);
        self.end_pads(self.current());
        self.asyncify.tail_calls.sign_frame(&mut self.code, &self.asyncify.frames, self.function);
        self.code.extend(self.body.results().iter().map(|&ty| Op::Zero(ty)));
    }

    /// Returns the label by which a real signal reaches the check, without restoring anything.
    fn begin_check_landing(&mut self, check: &Site) -> Label {
        let deliver = if check.own_locals.is_empty() { check.landing } else { self.body.plain_label() };
        if deliver != check.landing {
            self.code.push(Op::Block(deliver));
        }
        self.code.push(Op::Block(check.landing));
        deliver
    }

    fn end_check_landing(&mut self, check: &Site, deliver: Label) {
        self.code.push(Op::End);
        self.restore(&check.own_locals, false);
        if deliver != check.landing {
            self.code.push(Op::End);
        }
    }

    fn begin_loop(&mut self, site: &'e Site, label: Label) {
        let SiteKind::Loop(region) = site.kind else { unreachable!("the site is a loop") };
        let region = &self.plan.regions[region];
        let mut open = self.new_region(region, Some(site));
        let check = self.check_of(region);
        self.back_edge_values[label] =
            Some(if check.is_some() { BackEdgeValue::SignalFlag } else { BackEdgeValue::Zero });

        self.code.extend([Op::I32Const(0), Op::LocalSet(self.selector)]);
        self.begin_landing(site);
        self.restore(&region.saved, open.has_ids);
        if open.has_ids {
            self.code.push(Op::LocalSet(self.selector));
        }
        self.end_landing(site);

        // A loop whose one site is its check saves its locals right there, and needs no pad.
        if open.has_ids || check.is_none() {
            let exit = self.body.label_like(label);
            open.exit = Some(exit);
            self.code.push(Op::Block(exit));
            self.begin_pads(open);
        }
        self.regions.push(open);
        self.code.push(Op::Loop(label));
        self.begin_blocks(region);

        self.code.push(Op::LocalGet(self.selector));
        let last = self.plan.sites[region.sites[region.sites.len() - 1]].landing;
        if check.is_none() && !open.has_ids {
            return self.code.push(Op::BrIf(last));
        }
        self.code.push(Op::If(self.body.plain_label()));
        match check {
            Some(check) => self.loop_check(open, check, label),
            None => {
                self.code.push(Op::LocalGet(self.selector));
                self.dispatch(region, last);
            }
        }
        self.code.push(Op::End);
    }

    /// The head of a loop once the selector is known to be nonzero.
    fn loop_check(&mut self, open: Open, check: &Site, head: Label) {
        if open.has_ids {
            let deliver = self.begin_check_landing(check);
            self.code.push(Op::LocalGet(self.selector));
            self.dispatch(open.region, deliver);
            self.end_check_landing(check, deliver);
        }
        // The flag may still be up afterwards, so the iteration starts without another look at it.
        let (catch, poll) = (self.body.signal_catch(CheckPlace::LoopHead), Op::call(self.poll().function));
        self.code.guarded(self.body, catch.as_slice(), &[], &[I32], poll);
        self.code.extend([Op::LocalTee(self.selector), Op::I32_EQZ, Op::BrIf(head)]);
        if open.exit.is_some() {
            self.unwind(check);
        } else {
            self.save(&open.region.saved, false);
            self.unwind_from_loop(open);
        }
    }

    fn end_loop(&mut self) {
        let open = self.current();
        self.code.push(Op::End);
        if let Some(exit) = open.exit {
            self.code.push(Op::Br(exit));
            self.end_pads(open);
            self.unwind_from_loop(open);
            self.code.push(Op::End);
        }
        self.regions.pop();
    }

    fn unwind_from_loop(&mut self, open: Open) {
        let outer = self.regions[self.regions.len() - 2];
        self.leave(outer, open.site.expect("a loop is a site"));
    }

    /// Saves a site's own locals, and goes on to its region's pad.
    fn unwind(&mut self, site: &Site) {
        self.save(&site.own_locals, false);
        self.leave(self.current(), site);
    }

    fn leave(&mut self, open: Open, site: &Site) {
        if open.has_ids {
            self.code.push(Op::u32_const(site.id));
        }
        self.code.push(Op::Br(open.pad));
    }

    /// Begins the code that only a rewind runs at a site.
    fn begin_landing(&mut self, site: &Site) {
        if let Some(bypass) = site.bypass {
            self.code.push(Op::Br(bypass));
        }
        self.code.push(Op::End);
    }

    fn end_landing(&mut self, site: &Site) {
        if site.bypass.is_some() {
            self.code.push(Op::End);
        }
    }

    /// Writes the place where a rewind arrives at a call.
    fn land(&mut self, site: &Site) {
        let Op::Call(callee) = self.input[site.position].op else { return };
        self.begin_landing(site);
        self.restore(&site.own_locals, false);
        if site.kind == SiteKind::CallWithStandIns {
            let operands = self.module.call_operands(callee);
            let kept = self.asyncify.kept_operands(self.module, callee);
            self.code.extend(operands[..operands.len() - kept].iter().map(|&ty| Op::Zero(ty)));
            self.code.extend(self.input[site.position - kept..site.position].iter().map(
                |instr| match instr.op {
                    Op::LocalTee(local) => Op::LocalGet(local),
                    op => op,
                },
            ));
        }
        self.end_landing(site);
    }

    fn call(&mut self, site: &Site, callee: Callee) {
        let jumps = self.asyncify.jumps.as_ref();
        let starts_jump = jumps.filter(|jumps| callee == Callee::Direct(jumps.thrower));
        self.operator(starts_jump.map_or(Op::Call(callee), |jumps| Op::call(jumps.start)));
        let clause = jumps.and_then(|jumps| Some((jumps, jumps.clause_among(self.handlers.current())?)));
        let open = self.current();
        if !open.has_ids && site.own_locals.is_empty() && clause.is_none() {
            return self.code.extend([self.state(), Op::BrIf(open.pad)]);
        }
        // A `br_if` would be shorter, but the engine puts the moves for its target in line, and
        // ordinary execution then has to jump over them.
        self.code.extend([self.state(), Op::If(self.body.plain_label())]);
        if let Some((jumps, clause)) = clause {
            self.catch_jump(jumps, clause);
        }
        match site.pad {
            Some(pad) => self.code.extend([Op::u32_const(site.id), Op::Br(pad)]),
            None => self.unwind(site),
        }
        self.code.push(Op::End);
    }

    fn catch_jump(&mut self, jumps: &Jumps, clause: Catch) {
        if clause.tag.is_none() || clause.with_ref {
            return self.operator(Op::call(jumps.throw_on));
        }
        self.code.push(Op::call(jumps.take));
        self.operator(Op::BrIf(clause.label));
        self.code.push(Op::DROP);
    }

    /// Writes an operator that stays what it was.
    #[inline]
    fn operator(&mut self, op: Op) {
        match op {
            Op::Br(_) | Op::BrIf(_) | Op::BrTable(_) => {
                let value = self.back_edge_value(self.body.branch_targets(&op).iter().copied());
                self.set_selector(value);
                self.code.push(op);
            }
            _ if op.can_throw() && !self.handlers.current().is_empty() => self.guarded(op),
            _ => self.code.push(op),
        }
    }

    fn guarded(&mut self, op: Op) {
        let catches: Vec<Catch> = self.handlers.current().to_vec();
        self.set_selector(self.back_edge_value(catches.iter().map(|catch| catch.label)));
        let (params, results) = match op {
            Op::Call(callee) => {
                (self.module.call_operands(callee), self.module.callee_type(callee).results())
            }
            Op::Throw(tag) => (self.module.payload(tag).to_vec(), &[][..]),
            _ => (vec![ValType::EXNREF], &[][..]),
        };
        self.code.guarded(self.body, &catches, &params, results, op);
    }

    /// `None` if no target is a region's head.
    fn back_edge_value(&self, targets: impl Iterator<Item = Label>) -> Option<BackEdgeValue> {
        targets.filter_map(|label| *self.back_edge_values.get(label)?).min()
    }

    fn set_selector(&mut self, value: Option<BackEdgeValue>) {
        match value {
            Some(BackEdgeValue::SignalFlag) => {
                self.code.extend([Op::GlobalGet(self.poll().epoch), Op::I32_WRAP_I64])
            }
            Some(BackEdgeValue::Zero) => self.code.push(Op::I32Const(0)),
            None => return,
        }
        self.code.push(Op::LocalSet(self.selector));
    }
}

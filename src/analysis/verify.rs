//! Checks the invariants of a [`Body`], so that a faulty pass is found before the next one runs:
//!
//! - Constructs are closed, and each arm belongs to a construct that can have it.
//! - A label is opened once, and is used only while it is open.
//! - Every index names something.
//! - No operator follows one that diverges, within its arm.
//! - Each operator finds its operands, and each arm leaves just its results. Types are compared
//!   wherever the body shows them; it does not for the operands of arithmetic.
//! - A signal check is the first operator of the function or of a loop, as it says.

use super::OperandStack;
use crate::wasm::{Body, Callee, Catch, CheckPlace, I32, IdVec, Label, Module, Op, ValType};

/// The invariant that does not hold.
type Check<T = ()> = Result<T, String>;

/// On a fault, returns the position of the operator and what is wrong there.
pub fn verify(module: &Module, body: &Body) -> Result<(), (usize, String)> {
    let mut verifier = Verifier {
        module,
        body,
        stack: OperandStack::new(body),
        labels: IdVec::filled(LabelState::Unused, body.labels.len()),
        previous: None,
    };
    verifier.labels[body.exit] = LabelState::Open { is_loop: false };
    for (position, op) in body.ops().enumerate() {
        verifier.step(op).map_err(|fault| (position, fault))?;
    }
    verifier.finish().map_err(|fault| (body.instrs.len(), fault))
}

#[derive(Clone, Copy, PartialEq)]
enum LabelState {
    Unused,
    Open { is_loop: bool },
    Closed,
}

struct Verifier<'v, 'a> {
    module: &'v Module<'a>,
    body: &'v Body,
    stack: OperandStack<ValType>,
    labels: IdVec<Label, LabelState>,
    previous: Option<Op>,
}

fn require(holds: bool, fault: &str) -> Check {
    if holds { Ok(()) } else { Err(fault.to_owned()) }
}

/// References have subtypes, which are left to the validation of the output.
fn agree(found: &[ValType], wanted: &[ValType]) -> Check {
    let fits = |(a, b): (&ValType, &ValType)| a == b || a.is_reference_type() && b.is_reference_type();
    if found.len() == wanted.len() && found.iter().zip(wanted).all(fits) {
        return Ok(());
    }
    Err(format!("it needs {wanted:?}, but finds {found:?}"))
}

impl<'v> Verifier<'v, '_> {
    fn step(&mut self, op: Op) -> Check {
        if op == Op::Nop {
            return Ok(());
        }
        require(self.names_something(op), "an index names nothing")?;
        if op.ends_arm() {
            self.end_arm(op)?;
        } else {
            require(self.falls_through(), "it is dead code")?;
            self.check_operands(op)?;
        }
        match op {
            Op::TryTable(_, list) => {
                self.body.catch_lists[list].iter().try_for_each(|&catch| self.check_catch(catch))?
            }
            Op::Rethrow(label) | Op::Delegate(label) => _ = self.carried(label)?,
            Op::SignalCheck(place) => self.check_signal_check(place)?,
            _ => {}
        }
        if let Some(label) = op.opens() {
            require(self.labels[label] == LabelState::Unused, "its label was opened before")?;
            self.labels[label] = LabelState::Open { is_loop: matches!(op, Op::Loop(_)) };
        }
        self.stack.step(self.module, self.body, op, |ty| ty);
        self.previous = Some(op);
        Ok(())
    }

    fn finish(&self) -> Check {
        require(self.stack.nesting().depth() == 0, "a construct is not closed")?;
        self.check_results()
    }

    fn falls_through(&self) -> bool {
        self.previous.is_none_or(|op| !op.diverges())
    }

    fn names_something(&self, op: Op) -> bool {
        let Self { module, body, .. } = self;
        match op {
            Op::LocalGet(local) | Op::LocalSet(local) | Op::LocalTee(local) => {
                body.locals.get(local).is_some()
            }
            Op::GlobalGet(global) | Op::GlobalSet(global) => module.globals.get(global).is_some(),
            Op::Throw(tag) | Op::Catch(tag) => module.tags.get(tag).is_some(),
            Op::Call(Callee::Direct(function))
            | Op::TailCall(Callee::Direct(function))
            | Op::RefFunc(function) => module.functions.get(function).is_some(),
            _ => op.opens().is_none_or(|label| body.labels.get(label).is_some()),
        }
    }

    /// The types that a branch to `label` carries.
    fn carried(&self, label: Label) -> Check<&'v [ValType]> {
        match self.labels.get(label) {
            Some(LabelState::Open { is_loop: true }) => Ok(self.body.labels[label].params()),
            Some(LabelState::Open { is_loop: false }) => Ok(self.body.labels[label].results()),
            _ => Err(format!("{label:?} is not open")),
        }
    }

    fn expect_on_top(&self, lower: &[ValType], upper: &[ValType]) -> Check {
        let (reachable, wanted) = (self.stack.reachable(), [lower, upper].concat());
        agree(&reachable[reachable.len().saturating_sub(wanted.len())..], &wanted)
    }

    fn check_operands(&self, op: Op) -> Check {
        let Self { module, body, .. } = *self;
        let condition: &[ValType] =
            if let Op::If(_) | Op::BrIf(_) | Op::BrTable(_) = op { &[I32] } else { &[] };
        for &label in body.branch_targets(&op) {
            self.expect_on_top(self.carried(label)?, condition)?;
        }
        if let Some(label) = op.opens() {
            return self.expect_on_top(body.labels[label].params(), condition);
        }
        match op {
            Op::LocalSet(local) | Op::LocalTee(local) => self.expect_on_top(&[body.locals[local]], &[]),
            Op::GlobalSet(global) => self.expect_on_top(&[module.globals[global].ty.content_type], &[]),
            Op::Call(callee) => self.expect_on_top(&module.call_operands(callee), &[]),
            Op::TailCall(callee) => {
                agree(module.callee_type(callee).results(), body.results())?;
                self.expect_on_top(&module.call_operands(callee), &[])
            }
            Op::Return => self.expect_on_top(body.results(), &[]),
            Op::Throw(tag) => self.expect_on_top(module.payload(tag), &[]),
            Op::ThrowRef => self.expect_on_top(&[ValType::EXNREF], &[]),
            Op::Br(_) | Op::BrIf(_) | Op::BrTable(_) => Ok(()),
            _ => {
                let count = super::stack_effect(module, body, &op, |_| false).0;
                require(count <= self.stack.reachable().len(), "it lacks an operand")
            }
        }
    }

    fn check_catch(&self, catch: Catch) -> Check {
        let mut caught = catch.tag.map_or(Vec::new(), |tag| self.module.payload(tag).to_vec());
        if catch.with_ref {
            caught.push(ValType::EXNREF);
        }
        agree(&caught, self.carried(catch.label)?)
    }

    fn check_signal_check(&self, place: CheckPlace) -> Check {
        let is_in_place = match place {
            CheckPlace::Entry => self.previous.is_none(),
            CheckPlace::LoopHead => matches!(self.previous, Some(Op::Loop(_))),
        };
        require(is_in_place, "it is out of place")?;
        self.body.signal_catch(place).map_or(Ok(()), |catch| self.check_catch(catch))
    }

    fn check_results(&self) -> Check {
        let results = self.body.labels[self.stack.nesting().innermost().label].results();
        if self.falls_through() { agree(self.stack.reachable(), results) } else { Ok(()) }
    }

    fn end_arm(&mut self, op: Op) -> Check {
        let construct = self.stack.nesting().innermost();
        let belongs = match op {
            Op::End => self.stack.nesting().depth() > 0,
            Op::Else => matches!(construct.start, Op::If(_)),
            _ => matches!(construct.start, Op::Try(_)),
        };
        require(belongs, "it belongs to no construct")?;
        self.check_results()?;
        if op.closes() {
            self.labels[construct.label] = LabelState::Closed;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wasm::{FuncType, I64, Instr, Local};

    /// The fault of a function that takes an `i32` and has one label besides its own.
    fn fault(ops: &[Op]) -> Option<(usize, String)> {
        let mut body = Body::new(&FuncType::new([I32], []));
        body.plain_label();
        body.instrs = ops.iter().map(|&op| Instr { op, origin: 0 }).collect();
        verify(&Module::default(), &body).err()
    }

    #[test]
    fn each_broken_invariant_is_found_at_its_operator() {
        let (label, param) = (Label(1), Local(0));
        assert_eq!(fault(&[Op::Block(label), Op::LocalGet(param), Op::BrIf(label), Op::End]), None);
        let cases: [(&[Op], usize, &str); 10] = [
            (&[Op::Block(label)], 1, "not closed"),
            (&[Op::End], 0, "no construct"),
            (&[Op::Block(label), Op::Else], 1, "no construct"),
            (&[Op::Block(label), Op::End, Op::Loop(label)], 2, "opened before"),
            (&[Op::Block(label), Op::End, Op::Br(label)], 2, "not open"),
            (&[Op::LocalGet(Local(1))], 0, "names nothing"),
            (&[Op::Return, Op::Return], 1, "dead code"),
            (&[Op::LocalGet(param), Op::Block(label), Op::DROP], 2, "lacks an operand"),
            (&[Op::Zero(I64), Op::LocalSet(param)], 1, "needs [I32]"),
            (&[Op::Block(label), Op::SignalCheck(CheckPlace::LoopHead)], 1, "out of place"),
        ];
        for (ops, position, message) in cases {
            let found = fault(ops);
            assert!(
                found.as_ref().is_some_and(|found| found.0 == position && found.1.contains(message)),
                "{ops:?}: {found:?}"
            );
        }
    }
}

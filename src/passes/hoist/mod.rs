//! Moves the arms of each legacy `try` out of it, where they become ordinary code.
//!
//! ```text
//! try $l                  block $l
//!   BODY                    block $b
//! catch $x                    block $a
//!   A            becomes        DISPATCH(BODY)   ;; $x goes to $a, anything else to $b
//! catch_all                     br $l
//!   B                         end  A  br $l
//! end                       end  B
//!                         end
//! ```
//!
//! Only the engine can enter a catch arm, so a rewind cannot; it can enter a block. The dispatch
//! is a `try_table` in [`exnref`], and a `try` whose arms only branch in [`legacy`].

pub mod exnref;
pub mod legacy;

use std::ops::Range;

use crate::analysis::Nesting;
use crate::wasm::{Body, Code, IdVec, Instr, Label, Op, TagId, ValType};

struct Arm {
    /// `None` for `catch_all`.
    tag: Option<TagId>,
    /// The positions of the arm's operators.
    code: Range<usize>,
    rethrows: bool,
    /// The block at whose end the hoisted arm begins. `None` leaves the arm to the dispatch.
    landing: Option<Label>,
}

#[derive(Default)]
struct Try {
    arms: Vec<Arm>,
    delegate: Option<Label>,
}

/// How exceptions get from a `try`'s body to its hoisted arms, and onward from there.
trait Dispatch {
    /// The values that an arm's landing receives, or `None` if the arm is not hoisted.
    fn landing_type(&mut self, arm: &Arm) -> Option<Vec<ValType>>;
    fn begin_body(&mut self, out: &mut Writer, label: Label, try_: &Try);
    fn end_body(&mut self, out: &mut Writer, label: Label, try_: &Try, input: &[Instr]);
    /// Leaves the arm's payload on the stack. `nesting` counts the arms around this one.
    fn begin_arm(&mut self, out: &mut Writer, label: Label, arm: &Arm, nesting: usize);
    fn rethrow(&mut self, out: &mut Writer, label: Label);
    /// Writes an operator that has nothing to do with legacy exceptions.
    fn write(&mut self, out: &mut Writer, op: Op) {
        out.code.push(op);
    }
}

struct Writer<'b> {
    body: &'b mut Body,
    code: Code,
}

/// Lists the arms of every `try`, by label.
fn survey(body: &Body) -> IdVec<Label, Try> {
    let mut tries: IdVec<Label, Try> = body.labels.iter().map(|_| Try::default()).collect();
    let mut nesting = Nesting::new(body, ());
    for (position, op) in body.ops().enumerate() {
        let innermost = &mut tries[nesting.innermost().label];
        if let (Op::Catch(_) | Op::CatchAll | Op::End, Some(arm)) = (op, innermost.arms.last_mut()) {
            arm.code.end = position;
        }
        let arm = |tag| Arm { tag, code: position + 1..position + 1, rethrows: false, landing: None };
        match op {
            Op::Catch(tag) => innermost.arms.push(arm(Some(tag))),
            Op::CatchAll => innermost.arms.push(arm(None)),
            Op::Delegate(target) => innermost.delegate = Some(target),
            Op::Rethrow(label) => {
                tries[label].arms.last_mut().expect("a rethrow is inside an arm").rethrows = true;
            }
            _ => {}
        }
        nesting.step(op, |_| ());
    }
    tries
}

fn hoist(body: &mut Body, dispatch: &mut impl Dispatch) {
    let mut tries = survey(body);
    let input = std::mem::take(&mut body.instrs);
    let out = &mut Writer { body, code: Code::replacing(&input) };
    // For each open construct, how many catch arms have begun.
    let mut nesting = Nesting::new(out.body, 0);
    let mut open_arms = 0;
    let mut position = 0;
    while let Some(&Instr { op, origin }) = input.get(position) {
        position += 1;
        out.code.origin = origin;
        let innermost = nesting.innermost_mut();
        match (op, innermost.start) {
            (Op::Try(label), _) => {
                dispatch.write(out, Op::Block(label));
                let params = out.body.labels[label].params().to_vec();
                for arm in tries[label].arms.iter_mut().rev() {
                    arm.landing = dispatch.landing_type(arm).map(|ty| out.body.new_label(&params, &ty));
                    if let Some(landing) = arm.landing {
                        dispatch.write(out, Op::Block(landing));
                    }
                }
                dispatch.begin_body(out, label, &tries[label]);
            }
            (Op::Catch(_) | Op::CatchAll | Op::End | Op::Delegate(_), Op::Try(label)) => {
                let (try_, begun) = (&tries[label], &mut innermost.data);
                match *begun {
                    0 => dispatch.end_body(out, label, try_, &input),
                    _ => open_arms -= 1,
                }
                let Some(arm) = try_.arms.get(*begun) else {
                    nesting.close();
                    dispatch.write(out, Op::End);
                    continue;
                };
                *begun += 1;
                if arm.landing.is_some() {
                    out.code.push_if_reachable(Op::Br(label));
                    dispatch.write(out, Op::End);
                    dispatch.begin_arm(out, label, arm, open_arms);
                } else {
                    position = arm.code.end;
                }
                open_arms += 1;
            }
            (Op::Rethrow(label), _) => dispatch.rethrow(out, label),
            _ => dispatch.write(out, op),
        }
        nesting.step(op, |_| 0);
    }
    out.body.instrs = std::mem::take(&mut out.code.instrs);
}

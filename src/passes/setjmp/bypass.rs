//! Keeps `longjmp` out of C++ cleanups.
//!
//! LLVM runs destructors, and calls `std::terminate` for `noexcept`, from `catch_all` arms, which
//! a `longjmp` enters too. Natively it enters neither. Each such arm is narrowed to C++ exceptions.

use crate::analysis::Nesting;
use crate::error::Result;
use crate::lind;
use crate::passes::{BodyPass, Subject};
use crate::wasm::{Body, Catch, CatchList, Code, I32, IdSet, Label, Module, Op, TagId, ValType};

pub struct Bypass {
    cpp_tag: TagId,
}

/// A `try_table` whose last clause was narrowed.
struct Narrowed {
    /// The clause as it was.
    cleanup: Catch,
    /// The block around the table and the code that drops the payload.
    done: Label,
}

impl Bypass {
    pub fn prepare(module: &Module) -> Option<Self> {
        let cpp_tag = module.find_tag(lind::CPP_TAG).filter(|&tag| module.payload(tag) == [I32])?;
        Some(Self { cpp_tag })
    }

    /// Sends the table's cleanup to a block of its own, which receives a payload too.
    fn begin_table(
        &self,
        body: &mut Body,
        code: &mut Code,
        label: Label,
        list: CatchList,
        cleanup: Catch,
    ) -> Narrowed {
        let params = body.labels[label].params().to_vec();
        let caught: &[ValType] = if cleanup.with_ref { &[I32, ValType::EXNREF] } else { &[I32] };
        let (done, narrowed) = (body.label_like(label), body.new_label(&params, caught));
        let catches = &mut body.catch_lists[list];
        catches.pop();
        catches.push(Catch { tag: Some(self.cpp_tag), with_ref: cleanup.with_ref, label: narrowed });
        code.extend([Op::Block(done), Op::Block(narrowed)]);
        Narrowed { cleanup, done }
    }
}

fn end_table(body: &mut Body, code: &mut Code, Narrowed { cleanup, done }: Narrowed) {
    code.extend([Op::Br(done), Op::End]);
    if cleanup.with_ref {
        let exception = body.new_local(ValType::EXNREF);
        code.extend([Op::LocalSet(exception), Op::DROP, Op::LocalGet(exception)]);
    } else {
        code.push(Op::DROP);
    }
    code.extend([Op::Br(cleanup.label), Op::End]);
}

impl BodyPass for Bypass {
    fn applies_to(&self, function: &Subject) -> bool {
        function.summary().catches_all
    }

    fn run(&self, function: &mut Subject) -> Result<()> {
        let forwarders = find_forwarders(&function.body);
        let mut nesting = Nesting::new(&function.body, None);
        function.body.rewrite(|body, code, op| {
            let mut narrowed = None;
            if let Op::TryTable(label, list) = op
                && let Some(&cleanup @ Catch { tag: None, .. }) = body.catch_lists[list].last()
                && !forwarders.contains(cleanup.label)
            {
                narrowed = Some(self.begin_table(body, code, label, list, cleanup));
            }
            match op {
                Op::CatchAll => code.extend([Op::Catch(self.cpp_tag), Op::DROP]),
                _ => code.push(op),
            }
            if let Some(narrowed) = nesting.step(op, |_| narrowed).and_then(|closed| closed.data) {
                end_table(body, code, narrowed);
            }
        });
        Ok(())
    }
}

/// The labels that only throw the exception on. They are how `try_table` spells `delegate`.
fn find_forwarders(body: &Body) -> IdSet<Label> {
    let mut forwarders = IdSet::default();
    let mut nesting = Nesting::new(body, ());
    for (op, next) in body.ops().zip(body.ops().skip(1)) {
        if let Some(closed) = nesting.step(op, |_| ())
            && next == Op::ThrowRef
        {
            forwarders.insert(closed.label);
        }
    }
    forwarders
}

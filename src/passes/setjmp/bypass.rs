//! Keeps `longjmp` out of C++ cleanups.
//!
//! LLVM runs destructors, and calls `std::terminate` for `noexcept`, from `catch_all` arms, which
//! a `longjmp` enters too. Natively it enters neither. Each such arm is narrowed to C++ exceptions.

use crate::wasm::{Body, Catch, I32, Label, Op, ValType};

pub fn run(body: &mut Body, cpp_tag: u32) {
    let forwarders = find_forwarders(body);
    // For each open construct: the cleanup that a `try_table` had, and the block around both.
    let mut open: Vec<Option<(Catch, Label)>> = Vec::new();
    body.rewrite(|body, code, op| match op {
        Op::CatchAll => code.extend([Op::Catch(cpp_tag), Op::DROP]),
        Op::TryTable(label, list) => {
            let last = body.catch_lists[list as usize].last().copied();
            let cleanup = last.filter(|catch| catch.tag.is_none() && !forwarders[catch.label]);
            open.push(cleanup.map(|cleanup| {
                let params = body.labels[label].params().to_vec();
                let caught: &[ValType] = if cleanup.with_ref { &[I32, ValType::EXNREF] } else { &[I32] };
                let (done, narrowed) = (body.label_like(label), body.new_label(&params, caught));
                let catches = &mut body.catch_lists[list as usize];
                catches.pop();
                catches.push(Catch { tag: Some(cpp_tag), with_ref: cleanup.with_ref, label: narrowed });
                code.extend([Op::Block(done), Op::Block(narrowed)]);
                (cleanup, done)
            }));
            code.push(op);
        }
        _ => {
            code.push(op);
            open.extend(op.opens().map(|_| None));
            if op.closes()
                && let Some(Some((cleanup, done))) = open.pop()
            {
                let exception = cleanup.with_ref.then(|| body.new_local(ValType::EXNREF));
                code.extend([Op::Br(done), Op::End]);
                code.extend(
                    exception
                        .map(Op::LocalSet)
                        .into_iter()
                        .chain([Op::DROP])
                        .chain(exception.map(Op::LocalGet)),
                );
                code.extend([Op::Br(cleanup.label), Op::End]);
            }
        }
    });
}

/// The labels that only throw the exception on. They are how `try_table` spells `delegate`.
fn find_forwarders(body: &Body) -> Vec<bool> {
    let mut forwards = vec![false; body.labels.len()];
    let mut open = Vec::new();
    for pair in body.instrs.windows(2) {
        open.extend(pair[0].op.opens());
        if pair[0].op.closes()
            && let Some(label) = open.pop()
        {
            forwards[label] = pair[1].op == Op::ThrowRef;
        }
    }
    forwards
}

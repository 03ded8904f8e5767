//! Tests of what clang's output seldom shows. `tests/sources` runs repaired code.

use super::function::Function;
use super::instruction::Instruction;
use super::{Hazard, repair};

const HEADER: &str = "define void @f(i1 %0) personality ptr @__gxx_wasm_personality_v0 {";

/// A `catchswitch` at `pad`, whose handler goes on to `next`.
fn catch(next: &str) -> String {
    format!(
        "pad:\n  %switch = catchswitch within none [label %catch] unwind to caller\n\
         catch:\n  %token = catchpad within %switch [ptr null]\n  catchret from %token to label %{next}"
    )
}

fn invoke(next: &str) -> String {
    format!("  invoke void @g()\n          to label %{next} unwind label %pad")
}

fn hazards(body: &str) -> Vec<Hazard> {
    let text = format!("{HEADER}\n{body}");
    let function = Function::parse(&text).unwrap();
    Hazard::IN_IR.into_iter().filter(|hazard| hazard.is_in(&function)).collect()
}

#[test]
fn a_try_in_a_plain_loop_is_left_alone() {
    let body = format!("  br label %head\nhead:\n{}\n{}", invoke("head"), catch("head"));
    assert_eq!(hazards(&body), []);
    assert_eq!(repair(&format!("\n{HEADER}\n{body}\n}}\n"), &[]).unwrap().module, None);
}

#[test]
fn a_cycle_must_have_one_entry_that_is_no_pad() {
    let entered_at_pad =
        format!("{}\nagain:\n{}\ndone:\n  ret void\n{}", invoke("done"), invoke("done"), catch("again"));
    assert_eq!(hazards(&entered_at_pad), [Hazard::Cycles]);
    let entered_twice =
        format!("  br i1 %0, label %a, label %b\na:\n{}\nb:\n{}\n{}", invoke("b"), invoke("a"), catch("a"));
    assert_eq!(hazards(&entered_twice), [Hazard::Cycles]);
}

#[test]
fn quoted_text_is_not_taken_for_syntax() {
    let invoke = Instruction::parse(
        "  %\"a = b\" = invoke i32 asm unwind \"label %x, [\", \"=r\"() [ \"funclet\"(token %7) ]\n    \
         to label %\"next one\" unwind label %9, !dbg !3",
    );
    assert_eq!((invoke.result, invoke.opcode), (Some("%\"a = b\""), "invoke"));
    assert_eq!(invoke.labels().collect::<Vec<_>>(), ["\"next one\"", "9"]);
    assert_eq!((invoke.unwind_label(), invoke.funclet()), (Some("9"), Some("%7")));
    assert_eq!(invoke.location(), ", !dbg !3");
}

#[test]
fn a_phi_may_hold_arrays() {
    let phi = Instruction::parse("  %3 = phi [2 x i8] [ [i8 1, i8 2], %1 ], [ c\"], \", %\"b ]\" ], !dbg !4");
    let phi = phi.as_phi().unwrap();
    assert_eq!(phi.head, "  %3 = phi [2 x i8] ");
    assert_eq!(phi.incoming, [("[i8 1, i8 2]", "1"), ("c\"], \"", "\"b ]\"")]);
}

#[test]
fn what_cannot_be_repaired_is_named() {
    let windows_catch = catch("again").replace("[label %catch]", "[label %catch, label %catch]");
    let module =
        format!("\n{HEADER}\n{}\nagain:\n{}\n{windows_catch}\n}}\n", invoke("again"), invoke("again"));
    let error = format!("{:#}", repair(&module, &[]).err().unwrap());
    assert!(error.contains("`f`") && error.contains("several handlers"), "{error}");
}

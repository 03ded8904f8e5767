//! The faster operators do what those they replace do: to memory, and in when they trap.

use anyhow::{Result, ensure};
use libtest_mimic::Trial;
use lind_cc::Options;

use crate::oracle::{Schedule, Subject, Value};
use crate::passes;

pub fn trials() -> Vec<Trial> {
    crate::plain_trials![
        "operators",
        copies_of_every_size_and_overlap_agree,
        fills_of_every_size_agree,
        atomic_stores_of_every_width_agree,
        another_memory_is_left_alone,
    ]
}

const END: i32 = 1 << 16;
/// At the start, across the end of the memory, and across the end of the address space.
const ADDRESSES: [i32; 11] = [0, 3, END - 70, END - 33, END - 9, END - 1, END, END + 1, -65, -20, -1];

/// Runs `code` on each triple of parameters, before and after the pass, and returns the new text.
fn compare(code: &str, calls: impl IntoIterator<Item = [i32; 3]>) -> Result<String> {
    let input = wat::parse_str(format!(
        r#"(module (memory 1) (memory 1)
             (func (export "scramble") (local $at i32)
               (loop (i32.store8 (i32.and (i32.sub (local.get $at) (i32.const 125)) (i32.const 0xffff)) (local.get $at))
                     (br_if 0 (i32.ne (local.tee $at (i32.add (local.get $at) (i32.const 1))) (i32.const 256)))))
             (func (export "run") (param i32 i32 i32) {code}))"#
    ))?;
    let output = passes::run(&input, &Options { faster_operators: true, ..Options::default() })?;
    let mut machines =
        [Subject::new(&input)?.start(Schedule::NEVER)?, Subject::new(&output)?.start(Schedule::NEVER)?];
    for args in calls {
        let [before, after] = machines.each_mut().map(|machine| {
            machine.call("scramble", &[])?;
            anyhow::Ok((machine.call("run", &args.map(Value::I32))?, machine.memories()))
        });
        ensure!(before? == after?, "`{code}` differs on {args:?}");
    }
    wasmprinter::print_bytes(output)
}

fn with_each_size(pairs: impl IntoIterator<Item = (i32, i32)>) -> impl Iterator<Item = [i32; 3]> {
    pairs.into_iter().flat_map(|(first, second)| (0..=70).chain([-1]).map(move |size| [first, second, size]))
}

const PARAMS: &str = "(local.get 0) (local.get 1) (local.get 2)";

fn copies_of_every_size_and_overlap_agree() -> Result<()> {
    let overlapping = [1, 7, 8, 9, 31, 33, 63].into_iter().flat_map(|gap| [(0, gap), (gap, 0)]);
    let at_edges = ADDRESSES.into_iter().flat_map(|address| [(address, 40), (40, address)]);
    let text = compare(&format!("(memory.copy {PARAMS})"), with_each_size(overlapping.chain(at_edges)))?;
    ensure!(text.contains("call $__lind_cc_copy"));
    Ok(())
}

fn fills_of_every_size_agree() -> Result<()> {
    let pairs = ADDRESSES.into_iter().flat_map(|address| [0, 0x1f5, -1].map(|byte| (address, byte)));
    ensure!(
        compare(&format!("(memory.fill {PARAMS})"), with_each_size(pairs))?.contains("call $__lind_cc_fill")
    );
    Ok(())
}

fn atomic_stores_of_every_width_agree() -> Result<()> {
    for (ty, widths) in [("i32", &["", "8", "16"][..]), ("i64", &["", "8", "16", "32"])] {
        for width in widths {
            let code = format!("({ty}.atomic.store{width} offset=8 (local.get 0) ({ty}.const -0x1020304))");
            let text =
                compare(&code, [0, 1, 2, 4, END - 12, END - 9, END, -8].map(|address| [address, 0, 0]))?;
            ensure!(!text.contains("atomic.store"));
        }
    }
    Ok(())
}

fn another_memory_is_left_alone() -> Result<()> {
    let code = format!(
        "(memory.copy 1 0 {PARAMS}) (memory.copy 0 1 (local.get 1) (local.get 2) (local.get 2))
         (memory.fill 1 (local.get 2) (local.get 1) (local.get 2)) (i32.atomic.store 1 (local.get 0) (local.get 1))"
    );
    ensure!(!compare(&code, [[0, 100, 16]])?.contains("call"));
    Ok(())
}

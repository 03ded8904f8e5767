//! Keeps exceptions from piling up variable-length arrays on the stack.
//!
//! Clang frees such an array on every way out of its scope but a throw, and optimised IR no longer
//! shows where the scope ends. But once its `alloca` runs again, the earlier array is certainly dead.
//! So if that one is still on the stack, the new one takes its place:
//!
//! ```text
//! %vla = alloca T, n   becomes   %more = alloca i8, whatever the earlier array lacks
//!                                %vla = the earlier array if it is large enough, else %more
//! ```
//!
//! A block from `alloca()` lives on, and only the name of the value tells it from an array.

use anyhow::{Context, Result};

use super::function::Function;
use super::instruction::{Instruction, without_metadata};

const STACK_SAVE: &str = "@llvm.stacksave.p0";

/// What rewritten code calls, each with the text that adds it to a module.
pub const SUPPORT: [(&str, &str); 2] = [
    (STACK_SAVE, "declare ptr @llvm.stacksave.p0()\n"),
    ("@__lind_cc_forget_arrays", include_str!("arrays.ll")),
];

/// The allocations that can run again after an exception has been caught.
pub fn repeated_allocations<'f>(function: &'f Function) -> impl Iterator<Item = &'f Instruction<'f>> {
    let allocates = later_allocations(function).next().is_some();
    let pads =
        (0..function.blocks.len()).filter(|&block| allocates && function.blocks[block].pad().is_some());
    let blocks = function.reachable_from(pads.collect()).into_iter().map(|block| &function.blocks[block]);
    blocks.flat_map(|block| &block.instructions).filter(|instruction| instruction.opcode == "alloca")
}

fn later_allocations<'f>(function: &'f Function) -> impl Iterator<Item = &'f Instruction<'f>> {
    let instructions = function.blocks[1..].iter().flat_map(|block| &block.instructions);
    instructions.filter(|instruction| instruction.opcode == "alloca")
}

/// Clang calls each `vla`, to which LLVM adds numbers and suffixes.
pub fn is_array(allocation: &Instruction) -> bool {
    let suffix = allocation.result.and_then(|name| name.strip_prefix("%vla"));
    suffix.is_some_and(|suffix| suffix.chars().next().is_none_or(|next| next == '.' || next.is_ascii_digit()))
}

/// Returns the new text of a flattened function, in which calls need no funclet.
pub fn reuse(function: &Function) -> Result<String> {
    let records = later_allocations(function).filter(|allocation| is_array(allocation)).count();
    let mut lines = vec![function.header.to_owned()];
    let (mut allocations, mut arrays) = (0, 0);
    for (index, block) in function.blocks.iter().enumerate() {
        lines.extend(block.label.map(|label| format!("{label}:")));
        if index == 0 {
            lines.push(format!("  %lind.arrays = alloca [{records} x [4 x i32]]"));
            lines.push(format!("  store [{records} x [4 x i32]] zeroinitializer, ptr %lind.arrays"));
        }
        for instruction in &block.instructions {
            if index == 0 || instruction.opcode != "alloca" {
                lines.push(instruction.text.to_owned());
                continue;
            }
            allocations += 1;
            let name = format!("%lind.alloca.{allocations}");
            lines.push(format!("  {name}.bottom = call ptr {STACK_SAVE}()"));
            lines.push(format!(
                "  call void @__lind_cc_forget_arrays(ptr %lind.arrays, i32 {}, ptr {name}.bottom)",
                2 * records
            ));
            if is_array(instruction) {
                lines.push(allocate_array(instruction, &name, arrays).context("an alloca cannot be read")?);
                arrays += 1;
            } else {
                lines.push(instruction.text.to_owned());
            }
        }
    }
    Ok(lines.join("\n"))
}

/// The values that this adds have names that begin with `name`.
fn allocate_array(array: &Instruction, name: &str, record: usize) -> Option<String> {
    let (_, operands) = without_metadata(array.text).split_once("= alloca ")?;
    let (ty, alignment) = operands.rsplit_once(", align ")?;
    // A comma within a type has a closing bracket after it.
    let with_count = ty.rsplit_once(", ").filter(|(_, count)| !count.ends_with(['}', ']', '>']));
    let (ty, count) = with_count.unwrap_or((ty, "i32 1"));
    let result = array.result?;
    let lines = [
        format!("{name}.end = getelementptr {ty}, ptr null, {count}"),
        format!("{name}.size = ptrtoint ptr {name}.end to i32"),
        format!("{name}.record = getelementptr [4 x i32], ptr %lind.arrays, i32 {record}"),
        format!(
            "{name}.lack = call i32 @__lind_cc_array_lacks(ptr {name}.record, ptr {name}.bottom, i32 {name}.size)"
        ),
        format!("{name}.more = alloca i8, i32 {name}.lack, align {alignment}"),
        format!(
            "{result} = call ptr @__lind_cc_place_array(ptr {name}.record, ptr {name}.more, i32 {name}.lack)"
        ),
    ];
    Some(lines.map(|line| format!("  {line}{}", array.location())).join("\n"))
}

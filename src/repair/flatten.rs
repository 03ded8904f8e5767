//! Turns a function's exception handlers into ordinary code.
//!
//! ```text
//!   invoke @f() unwind %pad              invoke @f() unwind %stub
//!                                      stub: catchswitch; catchpad; %e = the exception; catchret to %pad
//! pad: %x = phi …                      pad:  %x = phi …
//!   cleanuppad                           %exception = phi [%e, %stub] …
//!   CLEANUP                              CLEANUP
//!   cleanupret to caller                 call @rethrow(%exception)
//! ```
//!
//! Each `invoke` gets a *stub* of its own, which catches a C++ exception and leaves at once. A stub has
//! one predecessor, so it needs no phi and is the entry of no cycle, and no stub lies within another.
//! What was a pad is then a block like any other, with which the back end has no trouble.
//!
//! No value changes and no path is added, so the IR stays in SSA form. A `longjmp` enters no stub.

use anyhow::{Context, Result, bail};
use rustc_hash::FxHashMap;

use super::function::{BlockIndex, Function};
use super::instruction::{Instruction, without_metadata};
use super::{LANDING_PAD_PERSONALITIES, WASM_PERSONALITY};

const GET_EXCEPTION: &str = "@llvm.wasm.get.exception";
const GET_SELECTOR: &str = "@llvm.wasm.get.ehselector";
const LLVM_RETHROW: &str = "@llvm.wasm.rethrow";
/// Throws a caught exception on. It is a function because LLVM cannot `invoke` its intrinsic.
const RETHROW: &str = "@__lind_cc_rethrow";
const MAY_JUMP: &str = "@__lind_cc_may_jump";

/// The functions that flattened code calls, each with the text that adds it to a module.
pub const SUPPORT: [(&str, &str); 6] = [
    (WASM_PERSONALITY, "declare i32 @__gxx_wasm_personality_v0(...)\n"),
    (GET_EXCEPTION, "declare ptr @llvm.wasm.get.exception(token)\n"),
    (GET_SELECTOR, "declare i32 @llvm.wasm.get.ehselector(token)\n"),
    ("@llvm.wasm.throw", "declare void @llvm.wasm.throw(i32, ptr)\n"),
    (
        RETHROW,
        "define internal void @__lind_cc_rethrow(ptr %exception) noinline \"target-features\"=\"+exception-handling\" {\n  \
         call void @llvm.wasm.throw(i32 0, ptr %exception)\n  unreachable\n}\n",
    ),
    (MAY_JUMP, "define internal void @__lind_cc_may_jump() noinline {\n  ret void\n}\n"),
];

/// The clauses of a `catchpad` that takes every C++ exception, and so needs no selector.
const CATCH_ALL: &str = "ptr null";

/// A block that exceptions unwind to.
struct Handler {
    /// The types that it tells apart, as the clauses of a `catchpad`.
    clauses: String,
    arrivals: Vec<Arrival>,
}

/// An edge to a handler, as it is after flattening.
struct Arrival {
    /// Where the edge began before.
    origin: BlockIndex,
    /// The block that it comes from now.
    label: String,
    exception: String,
    selector: String,
}

struct Flattener<'a> {
    function: &'a Function<'a>,
    handlers: FxHashMap<BlockIndex, Handler>,
    /// The handler that each pad's token belongs to.
    tokens: FxHashMap<&'a str, BlockIndex>,
    calls_setjmp: bool,
}

/// Returns the function's new text, up to its last instruction.
pub fn flatten(function: &Function) -> Result<String> {
    let mut flattener = Flattener::new(function)?;
    // The terminators come first, since a handler's phis list the edges that they make.
    let terminators: Vec<String> =
        (0..function.blocks.len()).map(|block| flattener.terminator(block)).collect::<Result<_>>()?;
    let use_wasm_personality = |header: String, other: &&str| header.replace(other, WASM_PERSONALITY);
    let mut lines = vec![LANDING_PAD_PERSONALITIES.iter().fold(function.header.into(), use_wasm_personality)];
    for (index, (block, terminator)) in function.blocks.iter().zip(terminators).enumerate() {
        lines.extend(block.label.map(|label| format!("{label}:")));
        lines.extend(flattener.exception_phis(index));
        for instruction in &block.instructions[..block.instructions.len() - 1] {
            lines.extend(flattener.instruction(index, instruction)?);
        }
        lines.push(terminator);
    }
    Ok(lines.join("\n"))
}

impl<'a> Flattener<'a> {
    fn new(function: &'a Function<'a>) -> Result<Self> {
        let (mut handlers, mut tokens) = (FxHashMap::default(), FxHashMap::default());
        for (index, block) in function.blocks.iter().enumerate() {
            let Some(mut pad) = block.pad() else { continue };
            let clauses = match pad.opcode {
                "catchpad" => continue,
                "catchswitch" => {
                    let catches: Vec<_> =
                        pad.labels().filter(|&label| Some(label) != pad.unwind_label()).collect();
                    let [catch] = catches[..] else { bail!("a catchswitch has several handlers") };
                    pad = function.blocks[function.block_at(catch)].pad().context("a catchpad is missing")?;
                    pad.bracketed().first().context("a catchpad has no clauses")?.1.into()
                }
                "landingpad" => landing_pad_clauses(pad),
                _ => CATCH_ALL.into(),
            };
            handlers.insert(index, Handler { clauses, arrivals: Vec::new() });
            tokens.extend(pad.result.map(|token| (token, index)));
        }
        Ok(Self { function, handlers, tokens, calls_setjmp: function.calls_setjmp() })
    }

    fn handler_of(&self, token: Option<&str>) -> Result<BlockIndex> {
        token.and_then(|token| self.tokens.get(token).copied()).context("an instruction names no known pad")
    }

    fn handler_at(&mut self, label: &str) -> Result<&mut Handler> {
        self.handlers.get_mut(&self.function.block_at(label)).context("an exception unwinds to no pad")
    }

    /// The values that a handler gets in place of its pad's.
    fn exception_phis(&self, block: BlockIndex) -> Vec<String> {
        let Some(handler) = self.handlers.get(&block) else { return Vec::new() };
        let edges = |value: fn(&Arrival) -> &str| {
            edge_list(handler.arrivals.iter().map(|arrival| (value(arrival), arrival.label.as_str())))
        };
        vec![
            format!("  {} = phi ptr {}", exception(block), edges(|arrival| &arrival.exception)),
            format!("  {} = phi i32 {}", selector(block), edges(|arrival| &arrival.selector)),
        ]
    }

    /// What becomes of an instruction other than a terminator.
    fn instruction(&self, block: BlockIndex, instruction: &Instruction) -> Result<Option<String>> {
        let result = instruction.result.unwrap_or_default();
        let handler_in_argument = || self.handler_of(instruction.word_after("token"));
        Ok(Some(match instruction.opcode {
            "catchpad" | "cleanuppad" => return Ok(None),
            "landingpad" => format!(
                "  %lind.pair.{block} = insertvalue {{ ptr, i32 }} poison, ptr {}, 0\n  \
                 {result} = insertvalue {{ ptr, i32 }} %lind.pair.{block}, i32 {}, 1",
                exception(block),
                selector(block)
            ),
            "phi" if self.handlers.contains_key(&block) => self.redirect_phi(block, instruction)?,
            "call" if instruction.calls(GET_EXCEPTION) => {
                format!("  {result} = bitcast ptr {} to ptr", exception(handler_in_argument()?))
            }
            "call" if instruction.calls(GET_SELECTOR) => {
                format!("  {result} = bitcast i32 {} to i32", selector(handler_in_argument()?))
            }
            "call" => self.call(instruction)?,
            _ => instruction.text.to_owned(),
        }))
    }

    /// Gives a handler's phi the new edges. That from a `catchswitch` is gone: only an exception
    /// that is not C++'s took it.
    fn redirect_phi(&self, block: BlockIndex, instruction: &Instruction) -> Result<String> {
        let phi = instruction.as_phi().context("a phi cannot be read")?;
        let arrivals = &self.handlers[&block].arrivals;
        let edges = phi.incoming.iter().filter_map(|&(value, label)| {
            let found =
                arrivals.binary_search_by_key(&self.function.block_at(label), |arrival| arrival.origin);
            Some((value, arrivals[found.ok()?].label.as_str()))
        });
        Ok(format!("{}{}", phi.head, edge_list(edges)))
    }

    /// A `call` or `invoke`, taken out of its handler.
    fn call(&self, call: &Instruction) -> Result<String> {
        let Some(token) = call.funclet() else { return Ok(call.text.to_owned()) };
        let bundle = format!("\"funclet\"(token {token})");
        let mut text = call.text.to_owned();
        for form in [format!(" [ {bundle} ]"), format!("{bundle}, "), format!(", {bundle}")] {
            text = text.replace(&form, "");
        }
        if call.calls(LLVM_RETHROW) {
            let rethrow = format!("{RETHROW}(ptr {})", exception(self.handler_of(Some(token))?));
            text = text.replace(&format!("{LLVM_RETHROW}()"), &rethrow);
        }
        Ok(text)
    }

    /// What becomes of a block's terminator, followed by any blocks that it needs.
    fn terminator(&mut self, block: BlockIndex) -> Result<String> {
        let terminator = self.function.blocks[block].terminator();
        let location = terminator.location();
        let leave_with =
            |exception: &str| format!("  call void {RETHROW}(ptr {exception}){location}\n  unreachable");
        Ok(match (terminator.opcode, terminator.unwind_label()) {
            ("catchswitch" | "catchret", _) => {
                let target = terminator.labels().next().context("a catch leads nowhere")?;
                format!("  br label %{target}{location}")
            }
            ("invoke", Some(handler)) => {
                let invoke = self.call(terminator)?;
                let unwind = format!("unwind label %{handler}");
                let (before, after) = invoke.rsplit_once(&unwind).context("an invoke cannot be read")?;
                format!("{before}unwind label %{}{after}\n{}", stub_label(block), self.stub(block, handler)?)
            }
            ("cleanupret", next) => {
                let exception = exception(self.handler_of(terminator.word_after("from"))?);
                match next {
                    Some(handler) => self.pass_on(block, exception, handler)?,
                    None => leave_with(&exception),
                }
            }
            ("resume", _) => {
                let pair = without_metadata(terminator.text.trim_start().trim_start_matches("resume "));
                let exception = format!("%lind.resumed.{block}");
                format!("  {exception} = extractvalue {pair}, 0\n{}", leave_with(&exception))
            }
            _ => terminator.text.to_owned(),
        })
    }

    /// Takes an exception from the end of a cleanup to the next handler.
    fn pass_on(&mut self, block: BlockIndex, exception: String, label: &str) -> Result<String> {
        let cleanup = &self.function.blocks[block];
        let location = cleanup.terminator().location();
        let handler = self.handler_at(label)?;
        if handler.clauses == CATCH_ALL {
            let from = cleanup.label.context("the entry block ends a cleanup")?.to_owned();
            handler.arrivals.push(Arrival { origin: block, label: from, exception, selector: "0".into() });
            return Ok(format!("  br label %{label}{location}"));
        }
        // Only a catch can ask the personality routine which type matches.
        let stub = stub_label(block);
        Ok(format!(
            "  invoke void {RETHROW}(ptr {exception}) to label %{stub}.never unwind label %{stub}{location}\n\
             {stub}.never:\n  unreachable\n{}",
            self.stub(block, label)?
        ))
    }

    /// The blocks that catch for the `invoke` at the end of `block`, and go on to the handler at `label`.
    fn stub(&mut self, block: BlockIndex, label: &str) -> Result<String> {
        let stub = stub_label(block);
        let location = self.function.blocks[block].terminator().location();
        let calls_setjmp = self.calls_setjmp;
        let handler = self.handler_at(label)?;
        let mut arrival = Arrival {
            origin: block,
            label: format!("{stub}.catch"),
            exception: format!("%{stub}.exception"),
            selector: "0".into(),
        };
        let mut lines = vec![
            format!("{stub}:"),
            format!("  %{stub}.switch = catchswitch within none [label %{stub}.catch] unwind to caller"),
            format!("{stub}.catch:"),
            format!("  %{stub}.pad = catchpad within %{stub}.switch [{}]{location}", handler.clauses),
            format!("  {} = call ptr {GET_EXCEPTION}(token %{stub}.pad){location}", arrival.exception),
        ];
        if handler.clauses != CATCH_ALL {
            arrival.selector = format!("%{stub}.selector");
            lines.push(format!(
                "  {} = call i32 {GET_SELECTOR}(token %{stub}.pad){location}",
                arrival.selector
            ));
        }
        if calls_setjmp {
            // A `longjmp` passes the stub on its way to the handler of `setjmp`. The back end only knows
            // of that edge if the stub has a call that might jump too.
            lines.push(format!("  call void {MAY_JUMP}() [ \"funclet\"(token %{stub}.pad) ]{location}"));
        }
        lines.push(format!("  catchret from %{stub}.pad to label %{label}{location}"));
        handler.arrivals.push(arrival);
        Ok(lines.join("\n"))
    }
}

/// The types that a `landingpad` catches. The code after it passes any other exception on.
///
/// A `filter` is a dynamic exception specification, which clang ignores on WebAssembly in any case.
fn landing_pad_clauses(pad: &Instruction) -> String {
    let clauses = pad.text.lines().filter_map(|line| line.trim_start().strip_prefix("catch "));
    let types: Vec<&str> = clauses.map(without_metadata).collect();
    if types.is_empty() { CATCH_ALL.into() } else { types.join(", ") }
}

fn stub_label(block: BlockIndex) -> String {
    format!("lind.stub.{block}")
}

fn exception(handler: BlockIndex) -> String {
    format!("%lind.exception.{handler}")
}

fn selector(handler: BlockIndex) -> String {
    format!("%lind.selector.{handler}")
}

/// The operands of a phi.
fn edge_list<'a>(edges: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    edges.map(|(value, label)| format!("[ {value}, %{label} ]")).collect::<Vec<_>>().join(", ")
}

//! Runs the post-link passes on a module, in the order of [`table`].
//!
//! Every function is decoded once to learn who calls whom, and again to be transformed and encoded
//! on its own: keeping the decoded form would take seven times the room of the code.
//! The output does not depend on the number of threads.

mod history;
mod options;
mod report;
mod schedule;
mod table;
mod workers;

pub use options::{Casts, Exceptions, Link, Options, Strip};
pub use report::{Report, Timings};

use crate::dwarf::{self, AddressMap, StackHeights, Task};
use crate::error::{Error, Result, refuse};
use crate::passes::{Subject, merge_locals};
use crate::wasm::{
    self, CodeSection, EncodedFunction, FunctionId, FunctionSource, IdVec, Module, Numbering, Output, custom,
};
use schedule::Schedule;
use workers::Workers;

/// Processes the module `input` on up to `threads` threads.
///
/// ```
/// use lind_cc::{Exceptions, Options, Report};
///
/// let input = wat::parse_str("(module (tag) (func try throw 0 catch 0 end))")?;
/// let options = Options { exceptions: Exceptions::Translate, ..Options::default() };
/// let output = lind_cc::process(&input, &options, 1, &mut Report::default())?;
/// assert!(wasmprinter::print_bytes(output.to_vec())?.contains("try_table"));
/// # anyhow::Ok(())
/// ```
///
/// # Errors
///
/// If the input is invalid, or a function cannot be transformed correctly.
pub fn process<'a>(
    input: &'a [u8],
    options: &Options,
    threads: usize,
    report: &mut Report,
) -> Result<Output<'a>> {
    let mut module = Module::parse(input)?;
    if options.link.is_some() {
        module.customs.retain(|custom| !custom::is_for_linker(custom.name));
    } else if module.custom(custom::LINKING).is_some() {
        refuse!("this is an object file, which must be linked first");
    }
    let options = &history::remaining(&module, options)?;
    history::mark(&mut module, options);
    let link_name = options.link.as_ref().map(|link| link.name.clone().into());
    module.name = link_name.or(module.name.take()).or_else(|| options.default_name.clone().map(Into::into));
    report.timings.end_phase("read sections");

    let workers = Workers::new(threads, input.len());
    let schedule = Schedule::prepare(&mut module, options, &workers, report)?;
    let numbering = Numbering::new(&module);
    report.timings.end_phase("decode and analyse");

    module.customs.retain(|c| {
        !(custom::goes_stale(c.name) || custom::is_dwarf(c.name) && options.strip >= Strip::Debug)
    });
    let has_dwarf = module.customs.iter().any(|custom| custom::is_dwarf(custom.name));
    let transformed = workers.map(module.function_indices().collect(), |function| {
        transform(&module, &numbering, &schedule, function, has_dwarf)
            .map_err(|cause| module.blame(function, cause))
    })?;
    let mut encoded = IdVec::default();
    for Transformed { code, remarks } in transformed {
        let function = encoded.push(code);
        if let Some(remarks) = remarks {
            let name = module.describe(function);
            report
                .warnings
                .extend(remarks.warnings.iter().map(|warning| format!("in function `{name}`: {warning}")));
            report.dump.push_str(&remarks.dump);
        }
    }
    encode_helpers(&module, &numbering, &mut encoded)?;
    report.timings.end_phase("transform and encode");

    let (code, addresses) = lay_out(&mut module, &numbering, encoded, report)?;
    let mut debug_sections = Vec::new();
    if has_dwarf {
        match dwarf::rewrite(&mut module, &numbering, &addresses, |tasks| workers.map(tasks, Task::run)) {
            Ok(sections) => debug_sections = sections,
            Err(fault) => report.warnings.push(format!("debug information was dropped: {fault}")),
        }
        report.timings.end_phase("rewrite debug information");
    }
    if options.strip == Strip::All {
        module.forget_names();
    }
    let output = wasm::write(module, &numbering, code, debug_sections)?;
    report.timings.end_phase("assemble");
    if options.verify {
        let verdict = wasmparser::Validator::new_with_features(wasm::FEATURES).validate_all(&output.to_vec());
        verdict
            .map_err(|error| Error::Unsupported(format!("internal error: the output is invalid: {error}")))?;
        report.timings.end_phase("verify");
    }
    Ok(output)
}

#[derive(Default)]
struct Transformed {
    code: EncodedFunction,
    /// Few functions have any, and a module may have a million functions.
    remarks: Option<Box<Remarks>>,
}

struct Remarks {
    warnings: Vec<&'static str>,
    dump: String,
}

/// Takes one function from the input, through the passes, to its bytes.
fn transform(
    module: &Module,
    numbering: &Numbering,
    schedule: &Schedule,
    function: FunctionId,
    has_dwarf: bool,
) -> Result<Transformed> {
    if !module.functions[function].is_transformed() {
        return Ok(Transformed::default());
    }
    let mut subject = Subject::new(module, function, wasm::decode(module, function)?);
    let heights = has_dwarf.then(|| StackHeights::before_passes(module, &subject.body));
    let first_moved_local = merge_locals::first_moved(&subject.body);
    let dump = schedule.run(&mut subject)?;

    let Subject { body, warnings, .. } = subject;
    let mut code = wasm::encode(module, numbering, &body, has_dwarf)?;
    if let Some((moves, heights)) = code.moves.as_mut().zip(heights) {
        moves.stack_changes = heights.changes(module, &body);
        moves.first_moved_local = first_moved_local;
    }
    let has_remarks = !warnings.is_empty() || !dump.is_empty();
    Ok(Transformed { code, remarks: has_remarks.then(|| Box::new(Remarks { warnings, dump })) })
}

/// Encodes the helpers that are used. One may use an earlier one, so they go last to first.
fn encode_helpers(
    module: &Module,
    numbering: &Numbering,
    encoded: &mut IdVec<FunctionId, EncodedFunction>,
) -> Result<()> {
    for function in module.function_indices().rev() {
        if let FunctionSource::Helper(body) = &module.functions[function].source {
            encoded[function] = if numbering.is_used(function) {
                wasm::encode(module, numbering, body, false).map_err(|cause| module.blame(function, cause))?
            } else {
                EncodedFunction::stub()
            };
        }
    }
    Ok(())
}

/// Puts the bodies in their final order, and notes where each input function went.
fn lay_out(
    module: &mut Module,
    numbering: &Numbering,
    mut encoded: IdVec<FunctionId, EncodedFunction>,
    report: &mut Report,
) -> Result<(CodeSection, AddressMap)> {
    let defined: Vec<FunctionId> = numbering
        .functions
        .order
        .iter()
        .copied()
        .filter(|&function| module.function_import(function).is_none())
        .collect();
    let mut code = CodeSection::new(defined.len());
    let mut addresses = AddressMap::new(module.code_start);
    let mut sizes = Vec::with_capacity(defined.len());
    for function in defined {
        let mut body = std::mem::take(&mut encoded[function]);
        body.resolve_types(module)?;
        let new = code.add(&mut body);
        let old = match &module.functions[function].source {
            FunctionSource::Input(input, _) => input.range(),
            _ => 0..0,
        };
        sizes.push((function, old.len(), new.len()));
        if let Some(moves) = body.moves {
            addresses.add_function(old, new, moves);
        }
    }
    report.record_sizes(sizes, |function| module.describe(function));
    Ok((code, addresses))
}

//! Runs the post-link passes on a module.
//!
//! Every function is decoded once to learn who calls whom, and again to be transformed and encoded
//! on its own: keeping the decoded form would take seven times the room of the code.
//! The output does not depend on the number of threads.

mod options;
mod passes;
mod report;
mod workers;

pub use options::{Casts, Exceptions, Link, Options, Strip};
pub use report::{Report, Timings};

use crate::analysis::{CallGraph, Summary};
use crate::dwarf::{self, AddressMap, StackHeights, Task};
use crate::error::{Error, Result, refuse};
use crate::passes::{casts, entry, exports, symbols};
use crate::wasm::{self, CodeSection, EncodedFunction, FunctionSource, Module, Numbering, Output, custom};
use passes::Passes;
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
    if module.custom(custom::LINKING).is_some() {
        refuse!("this is an object file, which must be linked first");
    }
    let options = &passes::remaining(&module, options)?;
    edit_interface(&mut module, options)?;
    report.timings.end_phase("read sections");

    let workers = Workers::new(threads, input.len());
    let mut graph = CallGraph::default();
    summarize(&workers, &module, &mut graph)?;
    report.timings.end_phase("decode and validate");

    if let Some(link) = options.link.as_ref().filter(|_| graph.any(|summary| summary.catches_all)) {
        exports::declare_cpp_tag(&mut module, link.imports_cpp_tag);
    }
    let passes = Passes::prepare(&mut module, &mut graph, options, |module, graph| {
        summarize(&workers, module, graph)
    })?;
    // With many small functions, it is a large part of the memory.
    drop(graph);
    let numbering = Numbering::new(&module);
    report.timings.end_phase("analyse");

    module.customs.retain(|c| {
        !(custom::goes_stale(c.name) || custom::is_dwarf(c.name) && options.strip >= Strip::Debug)
    });
    let has_dwarf = module.customs.iter().any(|custom| custom::is_dwarf(custom.name));
    let results = workers.map(module.function_indices().collect(), |function| {
        let transform = || {
            let mut body = wasm::decode(&module, function)?;
            let heights = has_dwarf.then(|| StackHeights::before_passes(&module, &body));
            let warning = passes.run(&module, function, &mut body)?;
            let mut code = wasm::encode(&module, &numbering, &body, has_dwarf)?;
            if let Some((moves, heights)) = code.moves.as_mut().zip(heights) {
                moves.stack_changes = heights.changes(&module, &body);
            }
            Ok((code, warning))
        };
        match module.functions[function as usize].source {
            FunctionSource::Input(..) | FunctionSource::Generated(_) => {
                transform().map_err(|cause| module.blame(function, cause))
            }
            _ => Ok(Default::default()),
        }
    })?;
    for (function, (_, warning)) in (0..).zip(&results) {
        report
            .warnings
            .extend(warning.map(|warning| format!("in function `{}`: {warning}", module.describe(function))));
    }
    let mut encoded: Vec<_> = results.into_iter().map(|(code, _)| code).collect();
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

/// Settles the module's name, imports and exports, on which the analysis depends.
fn edit_interface(module: &mut Module, options: &Options) -> Result<()> {
    if let Some(link) = &options.link {
        module.name = Some(link.name.clone().into());
        entry::bind_main(module)?;
        if let Some(dylink) = module.dylink()? {
            module.set_dylink(&dylink.with_needed(link.needed.clone(), link.run_paths.clone()));
            symbols::bind_own_functions(module);
            casts::imports::adapt_imports(module, &link.import_types);
        }
        symbols::localize(module, &link.hidden)?;
    }
    if options.for_lind {
        exports::add_loader_exports(module)?;
    }
    if module.name.is_none() {
        module.name = options.default_name.clone().map(Into::into);
    }
    symbols::rename_shadowed(module, &options.shadowed);
    Ok(())
}

/// Adds the functions that the graph does not have yet.
fn summarize(workers: &Workers, module: &Module, graph: &mut CallGraph) -> Result<()> {
    let new = module.function_indices().skip(graph.summaries.len());
    let summaries =
        workers.map(new.collect(), |function| match module.functions[function as usize].source {
            FunctionSource::Input(..) | FunctionSource::Generated(_) => wasm::decode(module, function)
                .map(|body| Summary::of(module, &body))
                .map_err(|cause| module.blame(function, cause)),
            _ => Ok(Summary::default()),
        })?;
    // The first batch is nearly all of them. A copy of it would stay in the allocator's hands.
    match graph.summaries.is_empty() {
        true => graph.summaries = summaries,
        false => graph.summaries.extend(summaries),
    }
    Ok(())
}

/// Encodes the helpers that are used. One may use an earlier one, so they go last to first.
fn encode_helpers(module: &Module, numbering: &Numbering, encoded: &mut [EncodedFunction]) -> Result<()> {
    for function in module.function_indices().rev() {
        if let FunctionSource::Helper(body) = &module.functions[function as usize].source {
            encoded[function as usize] = match numbering.is_used(function) {
                true => wasm::encode(module, numbering, body, false)
                    .map_err(|cause| module.blame(function, cause))?,
                false => EncodedFunction::stub(),
            };
        }
    }
    Ok(())
}

/// Puts the bodies in their final order, and notes where each input function went.
fn lay_out(
    module: &mut Module,
    numbering: &Numbering,
    mut encoded: Vec<EncodedFunction>,
    report: &mut Report,
) -> Result<(CodeSection, AddressMap)> {
    let defined: Vec<u32> =
        numbering.functions.order.iter().copied().filter(|&f| module.function_import(f).is_none()).collect();
    let mut code = CodeSection::new(defined.len());
    let mut addresses = AddressMap::new(module.code_start);
    let mut sizes = Vec::with_capacity(defined.len());
    for function in defined {
        let mut body = std::mem::take(&mut encoded[function as usize]);
        body.resolve_types(module)?;
        let new = code.add(&mut body);
        let old = match &module.functions[function as usize].source {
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

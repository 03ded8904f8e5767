//! Prepares the passes that a run wants, and takes one function through them.
//!
//! With [`Options::verify`], a body is checked after every pass that works on it, so that a fault
//! names its pass. With [`Options::dump`], it is printed there too.

use std::fmt::Write;

use super::table::{HandedOn, ON_INPUT, ON_OUTPUT, PASSES, Property, ROW, Row, Setup};
use super::workers::Workers;
use super::{Options, Report};
use crate::analysis::{self, CallGraph, Node};
use crate::error::{Result, refuse};
use crate::passes::{BodyPass, Subject};
use crate::wasm::{self, FunctionId, IdSet, Module, Op};

pub struct Schedule<'o> {
    options: &'o Options,
    steps: Vec<Step>,
}

struct Step {
    name: &'static str,
    pass: Box<dyn BodyPass>,
    /// What holds once the pass has run.
    properties: Vec<Property>,
}

impl<'o> Schedule<'o> {
    /// Lets each pass add what it needs to the module.
    pub fn prepare(
        module: &mut Module,
        options: &'o Options,
        workers: &Workers,
        report: &mut Report,
    ) -> Result<Self> {
        let excluded = find_matching(module, &options.exclude);
        let (graph, handed_on) = (CallGraph::default(), HandedOn::default());
        let mut setup = Setup { module, options, report, graph, excluded, handed_on };
        let mut properties = ON_INPUT.to_vec();
        let mut steps = Vec::new();
        for row in PASSES.iter().filter(|row| (row.is_wanted)(options)) {
            if row.needs.contains(&Property::Graph) {
                update_graph(workers, setup.module, &mut setup.graph)?;
            }
            advance(&mut properties, row)?;
            if let Some(pass) = (row.prepare)(&mut setup)? {
                steps.push(Step { name: row.name, pass, properties: properties.clone() });
            }
            if row.invalidates.contains(&Property::Graph) {
                setup.graph = CallGraph::default();
            }
        }
        advance(&mut properties, &Row { name: "encode", needs: &ON_OUTPUT, ..ROW })?;
        Ok(Self { options, steps })
    }

    /// Transforms one function, and returns its dump if one is asked for.
    pub fn run(&self, function: &mut Subject) -> Result<String> {
        let is_dumped = matches_any(function.module, function.id, &self.options.dump);
        let mut dump = String::new();
        if is_dumped {
            add_to_dump(&mut dump, function, "decode");
        }
        for step in &self.steps {
            if !function.undergo(&*step.pass)? {
                continue;
            }
            if is_dumped {
                add_to_dump(&mut dump, function, step.name);
            }
            if self.options.verify
                && let Err((position, fault)) = verify(function, &step.properties)
            {
                refuse!(
                    "internal error: after the pass {}, at operator {position}: {fault}\n{dump}",
                    step.name
                );
            }
        }
        Ok(dump)
    }
}

/// Turns what holds before a pass into what holds after it.
fn advance(properties: &mut Vec<Property>, row: &Row) -> Result<()> {
    if let Some(missing) =
        row.needs.iter().find(|&&need| need != Property::Graph && !properties.contains(&need))
    {
        refuse!("internal error: the pass {} needs {missing:?}, which does not hold there", row.name);
    }
    properties.retain(|property| !row.invalidates.contains(property));
    properties.extend(row.gives);
    Ok(())
}

/// Checks the invariants of every body, and those of `properties` that a body shows.
fn verify(function: &Subject, properties: &[Property]) -> Result<(), (usize, String)> {
    analysis::verify(function.module, &function.body)?;
    for (position, op) in function.body.ops().enumerate() {
        let broken = match op {
            Op::Try(_) => Property::NoLegacyExceptions,
            Op::SignalCheck(_) => Property::Encodable,
            _ => continue,
        };
        if properties.contains(&broken) {
            return Err((position, format!("{broken:?} does not hold")));
        }
    }
    Ok(())
}

fn add_to_dump(dump: &mut String, function: &Subject, pass: &str) {
    let (name, code) = (function.module.describe(function.id), wasm::print(function.module, &function.body));
    _ = write!(dump, ";; {name}, after {pass}\n{code}");
}

/// Adds the functions that the graph does not have yet.
fn update_graph(workers: &Workers, module: &Module, graph: &mut CallGraph) -> Result<()> {
    let new = module.function_indices().skip(graph.nodes.len());
    let nodes = workers.map(new.collect(), |function| {
        if !module.functions[function].is_transformed() {
            return Ok(Node::default());
        }
        let body = wasm::decode(module, function).map_err(|cause| module.blame(function, cause))?;
        Result::<Node>::Ok(Node::of(module, &body))
    })?;
    // The first batch is nearly all of them. A copy of it would stay in the allocator's hands.
    if graph.nodes.is_empty() {
        graph.nodes = nodes.into();
    } else {
        graph.nodes.extend(nodes);
    }
    Ok(())
}

fn matches_any(module: &Module, function: FunctionId, patterns: &[glob::Pattern]) -> bool {
    module.symbol(function).is_some_and(|name| patterns.iter().any(|pattern| pattern.matches(name)))
}

/// The functions that the module defines and that a pattern names.
fn find_matching(module: &Module, patterns: &[glob::Pattern]) -> IdSet<FunctionId> {
    let is_match = |&function: &FunctionId| {
        module.function_import(function).is_none() && matches_any(module, function, patterns)
    };
    module.function_indices().filter(is_match).collect()
}

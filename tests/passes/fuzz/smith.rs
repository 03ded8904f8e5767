//! A module from wasm-smith has the same results, traps, globals and memory after the passes.

use anyhow::{Result, ensure};
use arbitrary::Unstructured;
use lind_cc::Options;
use wasm_encoder::{CodeSection, EntityType, FunctionSection, ImportSection, RawSection};
use wasmparser::{BinaryReader, CodeSectionReader, ExternalKind, Parser, Payload, ValType, Validator};

use super::Verdict;
use crate::oracle::{Counts, Machine, Outcome, Schedule, Subject, Value};
use crate::passes;

/// The calls and iterations that a module may make in all.
const FUEL: u32 = 100;

pub fn check(seed: u64) -> Result<Verdict> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let input = generate(&mut rng)?;
    let output = match passes::run(&input, &Options { native_setjmp: true, ..passes::all() }) {
        Err(error) if is_about_references(&error) => {
            return Ok(Verdict::Skipped("a reference cannot be saved"));
        }
        output => output?,
    };
    let Ok(mut machine) = Subject::new(&input)?.start(Schedule::NEVER) else {
        return Ok(Verdict::Skipped("the input does not instantiate"));
    };
    let (calls, has_reference_payloads) = inspect(&input, &mut rng)?;
    let expected = observe(&mut machine, &calls)?;

    let subject = Subject::new(&output)?;
    // An exception that carries a reference cannot be restored.
    let interrupted = if has_reference_payloads {
        Schedule::SIGNALS_ONLY
    } else {
        Schedule { fork_interval: 5, buffer_size: 1 << 16, ..Schedule::EVERYWHERE }
    };
    let mut counts = Counts::default();
    for schedule in [Schedule::NEVER, interrupted] {
        let mut machine = subject.start(schedule)?;
        let Observation { outcomes, trace, globals, memories } = observe(&mut machine, &calls)?;
        ensure!(
            outcomes == expected.outcomes,
            "under {schedule:?} it gave {outcomes:?}, not {:?}",
            expected.outcomes
        );
        ensure!(trace == expected.trace, "under {schedule:?} the calls of the host differ");
        ensure!(globals.starts_with(&expected.globals), "under {schedule:?} the globals differ");
        ensure!(memories.starts_with(&expected.memories), "under {schedule:?} the memories differ");
        counts = machine.counts();
    }
    Ok(Verdict::Agreed(counts))
}

fn is_about_references(refusal: &anyhow::Error) -> bool {
    let message = refusal.to_string();
    message.contains("in function")
        && ["cannot be saved", "a typed reference"].iter().any(|s| message.contains(s))
}

fn generate(rng: &mut fastrand::Rng) -> Result<Vec<u8>> {
    use wasm_smith::InstructionKind as Kind;
    let mut config = wasm_smith::Config {
        allow_start_export: false,
        canonicalize_nans: true,
        disallow_traps: rng.bool(),
        export_everything: true,
        reference_types_enabled: rng.u8(..3) == 0,
        simd_enabled: rng.bool(),
        gc_enabled: false,
        memory64_enabled: false,
        relaxed_simd_enabled: false,
        threads_enabled: false,
        max_imports: 0,
        min_types: 2,
        max_types: 5,
        min_funcs: 1,
        max_funcs: [3, 3, 12][rng.usize(..3)],
        max_globals: 3,
        max_tags: 3,
        max_data_segments: 1,
        max_element_segments: 2,
        max_elements: 8,
        max_table_elements: 16,
        max_memories: rng.usize(1..3),
        max_memory32_bytes: 2 << 16,
        memory_max_size_required: true,
        table_max_size_required: true,
        ..wasm_smith::Config::default()
    };
    // Arithmetic is most of the instruction set, and would crowd out the control flow.
    if rng.u8(..4) != 0 {
        let kinds = [Kind::Control, Kind::Variable, Kind::Parametric, Kind::Reference, Kind::Table];
        config.allowed_instructions = wasm_smith::InstructionKinds::new(&kinds);
    }
    let entropy: Vec<u8> = std::iter::repeat_with(|| rng.u8(..)).take(8192).collect();
    let mut module = wasm_smith::Module::new(config, &mut Unstructured::new(&entropy))?;
    module.ensure_termination(FUEL)?;
    import_first_functions(&module.to_bytes(), rng.u32(..3))
}

/// Makes up to `most` functions the host's. Every index stays what it was.
fn import_first_functions(module: &[u8], most: u32) -> Result<Vec<u8>> {
    let types = Validator::new().validate_all(module)?;
    let types = types.as_ref();
    let host_can_return = |&function: &u32| {
        types[types.core_function_at(function)]
            .unwrap_func()
            .results()
            .iter()
            .all(|ty| !ty.is_reference_type())
    };
    let count = (0..most.min(types.function_count().saturating_sub(1))).take_while(host_can_return).count();

    let mut output = wasm_encoder::Module::new();
    for payload in Parser::new(0).parse_all(module) {
        let payload = payload?;
        let Some((id, range)) = payload.as_section() else { continue };
        match payload {
            Payload::FunctionSection(types) => {
                let (mut imports, mut functions) = (ImportSection::new(), FunctionSection::new());
                for (index, ty) in types.into_iter().enumerate() {
                    if index < count {
                        imports.import("host", "function", EntityType::Function(ty?));
                    } else {
                        functions.function(ty?);
                    }
                }
                output.section(&imports).section(&functions);
            }
            Payload::CodeSectionStart { .. } => {
                let mut code = CodeSection::new();
                for body in
                    CodeSectionReader::new(BinaryReader::new(&module[range], 0))?.into_iter().skip(count)
                {
                    code.raw(body?.as_bytes());
                }
                output.section(&code);
            }
            Payload::ImportSection(_) => {}
            _ => _ = output.section(&RawSection { id, data: &module[range] }),
        }
    }
    Ok(output.finish())
}

type Call = (String, Vec<Value>);

/// A call of each export, and whether any tag carries a reference.
fn inspect(module: &[u8], rng: &mut fastrand::Rng) -> Result<(Vec<Call>, bool)> {
    let types = Validator::new().validate_all(module)?;
    let types = types.as_ref();
    let mut argument = |ty: &ValType| match ty {
        ValType::I32 => Value::I32(rng.i32(0..4)),
        ValType::I64 => Value::I64(rng.i64(..)),
        ValType::F32 => Value::F32(rng.f32().to_bits()),
        ValType::F64 => Value::F64(rng.f64().to_bits()),
        ValType::V128 => Value::V128(rng.u128(..)),
        ValType::Ref(_) => Value::Null,
    };
    let imported = types.core_imports().into_iter().flatten().count() as u32;
    let mut calls = Vec::new();
    for payload in Parser::new(0).parse_all(module) {
        let Payload::ExportSection(exports) = payload? else { continue };
        for export in exports.into_iter().flatten().filter(|export| export.kind == ExternalKind::Func) {
            // The host cannot suspend a call that it makes to itself.
            if export.index < imported {
                continue;
            }
            let params = types[types.core_function_at(export.index)].unwrap_func().params();
            calls.push((export.name.to_owned(), params.iter().map(&mut argument).collect()));
        }
    }
    let mut payloads = (0..types.tag_count()).flat_map(|tag| types[types.tag_at(tag)].unwrap_func().params());
    Ok((calls, payloads.any(ValType::is_reference_type)))
}

/// The outcomes of the calls, and the state after them.
struct Observation {
    outcomes: Vec<Outcome>,
    trace: String,
    globals: Vec<Value>,
    memories: Vec<Vec<u8>>,
}

fn observe(machine: &mut Machine, calls: &[Call]) -> Result<Observation> {
    let outcomes = calls.iter().map(|(name, args)| machine.call(name, args)).collect::<Result<_>>()?;
    Ok(Observation {
        outcomes,
        trace: machine.trace(),
        globals: machine.globals(),
        memories: machine.memories(),
    })
}

//! Every pass, in the order in which they run.
//!
//! A row says when its pass is wanted, which [`Property`]s it needs, gives and invalidates, and how
//! it is prepared. The `schedule` module holds each pass to that.

use super::{Casts, Exceptions, Options, Report};
use crate::analysis::CallGraph;
use crate::error::Result;
use crate::lind::LONGJMP_TAG;
use crate::passes::asyncify::{Asyncify, Throwing};
use crate::passes::atomic_stores::AtomicStores;
use crate::passes::binding::{self, Bindings, lower::Lowering};
use crate::passes::casts::{adapt::Adapters, direct, uniform::UniformAbi};
use crate::passes::casts::{list_guard::ListGuards, unprototyped::UnprototypedCalls};
use crate::passes::hoist::{exnref::Translation, legacy::LegacyHoist};
use crate::passes::leaf_frames::LeafFrames;
use crate::passes::merge_locals::MergeLocals;
use crate::passes::optimise::{idle_locals::IdleLocals, temporaries::Temporaries};
use crate::passes::recursion_frames::RecursionFrames;
use crate::passes::setjmp::{bypass::Bypass, landing::Landings, stack::StackReset, table::StackTables};
use crate::passes::short_copies::ShortCopies;
use crate::passes::signals::{Checks, Signals};
use crate::passes::throws::{cache::ThrowCache, fixed_payload::FixedPayload};
use crate::passes::{BodyPass, entry, exports, own_unwinding, symbols, unwind_room};
use crate::wasm::{FunctionId, IdSet, Module, TagId};

/// Something that holds for the whole module between two passes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Property {
    /// The call graph has every function. It is brought up to date for each pass that needs it,
    /// and made anew after one that invalidates it.
    Graph,
    NoLegacyExceptions,
    /// Functions with calls move the stack pointer only as the compiler wrote it.
    CompilerFrames,
    /// Branches and calls are the program's own: no rewind enters a function in the middle.
    PlainControlFlow,
    /// No operator stands for code that is still to be written.
    Encodable,
}
use Property::{CompilerFrames, Encodable, Graph, NoLegacyExceptions, PlainControlFlow};

/// What holds for the input, and what must hold for the output.
pub const ON_INPUT: [Property; 3] = [CompilerFrames, PlainControlFlow, Encodable];
pub const ON_OUTPUT: [Property; 1] = [Encodable];

/// What a pass has at hand while it is prepared.
pub struct Setup<'s, 'a> {
    pub module: &'s mut Module<'a>,
    pub options: &'s Options,
    pub report: &'s mut Report,
    /// Current only for a pass that needs [`Property::Graph`].
    pub graph: CallGraph,
    /// The functions that the user wants left alone.
    pub excluded: IdSet<FunctionId>,
    pub handed_on: HandedOn,
}

/// All that passes tell later ones, other than through the code.
#[derive(Default)]
pub struct HandedOn {
    cpp_payload_is_fixed: bool,
    /// Functions that a hidden or symbolic name stands for.
    bound_locally: IdSet<FunctionId>,
    bindings: Option<Bindings>,
    /// Functions in which no signal handler may run.
    uninterruptible: IdSet<FunctionId>,
    checks: Option<Checks>,
    longjmp_thrower: Option<(TagId, FunctionId)>,
}

/// The part of a pass that rewrites bodies, if it has one and finds work.
type Prepared = Result<Option<Box<dyn BodyPass>>>;

pub struct Row {
    pub name: &'static str,
    pub is_wanted: fn(&Options) -> bool,
    pub needs: &'static [Property],
    pub gives: &'static [Property],
    pub invalidates: &'static [Property],
    pub prepare: fn(&mut Setup) -> Prepared,
}

/// A pass that is always wanted and does nothing.
pub const ROW: Row =
    Row { name: "", is_wanted: |_| true, needs: &[], gives: &[], invalidates: &[], prepare: |_| Ok(None) };

fn with_bodies(pass: Option<impl BodyPass + 'static>) -> Prepared {
    Ok(pass.map(|pass| Box::new(pass) as _))
}

fn without_bodies(outcome: Result<()>) -> Prepared {
    outcome.map(|()| None)
}

fn translates(options: &Options) -> bool {
    options.exceptions == Exceptions::Translate || options.asyncify
}

fn mends_setjmp(options: &Options) -> bool {
    options.native_setjmp && translates(options)
}

fn reuses_exceptions(options: &Options) -> bool {
    options.for_lind && mends_setjmp(options)
}

pub const PASSES: &[Row] = &[
    Row {
        name: "bind-main",
        is_wanted: |options| options.link.is_some(),
        invalidates: &[Graph],
        prepare: |setup| without_bodies(entry::bind_main(setup.module)),
        ..ROW
    },
    Row {
        name: "bind-symbols",
        is_wanted: |options| options.link.is_some(),
        invalidates: &[Graph],
        prepare: |Setup { module, options, .. }| {
            if let (Some(link), Some(dylink)) = (&options.link, module.dylink()?) {
                module.set_dylink(&dylink.with_needed(link.needed.clone(), link.run_paths.clone()));
                symbols::bind_own_functions(module, &link.facts.aliased);
                direct::adapt_imports(module, &link.import_types, &link.variadic_imports);
            }
            Ok(None)
        },
        ..ROW
    },
    Row {
        name: "adapt-direct-calls",
        // A raw link does it too, since it hides the exports by which callees are found.
        is_wanted: |options| options.casts != Casts::Trap || options.link.is_some() && !translates(options),
        invalidates: &[Graph],
        prepare: |Setup { module, report, .. }| {
            report.record_unadapted(direct::adapt_stubs(module)?);
            Ok(None)
        },
        ..ROW
    },
    Row {
        name: "hide-symbols",
        is_wanted: |options| options.link.is_some(),
        prepare: |Setup { module, options, handed_on, .. }| {
            if let Some(link) = &options.link {
                handed_on.bound_locally = symbols::bind_locally(module, &link.hidden, &link.symbolic)?;
            }
            Ok(None)
        },
        ..ROW
    },
    Row {
        name: "loader-exports",
        is_wanted: |options| options.for_lind,
        prepare: |setup| without_bodies(exports::add_loader_exports(setup.module)),
        ..ROW
    },
    Row {
        name: "collect-references",
        is_wanted: |options| options.link.is_some(),
        needs: &[Graph, PlainControlFlow],
        prepare: |Setup { module, options, graph, handed_on, .. }| {
            let Some(link) = &options.link else { return Ok(None) };
            let is_uniform = options.casts == Casts::Uniform;
            let found =
                binding::collect::prepare(module, graph, &link.facts, &handed_on.bound_locally, is_uniform)?;
            let (bindings, edits) = found.unzip();
            handed_on.bindings = bindings;
            with_bodies(edits)
        },
        ..ROW
    },
    Row {
        name: "rename-shadowed",
        is_wanted: |options| !options.shadowed.is_empty(),
        prepare: |Setup { module, options, .. }| {
            symbols::rename_shadowed(module, &options.shadowed);
            Ok(None)
        },
        ..ROW
    },
    Row {
        name: "declare-cpp-tag",
        is_wanted: |options| options.link.is_some(),
        needs: &[Graph],
        prepare: |Setup { module, options, graph, .. }| {
            if let Some(link) = &options.link {
                exports::declare_cpp_tag(
                    module,
                    graph.any(|summary| summary.catches_all),
                    link.imports_cpp_tag,
                );
            }
            Ok(None)
        },
        ..ROW
    },
    Row {
        name: "merge-locals",
        needs: &[PlainControlFlow],
        prepare: |_| with_bodies(Some(MergeLocals)),
        ..ROW
    },
    Row {
        name: "narrow-cleanups",
        is_wanted: mends_setjmp,
        prepare: |setup| with_bodies(Bypass::prepare(setup.module)),
        ..ROW
    },
    Row {
        name: "translate-exceptions",
        is_wanted: translates,
        needs: &[Graph],
        gives: &[NoLegacyExceptions],
        prepare: |Setup { module, graph, .. }| with_bodies(Translation::prepare(module, graph)?),
        ..ROW
    },
    Row {
        name: "hoist-catches",
        is_wanted: |options| matches!(options.exceptions, Exceptions::Hoist(_)) && !translates(options),
        needs: &[Graph],
        prepare: |Setup { module, graph, options, .. }| match &options.exceptions {
            Exceptions::Hoist(tags) => with_bodies(Some(LegacyHoist::prepare(module, graph, tags)?)),
            _ => Ok(None),
        },
        ..ROW
    },
    Row {
        name: "leaf-frames",
        is_wanted: |options| options.signal_checks,
        needs: &[Graph, CompilerFrames, PlainControlFlow],
        prepare: |Setup { module, graph, excluded, .. }| {
            with_bodies(LeafFrames::prepare(module, graph, excluded))
        },
        ..ROW
    },
    Row {
        name: "setjmp-stack",
        is_wanted: mends_setjmp,
        needs: &[NoLegacyExceptions, CompilerFrames, PlainControlFlow],
        prepare: |setup| with_bodies(StackReset::prepare(setup.module)),
        ..ROW
    },
    Row {
        name: "unprototyped-calls",
        is_wanted: |options| options.casts != Casts::Trap && translates(options),
        needs: &[Graph, NoLegacyExceptions, CompilerFrames, PlainControlFlow],
        invalidates: &[CompilerFrames],
        prepare: |Setup { module, graph, .. }| with_bodies(UnprototypedCalls::prepare(module, graph)),
        ..ROW
    },
    Row {
        name: "setjmp-table",
        is_wanted: mends_setjmp,
        needs: &[NoLegacyExceptions, PlainControlFlow],
        invalidates: &[CompilerFrames],
        prepare: |setup| with_bodies(StackTables::prepare(setup.module)),
        ..ROW
    },
    Row {
        name: "guard-lists",
        is_wanted: |options| options.casts != Casts::Trap && translates(options),
        needs: &[Graph, PlainControlFlow],
        invalidates: &[CompilerFrames],
        prepare: |Setup { module, graph, .. }| with_bodies(ListGuards::prepare(module, graph)),
        ..ROW
    },
    Row {
        name: "recursion-frames",
        is_wanted: |options| options.for_lind && options.signal_checks,
        needs: &[Graph, PlainControlFlow],
        invalidates: &[CompilerFrames],
        prepare: |Setup { module, graph, excluded, .. }| {
            with_bodies(RecursionFrames::prepare(module, graph, excluded))
        },
        ..ROW
    },
    Row {
        name: "setjmp-landing",
        is_wanted: mends_setjmp,
        needs: &[Graph, NoLegacyExceptions, PlainControlFlow],
        prepare: |Setup { module, graph, options, excluded, .. }| {
            with_bodies(Landings::prepare(module, graph, options.signal_checks, excluded))
        },
        ..ROW
    },
    Row {
        name: "fixed-payload",
        is_wanted: reuses_exceptions,
        needs: &[Graph, NoLegacyExceptions, PlainControlFlow],
        prepare: |Setup { module, graph, handed_on, .. }| {
            let pass = FixedPayload::prepare(module, graph)?;
            handed_on.cpp_payload_is_fixed = pass.is_some();
            with_bodies(pass)
        },
        ..ROW
    },
    Row {
        name: "throw-cache",
        is_wanted: reuses_exceptions,
        needs: &[Graph, NoLegacyExceptions],
        prepare: |Setup { module, graph, handed_on, .. }| {
            let pass = ThrowCache::prepare(module, graph, handed_on.cpp_payload_is_fixed);
            handed_on.longjmp_thrower = module.find_tag(LONGJMP_TAG).and_then(|tag| pass.thrower_of(tag));
            with_bodies(Some(pass))
        },
        ..ROW
    },
    Row {
        name: "adapt-indirect-calls",
        is_wanted: |options| options.casts == Casts::Adapt,
        needs: &[Graph, PlainControlFlow],
        prepare: |Setup { module, graph, handed_on, .. }| {
            let process = handed_on.bindings.as_ref().map(|bindings| bindings.process_slots);
            let pass = Adapters::prepare(module, graph, process)?;
            if let Some((bindings, pass)) = handed_on.bindings.as_mut().zip(pass.as_ref()) {
                bindings.set_keys(pass.keys);
            }
            handed_on.uninterruptible.extend(pass.iter().flat_map(|pass| pass.added.iter()));
            with_bodies(pass)
        },
        ..ROW
    },
    Row {
        name: "uniform-calls",
        is_wanted: |options| options.casts == Casts::Uniform,
        needs: &[Graph, PlainControlFlow],
        prepare: |Setup { module, graph, .. }| with_bodies(Some(UniformAbi::prepare(module, graph)?)),
        ..ROW
    },
    Row {
        name: "signal-checks",
        is_wanted: |options| options.signal_checks,
        needs: &[Graph, PlainControlFlow],
        invalidates: &[Encodable],
        prepare: |Setup { module, graph, excluded, handed_on, .. }| {
            let unchecked = excluded.iter().chain(handed_on.uninterruptible.iter()).collect();
            let pass = Signals::prepare(module, graph, &unchecked)?;
            handed_on.checks = Some(pass.checks.clone());
            with_bodies(Some(pass))
        },
        ..ROW
    },
    Row {
        name: "stack-temporaries",
        is_wanted: |options| options.optimise,
        needs: &[Graph, PlainControlFlow],
        prepare: |Setup { graph, excluded, .. }| with_bodies(Some(Temporaries::prepare(graph, excluded))),
        ..ROW
    },
    Row {
        name: "idle-locals",
        is_wanted: |options| options.optimise && options.asyncify,
        needs: &[NoLegacyExceptions, PlainControlFlow],
        invalidates: &[CompilerFrames],
        prepare: |Setup { module, excluded, .. }| with_bodies(IdleLocals::prepare(module, excluded)),
        ..ROW
    },
    Row {
        name: "asyncify",
        is_wanted: |options| options.asyncify,
        needs: &[Graph, NoLegacyExceptions, PlainControlFlow],
        gives: &[Encodable],
        invalidates: &[PlainControlFlow],
        prepare: |Setup { module, graph, excluded, handed_on, .. }| {
            let overridable = handed_on.bindings.as_ref().map(Bindings::overridable).unwrap_or_default();
            let permit = handed_on.bindings.as_ref().map(Bindings::jump_permit);
            let throwing = Some(Throwing { thrower: handed_on.longjmp_thrower, permit })
                .filter(|throwing| throwing.can_unwind(module, graph, excluded));
            if let Some(bindings) = handed_on.bindings.as_mut().filter(|_| throwing.is_some()) {
                bindings.declare_passing_jumps();
            }
            with_bodies(Some(Asyncify::prepare(
                module,
                graph,
                handed_on.checks.take(),
                excluded,
                overridable,
                throwing.unwrap_or_default(),
            )?))
        },
    },
    Row {
        name: "write-checks",
        is_wanted: |options| options.signal_checks && !options.asyncify,
        gives: &[Encodable],
        prepare: |setup| with_bodies(setup.handed_on.checks.take()),
        ..ROW
    },
    // The earlier passes would take the calls that the next two add for those of real functions.
    Row {
        name: "lower-references",
        is_wanted: |options| options.link.is_some(),
        needs: &[Encodable],
        prepare: |Setup { module, options, handed_on, .. }| {
            let bindings = handed_on.bindings.take();
            // Binaryen, which may get a raw link's output, refuses tail calls.
            with_bodies(bindings.map(|found| Lowering::prepare(module, found, options.asyncify)).transpose()?)
        },
        ..ROW
    },
    Row {
        name: "short-copies",
        is_wanted: |options| options.faster_operators,
        needs: &[Graph, Encodable],
        prepare: |Setup { module, graph, excluded, .. }| {
            with_bodies(ShortCopies::prepare(module, graph, excluded))
        },
        ..ROW
    },
    Row {
        name: "atomic-stores",
        is_wanted: |options| options.faster_operators,
        needs: &[Graph],
        prepare: |Setup { graph, excluded, .. }| with_bodies(Some(AtomicStores::prepare(graph, excluded))),
        ..ROW
    },
    Row {
        name: "own-unwinding",
        is_wanted: translates,
        invalidates: &[Graph],
        prepare: |Setup { module, options, .. }| {
            without_bodies(own_unwinding::define(module, options.casts == Casts::Uniform))
        },
        ..ROW
    },
    Row {
        name: "unwind-room",
        is_wanted: translates,
        invalidates: &[Graph],
        prepare: |setup| without_bodies(unwind_room::define(setup.module)),
        ..ROW
    },
];

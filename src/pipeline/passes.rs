//! The passes of one run, in their order.

use fixedbitset::FixedBitSet;

use super::{Casts, Exceptions, Options};
use crate::analysis::{CallGraph, Summary};
use crate::error::{Result, refuse};
use crate::lind;
use crate::passes::asyncify::{Asyncify, Checks};
use crate::passes::atomic_stores;
use crate::passes::casts::{adapt::Adapters, uniform::UniformAbi};
use crate::passes::hoist::exnref;
use crate::passes::hoist::legacy::{Leftover, LegacyHoist};
use crate::passes::setjmp::{bypass, landing::Landings, table::StackTables};
use crate::passes::short_copies::ShortCopies;
use crate::passes::signals::Signals;
use crate::passes::throw_cache::ThrowCache;
use crate::wasm::{Body, ExternalKind, Module};

/// The custom section that lists, separated by spaces, the passes that leave no other sign.
const MARKER_SECTION: &str = "lind-cc";

#[derive(Default)]
pub struct Passes {
    cpp_tag: Option<u32>,
    translate: bool,
    hoist: Option<LegacyHoist>,
    landings: Option<Landings>,
    stack_tables: Option<StackTables>,
    throw_cache: Option<ThrowCache>,
    adapters: Option<Adapters>,
    uniform_abi: Option<UniformAbi>,
    signals: Option<Signals>,
    asyncify: Option<Asyncify>,
    faster_operators: bool,
    short_copies: Option<ShortCopies>,
    excluded: FixedBitSet,
}

/// The request, less what the module has been through already, by us or by Binaryen.
pub fn remaining(module: &Module, options: &Options) -> Result<Options> {
    let marker = String::from_utf8_lossy(module.custom(MARKER_SECTION).unwrap_or_default());
    let marked = |pass| marker.split(' ').any(|done| done == pass);
    let has_checks = module.imported_function(lind::EPOCH_CALLBACK).is_some();
    let has_asyncify = module.export(lind::START_UNWIND, ExternalKind::Func).is_some();
    let has_uniform_abi =
        marked("uniform") || module.exports.iter().any(|e| e.name.starts_with(lind::FPCAST_PREFIX));
    if has_asyncify && options.signal_checks && !has_checks {
        refuse!("signal checks cannot be added after Asyncify; start from the linker's output");
    }
    if options.casts == Casts::Uniform && !has_uniform_abi && (has_asyncify || marked("adapt")) {
        refuse!("the module is finished with another function-pointer ABI; start from the linker's output");
    }
    let untouched = !has_checks && !has_asyncify;
    let has_casts = has_uniform_abi || marked("adapt") || !untouched && options.casts == Casts::Adapt;
    Ok(Options {
        exceptions: if marked("hoist") && options.exceptions != Exceptions::Translate {
            Exceptions::Keep
        } else {
            options.exceptions.clone()
        },
        native_setjmp: options.native_setjmp && untouched && !marked("setjmp"),
        signal_checks: options.signal_checks && !has_checks,
        asyncify: options.asyncify && !has_asyncify,
        faster_operators: options.faster_operators && untouched && !marked("operators"),
        casts: if has_casts { Casts::Trap } else { options.casts },
        ..options.clone()
    })
}

fn mark(module: &mut Module, options: &Options) {
    let passes = [
        ("setjmp", options.native_setjmp),
        ("hoist", matches!(options.exceptions, Exceptions::Hoist(_))),
        ("operators", options.faster_operators),
        ("adapt", options.casts == Casts::Adapt),
        ("uniform", options.casts == Casts::Uniform),
    ];
    for (pass, _) in passes.into_iter().filter(|pass| pass.1) {
        let earlier = module.custom(MARKER_SECTION).unwrap_or_default();
        let separator: &[u8] = if earlier.is_empty() { b"" } else { b" " };
        module.set_custom(MARKER_SECTION, [earlier, separator, pass.as_bytes()].concat());
    }
}

impl Passes {
    /// Lets each pass add what it needs to the module. `update` brings the graph up to date with
    /// the functions added so far.
    pub fn prepare(
        module: &mut Module,
        graph: &mut CallGraph,
        options: &Options,
        mut update: impl FnMut(&Module, &mut CallGraph) -> Result<()>,
    ) -> Result<Self> {
        let mut passes = Self::default();
        mark(module, options);
        passes.translate = options.exceptions == Exceptions::Translate || options.asyncify;
        if passes.translate && graph.any(|summary| summary.has_legacy_try) {
            module.declare_features(&["multivalue", "reference-types"])?;
        }
        if let (Exceptions::Hoist(names), false) = (&options.exceptions, passes.translate) {
            let tags = find_tags(module, names)?;
            passes.hoist = Some(LegacyHoist::prepare(module, graph, tags));
        }
        if options.native_setjmp && passes.translate {
            passes.cpp_tag = module.find_tag(lind::CPP_TAG);
            passes.landings = Landings::prepare(module);
            passes.stack_tables = StackTables::prepare(module);
            passes.throw_cache = options.for_lind.then(|| ThrowCache::prepare(module, graph));
        }
        match options.casts {
            Casts::Trap => {}
            Casts::Adapt => passes.adapters = Adapters::prepare(module, graph)?,
            Casts::Uniform => passes.uniform_abi = Some(UniformAbi::prepare(module, graph)?),
        }

        let excluded = find_excluded(module, &options.exclude);
        if options.signal_checks {
            update(module, graph)?;
            let mut unchecked = excluded.clone();
            passes.adapters.as_ref().inspect(|adapters| unchecked.insert_range(adapters.added_functions()));
            passes.signals = Some(Signals::prepare(module, graph, &unchecked)?);
        }
        if options.asyncify {
            update(module, graph)?;
            let checks = passes.signals.as_ref().map(|s| Checks {
                epoch: s.epoch,
                deliver: s.deliver,
                functions: &s.checked,
            });
            passes.asyncify = Some(Asyncify::prepare(module, graph, checks, &excluded)?);
        }
        if options.faster_operators {
            passes.faster_operators = true;
            passes.short_copies = ShortCopies::prepare(module, graph);
        }
        update(module, graph)?;
        Ok(Self { excluded, ..passes })
    }

    /// Transforms one function, and returns a warning about it if there is one.
    pub fn run(&self, module: &Module, function: u32, body: &mut Body) -> Result<Option<&'static str>> {
        let summary = &Summary::of(module, body);
        let mut leftover = None;
        if let Some(tag) = self.cpp_tag.filter(|_| summary.catches_all) {
            bypass::run(body, tag);
        }
        if summary.has_legacy_try && self.translate {
            exnref::run(module, body);
        }
        if let Some(hoist) = self.hoist.as_ref().filter(|_| summary.has_legacy_try) {
            leftover = hoist.run(module, body);
        }
        if let Some(stack_tables) = &self.stack_tables {
            stack_tables.run(module, summary, body);
        }
        if let Some(landings) = &self.landings {
            let has_checks =
                self.signals.as_ref().is_some_and(|signals| signals.checked.contains(function as usize));
            landings.run(summary, body, has_checks);
        }
        if let Some(cache) = self.throw_cache.as_ref().filter(|_| !summary.thrown_tags.is_empty()) {
            cache.run(body);
        }
        if !summary.indirect_types.is_empty() {
            self.adapters.as_ref().inspect(|adapters| adapters.run(function, body));
            self.uniform_abi.as_ref().inspect(|abi| abi.run(function, body));
        }
        if let Some(signals) = &self.signals {
            signals.run(module, function, summary, body);
        }
        match (&self.asyncify, &self.signals) {
            (Some(asyncify), _) => asyncify.run(module, function, body)?,
            (None, Some(signals)) => signals.lower(body),
            (None, None) => {}
        }
        if self.faster_operators && !self.excluded.contains(function as usize) {
            if let Some(copies) = self.short_copies.as_ref().filter(|_| summary.copies_or_fills) {
                copies.run(body);
            }
            if summary.uses_atomics {
                atomic_stores::run(body);
            }
        }
        Ok(leftover.map(|leftover| match leftover {
            Leftover::UnlistedTag => "a catch arm of an unlisted tag was not hoisted; suspending in it traps",
            Leftover::ForeignExceptions => {
                "a catch_all that rethrows is hoisted for the listed tags only; suspending in it for another exception traps"
            }
        }))
    }
}

fn find_tags(module: &Module, names: &[String]) -> Result<Vec<u32>> {
    let count = module.tags.len() as u32;
    if names.is_empty() {
        return Ok((0..count).collect());
    }
    let find = |name: &String| match module
        .find_tag(name)
        .or_else(|| name.parse().ok().filter(|&index| index < count))
    {
        Some(tag) => Ok(tag),
        None => {
            refuse!("it has no tag `{name}`; a tag without a name goes by its index, and there are {count}")
        }
    };
    let mut tags = names.iter().map(find).collect::<Result<Vec<_>>>()?;
    tags.sort_unstable();
    tags.dedup();
    Ok(tags)
}

fn find_excluded(module: &Module, patterns: &[glob::Pattern]) -> FixedBitSet {
    let mut excluded = FixedBitSet::with_capacity(module.functions.len());
    for function in module.function_indices().filter(|&function| module.function_import(function).is_none()) {
        let listed = |name| patterns.iter().any(|pattern| pattern.matches(name));
        excluded.set(function as usize, module.symbol(function).is_some_and(listed));
    }
    excluded
}

//! Lists what a module defines and what it refers to, and makes room for its description.

use std::collections::HashSet;

use rustc_hash::FxHashMap;

use super::{Bindings, Call, Place, References, start_up, stubs};
use crate::analysis::CallGraph;
use crate::description::{self, Description, SlotKeys, Symbol, module_flag, symbol_flag};
use crate::error::{Result, refuse};
use crate::lind::{self, shim};
use crate::passes::{BodyPass, ProcessSlots, Subject};
use crate::wasm::{
    Callee, Export, ExternalKind, FunctionId, GlobalId, GlobalSource, I32, IdSet, ImportName, Module, Op,
};

/// What only the link knows about a dynamic module's symbols.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SymbolFacts {
    /// Imports whose first definition is the C library's.
    pub in_libc: HashSet<String>,
    /// Imports that may stay null.
    pub weak: HashSet<String>,
    /// Exported functions that the module also calls by a private name, which nobody can override.
    pub aliased: HashSet<String>,
    /// Exported C++ variables that a process has only once.
    pub unique: HashSet<String>,
    /// The sizes of exported variables.
    pub sizes: FxHashMap<String, u32>,
    /// By the file offset of an `i32.const`: the thread-local variable that it stands for, and the addend.
    pub thread_local_uses: FxHashMap<u32, (String, i32)>,
    /// The stack that an executable asks for, or zero.
    pub stack_size: u32,
    /// Whether it was linked with `-Bsymbolic`.
    pub is_symbolic: bool,
    /// `Some` if this is libc.so, which the host must go on serving to all.
    pub libc: Option<LibcNames>,
}

/// The functions of libc.so that the host is shown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LibcNames {
    /// Every public one, as other toolchains' programs need.
    All,
    /// Those of `shims/libc/core.txt`, with which processes and threads start several times as fast.
    Core,
}

impl SymbolFacts {
    fn is_libc(&self) -> bool {
        self.libc.is_some()
    }

    fn keeps_from_host(&self, export: &Export) -> bool {
        self.libc == Some(LibcNames::Core)
            && export.function().is_some()
            && is_symbol(export, self)
            && !lind::is_core_function(&export.name)
    }
}

/// By file offset: the global that stands for a variable's distance, and the addend.
type ThreadLocalUses = FxHashMap<u32, (GlobalId, i32)>;

/// The part that has to see bodies as the linker wrote them.
pub struct EarlyEdits {
    thread_local_uses: ThreadLocalUses,
    overridable: IdSet<FunctionId>,
}

struct Collector<'c> {
    facts: &'c SymbolFacts,
    is_program: bool,
    has_uniform_abi: bool,
    defined: HashSet<String>,
    references: References,
    /// Each reference that the module does not define, with the host's cell for its name.
    host_cells: FxHashMap<usize, GlobalId>,
}

/// `bound_locally` has the functions that a hidden or symbolic name stands for. Returns `None` for a
/// module that was linked without our start-up code.
pub fn prepare(
    module: &mut Module,
    graph: &CallGraph,
    facts: &SymbolFacts,
    bound_locally: &IdSet<FunctionId>,
    has_uniform_abi: bool,
) -> Result<Option<(Bindings, EarlyEdits)>> {
    let [Some(unbound), Some(find_entry)] =
        [shim::UNBOUND, shim::FIND_ENTRY].map(|name| module.exported_function(name))
    else {
        return Ok(None);
    };
    let is_program = module.exported_function(lind::START).is_some();
    let symbols = list_symbols(module, facts)?;
    let defined = symbols.iter().map(|symbol| symbol.name.clone()).collect();
    let mut collector = Collector {
        facts,
        is_program,
        has_uniform_abi,
        defined,
        references: References::default(),
        host_cells: <_>::default(),
    };

    let addresses = collector.list_addresses(module);
    let called: IdSet<FunctionId> =
        graph.summaries().flat_map(|(_, summary)| &summary.callees).copied().collect();
    let mut calls = collector.list_imports(module, &called);
    if !is_program {
        calls.extend(collector.list_own_callees(module, &called, bound_locally));
    }
    module.exports.retain(|export| !facts.keeps_from_host(export));
    let (thread_locals, thread_local_uses) = collector.list_thread_locals(module);

    let mut slow_paths = FxHashMap::default();
    let mut routed = Vec::new();
    for (function, reference, is_guarded) in calls {
        // With Lind's uniform ABI no slot has the type of the call.
        if !has_uniform_abi {
            collector.references.list[reference].signature =
                description::signature(module.function_type(function));
        }
        let ty = module.functions[function].ty;
        let slow_path = *slow_paths.entry(ty).or_insert_with(|| stubs::add_slow_path(module, ty, unbound));
        routed.push(Call { function, reference, is_guarded, slow_path });
    }

    let mut dylink = module.dylink()?.unwrap_or_default();
    let flags = [
        (module_flag::IS_PROGRAM, is_program),
        (module_flag::NEEDS_ONLY_CORE, is_program && !has_uniform_abi),
        (module_flag::IS_SYMBOLIC, facts.is_symbolic),
        (module_flag::HAS_UNIFORM_ABI, has_uniform_abi),
        (module_flag::OPENS_LIBRARIES, module.imported_function(lind::env(shim::DLOPEN)).is_some()),
    ];
    let description = Description {
        flags: flags.iter().filter(|(_, holds)| *holds).map(|(flag, _)| flag).sum(),
        data_size: dylink.memory_size,
        slot_count: 0,
        stack_size: facts.stack_size,
        name: module.name.as_deref().unwrap_or_default().to_owned(),
        needed: dylink.needed.clone(),
        run_paths: dylink.run_paths.clone(),
        symbols,
        references: collector.references.list,
        keys: SlotKeys::default(),
    };
    let encoded = description.encode();
    let place = Place {
        memory_base: module.import_base(lind::MEMORY_BASE),
        offset: dylink.memory_size.next_multiple_of(size_of::<u32>() as u32),
    };
    let size = encoded.len() as u32;
    dylink.memory_size = place.offset + size;
    module.set_dylink(&dylink);
    let segment = module.add_passive_data(encoded);
    start_up::define(module, place, segment, size, &collector.host_cells, facts.is_libc())?;

    let keys_field = place.offset + description::PROCESS_KEYS_FIELD;
    let process_slots = ProcessSlots { memory_base: place.memory_base, keys_field, find_entry };
    let bindings = Bindings {
        description,
        place,
        segment,
        addresses,
        thread_locals,
        calls: routed,
        is_libc: facts.is_libc(),
        process_slots,
    };
    let edits = EarlyEdits { thread_local_uses, overridable: bindings.overridable() };
    Ok(Some((bindings, edits)))
}

fn is_symbol(export: &Export, facts: &SymbolFacts) -> bool {
    if lind::CONTESTED_NAMES.contains(&&*export.name) {
        return !facts.is_libc() && export.kind != ExternalKind::Memory;
    }
    !lind::is_private_export(&export.name)
        && !lind::is_left_to_host(&export.name)
        && export.name != lind::START
}

fn list_symbols(module: &mut Module, facts: &SymbolFacts) -> Result<Vec<Symbol>> {
    let thread_locals: HashSet<String> =
        module.dylink()?.unwrap_or_default().thread_local_exports.into_iter().collect();
    let exports: Vec<Export> =
        module.exports.iter().filter(|export| is_symbol(export, facts)).cloned().collect();
    // The host gives slots to the functions of libc that it sees. Those are known only once all passes are done.
    let needs_slot = |export: &Export| !facts.is_libc() || facts.keeps_from_host(export);
    let functions: Vec<FunctionId> =
        exports.iter().filter(|export| needs_slot(export)).filter_map(Export::function).collect();
    let mut slots = module.slots_for(&functions)?.into_iter();

    let mut symbols = Vec::new();
    for export in exports {
        let name = export.name.to_string();
        if let Some(function) = export.function() {
            let detail = description::signature(module.function_type(function));
            let offset = if needs_slot(&export) { slots.next().expect("each has been given one") } else { 0 };
            let mut flags = symbol_flag::FUNCTION;
            if facts.keeps_from_host(&export) {
                flags |= symbol_flag::UNKNOWN_TO_HOST;
            }
            symbols.push(Symbol { name, flags, offset, detail });
        } else if let Some(global) = export.global() {
            let Some(offset) = module.constant_of(global) else {
                refuse!("cannot export `{name}`: its address is not a constant");
            };
            let mut flags = 0;
            if thread_locals.contains(&name) {
                flags |= symbol_flag::THREAD_LOCAL;
            }
            if facts.unique.contains(&name) {
                flags |= symbol_flag::UNIQUE;
            }
            let detail = facts.sizes.get(&name).copied().unwrap_or(0);
            symbols.push(Symbol { name, flags, offset, detail });
        }
    }
    Ok(symbols)
}

/// A function, its reference, and whether the function is the one to call unless it is overridden.
type Callees = Vec<(FunctionId, usize, bool)>;

impl Collector<'_> {
    fn refer_to(&mut self, name: &str, mut flags: u32) -> usize {
        // Lind's libc names functions that it lacks, in code that never runs.
        if self.facts.is_libc() || self.facts.weak.contains(name) {
            flags |= symbol_flag::WEAK;
        }
        self.references.index(name, flags)
    }

    fn stays_with_host(&self, name: &str, is_function: bool) -> bool {
        let host_has_it = !is_function || self.has_uniform_abi || lind::is_core_function(name);
        lind::is_left_to_host(name) || self.is_program && self.facts.in_libc.contains(name) && host_has_it
    }

    fn list_addresses(&mut self, module: &Module) -> Vec<(GlobalId, usize)> {
        let mut addresses = Vec::new();
        for cell in module.globals.ids() {
            let GlobalSource::Import(import) = module.globals[cell].source else { continue };
            let flags = match import.module {
                _ if self.stays_with_host(import.field, import.module == lind::FUNCTION_CELLS) => continue,
                lind::FUNCTION_CELLS => symbol_flag::FUNCTION,
                lind::DATA_CELLS => 0,
                _ => continue,
            };
            let reference = self.refer_to(import.field, flags);
            if !self.defined.contains(import.field) {
                self.host_cells.insert(reference, cell);
            }
            addresses.push((cell, reference));
        }
        addresses
    }

    fn list_imports(&mut self, module: &mut Module, called: &IdSet<FunctionId>) -> Callees {
        let mut callees = Vec::new();
        for function in module.function_indices() {
            let Some(ImportName { module: "env", field: name }) = module.function_import(function) else {
                continue;
            };
            let is_in_libc = self.facts.in_libc.contains(name) && !self.defined.contains(name);
            // A library keeps the import, and the loader overrides it where the host has no such name.
            let is_guarded = is_in_libc && !self.is_program;
            if self.stays_with_host(name, true) || is_guarded && !called.contains(function) {
                continue;
            }
            let reference = self.refer_to(name, symbol_flag::FUNCTION | symbol_flag::ONLY_CALLED);
            if !is_in_libc && !self.defined.contains(name) {
                let cell = GlobalSource::Import(ImportName { module: lind::FUNCTION_CELLS, field: name });
                self.host_cells.entry(reference).or_insert_with(|| module.add_global(name, I32, cell));
            }
            callees.push((function, reference, is_guarded));
        }
        callees
    }

    /// A function with several public names goes by the first.
    fn list_own_callees(
        &mut self,
        module: &Module,
        called: &IdSet<FunctionId>,
        bound_locally: &IdSet<FunctionId>,
    ) -> Callees {
        let mut passed_over = bound_locally.clone();
        let exports = || module.exports.iter().filter(|export| is_symbol(export, self.facts));
        passed_over
            .extend(exports().filter(|e| self.facts.aliased.contains(&*e.name)).filter_map(Export::function));
        let mut callees = Vec::new();
        for export in exports() {
            let Some(function) = export.function() else { continue };
            if called.contains(function) && passed_over.insert(function) {
                let reference = self.refer_to(&export.name, symbol_flag::FUNCTION | symbol_flag::ONLY_CALLED);
                callees.push((function, reference, true));
            }
        }
        callees
    }

    /// Gives each variable a global that stands for its distance, and returns those and their uses.
    fn list_thread_locals(&mut self, module: &mut Module) -> (Vec<(GlobalId, usize)>, ThreadLocalUses) {
        let mut sorted: Vec<_> = self.facts.thread_local_uses.iter().collect();
        sorted.sort_unstable();
        let mut globals = FxHashMap::default();
        let mut uses = FxHashMap::default();
        for (&origin, (name, addend)) in sorted {
            let reference = self.refer_to(name, symbol_flag::THREAD_LOCAL);
            let add = || module.add_global("__lind_cc_thread_local", I32, GlobalSource::Removed);
            uses.insert(origin, (*globals.entry(reference).or_insert_with(add), *addend));
        }
        (globals.into_iter().map(|(reference, global)| (global, reference)).collect(), uses)
    }
}

impl EarlyEdits {
    fn is_overridable(&self, callee: Callee) -> bool {
        matches!(callee, Callee::Direct(function) if self.overridable.contains(function))
    }
}

impl BodyPass for EarlyEdits {
    fn applies_to(&self, function: &Subject) -> bool {
        let is_edited = |&crate::wasm::Instr { op, origin }| match op {
            Op::I32Const(_) => self.thread_local_uses.contains_key(&origin),
            Op::TailCall(callee) => self.is_overridable(callee),
            _ => false,
        };
        function.body.instrs.iter().any(is_edited)
    }

    fn run(&self, Subject { module, body, .. }: &mut Subject) -> Result<()> {
        body.rewrite(|_, code, op| match (op, self.thread_local_uses.get(&code.origin)) {
            (Op::I32Const(_), Some(&(global, addend))) => {
                code.extend([Op::GlobalGet(global), Op::I32Const(addend), Op::I32_ADD]);
            }
            _ => code.push(op),
        });
        // A rewind could not find its way into another module through a frame that is gone.
        body.demote_tail_calls(module, |_, _, callee| self.is_overridable(callee));
        Ok(())
    }
}

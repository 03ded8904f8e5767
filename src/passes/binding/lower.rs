//! Sends each use of a symbol through its reference, and writes the description in its final form.

use rustc_hash::FxHashMap;

use super::{Bindings, Place, stubs};
use crate::description::{Description, cell, module_flag, symbol_flag};
use crate::error::{Result, refuse};
use crate::lind;
use crate::passes::{BodyPass, Subject};
use crate::wasm::{Callee, Data, Function, FunctionId, FunctionSource, GlobalId, GlobalSource, Module, Op};

pub struct Lowering {
    place: Place,
    globals: FxHashMap<GlobalId, Lowered>,
    /// By function: its reference, and the stub that calls what overrides it.
    guards: FxHashMap<FunctionId, (usize, FunctionId)>,
    /// By the stub that has taken the place of another module's function: its reference.
    foreign: FxHashMap<FunctionId, usize>,
}

#[derive(Clone, Copy)]
enum Lowered {
    Address { reference: usize },
    ThreadLocal { reference: usize, locator: FunctionId },
}

impl Lowering {
    pub fn prepare(module: &mut Module, bindings: Bindings, uses_tail_calls: bool) -> Result<Self> {
        let Bindings { mut description, place, segment, addresses, thread_locals, calls, is_libc, .. } =
            bindings;
        let mut pass = Self {
            place,
            globals: FxHashMap::default(),
            guards: FxHashMap::default(),
            foreign: FxHashMap::default(),
        };

        let defined: rustc_hash::FxHashSet<&str> =
            description.symbols.iter().map(|symbol| &*symbol.name).collect();
        for (global, reference) in addresses {
            pass.globals.insert(global, Lowered::Address { reference });
            if defined.contains(&*description.references[reference].name) {
                module.globals[global].source = GlobalSource::Removed;
            }
        }
        if !thread_locals.is_empty() {
            let Some(thread_base) = module.find_global(lind::TLS_BASE) else {
                refuse!("it uses thread-local variables, but has no `{}`", lind::TLS_BASE);
            };
            let locator =
                stubs::add_locator(module, thread_base, description.has(module_flag::HAS_UNIFORM_ABI));
            for (global, reference) in thread_locals {
                pass.globals.insert(global, Lowered::ThreadLocal { reference, locator });
            }
        }

        for call in &calls {
            let source = FunctionSource::Helper(stubs::build_stub(module, place, call, uses_tail_calls));
            let name = Some(format!("{}@plt", description.references[call.reference].name).into());
            let stub = Function { ty: module.functions[call.function].ty, name, source };
            if call.is_guarded {
                pass.guards.insert(call.function, (call.reference, module.functions.push(stub)));
            } else {
                module.functions[call.function] = stub;
                pass.foreign.insert(call.function, call.reference);
            }
        }
        if !calls.is_empty() {
            let features = ["multivalue", "tail-call"];
            module.declare_features(&features[..1 + usize::from(uses_tail_calls)])?;
        }

        complete(module, &mut description, is_libc)?;
        module.data[segment as usize] = Data::Generated(None, description.encode());
        Ok(pass)
    }
}

/// Adds what the passes since have decided. None of it changes the description's size.
fn complete(module: &Module, description: &mut Description, is_libc: bool) -> Result<()> {
    if module.tags.iter().any(|tag| tag.import == Some(lind::env(lind::CPP_TAG))) {
        description.flags |= module_flag::NEEDS_TAG | module_flag::SHARES_TAG;
    }
    if module.exports.iter().any(|export| export.name == lind::CPP_TAG) {
        description.flags |= module_flag::SHARES_TAG;
    }
    description.slot_count = module.dylink()?.map_or(0, |dylink| dylink.table_size);
    if !is_libc {
        return Ok(());
    }
    // Executables take the addresses of libc's functions from the host, which appends them to the table.
    let prefix = if description.has(module_flag::HAS_UNIFORM_ABI) { lind::FPCAST_PREFIX } else { "" };
    let published =
        module.exports.iter().filter(|e| e.function().is_some() && !lind::is_private_export(&e.name));
    let slots: FxHashMap<&str, u32> = published
        .filter_map(|export| export.name.strip_prefix(prefix))
        .zip(description.slot_count..)
        .collect();
    description.slot_count += slots.len() as u32;
    let kind = symbol_flag::FUNCTION | symbol_flag::UNKNOWN_TO_HOST;
    for symbol in description.symbols.iter_mut().filter(|symbol| symbol.flags & kind == symbol_flag::FUNCTION)
    {
        symbol.offset = slots.get(&*symbol.name).copied().unwrap_or(0);
    }
    Ok(())
}

impl BodyPass for Lowering {
    fn applies_to(&self, function: &Subject) -> bool {
        let is_lowered = |op| match op {
            Op::GlobalGet(global) => self.globals.contains_key(&global),
            Op::Call(Callee::Direct(callee)) => {
                self.guards.contains_key(&callee) || self.foreign.contains_key(&callee)
            }
            _ => false,
        };
        !(self.globals.is_empty() && self.guards.is_empty() && self.foreign.is_empty())
            && function.body.ops().any(is_lowered)
    }

    fn run(&self, Subject { module, body, .. }: &mut Subject) -> Result<()> {
        body.rewrite(|body, code, op| match op {
            Op::GlobalGet(global) => match self.globals.get(&global) {
                Some(&Lowered::Address { reference }) => {
                    code.extend(self.place.load(reference, cell::ADDRESS))
                }
                Some(&Lowered::ThreadLocal { reference, locator }) => {
                    code.extend(self.place.address_of(reference).into_iter().chain([Op::call(locator)]));
                }
                None => code.push(op),
            },
            Op::Call(Callee::Direct(callee)) if let Some(&(reference, stub)) = self.guards.get(&callee) => {
                let ty = module.function_type(callee);
                code.extend(self.place.load(reference, cell::IS_OVERRIDDEN));
                let guard = Op::If(body.new_label(ty.params(), ty.results()));
                code.extend([Op::I32_EQZ, guard, op, Op::Else, Op::call(stub), Op::End]);
            }
            // The stub's own first step, which saves a call.
            Op::Call(Callee::Direct(stub)) if let Some(&reference) = self.foreign.get(&stub) => {
                let (ty, callee) = (module.function_type(stub), self.place.load(reference, cell::CALLEE));
                code.extend(callee.into_iter().chain([Op::If(body.new_label(ty.params(), ty.results()))]));
                let through_table = Op::Call(Callee::Indirect { ty: module.functions[stub].ty, table: 0 });
                code.extend(callee.into_iter().chain([through_table, Op::Else, op, Op::End]));
            }
            _ => code.push(op),
        });
        Ok(())
    }
}

//! Defines the functions that `shims/runtime/module.c` imports, and has the host call that file's.

use rustc_hash::FxHashMap;

use super::Place;
use crate::description::{MEMORY_BASE_FIELD, TABLE_BASE_FIELD, cell};
use crate::error::{Result, refuse};
use crate::lind::{self, shim};
use crate::wasm::{FunctionSource, GlobalId, I32, ImportName, Module, Op};

/// `segment` has the `size` bytes of the description.
pub fn define(
    module: &mut Module,
    place: Place,
    segment: u32,
    size: u32,
    host_cells: &FxHashMap<usize, GlobalId>,
    is_libc: bool,
) -> Result<()> {
    let base = Op::GlobalGet(place.memory_base);
    let start = [base, Op::u32_const(place.offset), Op::I32_ADD];
    let table_base = Op::GlobalGet(module.import_base(lind::TABLE_BASE));
    let mut describe = start.to_vec();
    describe.extend([Op::I32Const(0), Op::u32_const(size), Op::MemoryInit(segment)]);
    describe.extend([base, base, Op::store(I32, place.offset + MEMORY_BASE_FIELD)]);
    describe.extend([base, table_base, Op::store(I32, place.offset + TABLE_BASE_FIELD)]);
    describe.extend(start);
    define_import(module, shim::DESCRIBE, describe)?;

    let mut cells: Vec<_> = host_cells.iter().collect();
    cells.sort_unstable();
    let copy = |(&reference, &from): (&usize, &GlobalId)| {
        [base, Op::GlobalGet(from), Op::store(I32, place.field(reference, cell::FROM_HOST))]
    };
    define_import(module, shim::READ_HOST_CELLS, cells.into_iter().flat_map(copy).collect())?;

    let relocations = [lind::APPLY_DATA_RELOCS, lind::APPLY_TLS_RELOCS];
    let calls = relocations.iter().filter_map(|name| module.exported_function(name)).map(Op::call).collect();
    define_import(module, shim::RELOCATE, calls)?;

    let Some(instantiated) = module.exported_function(shim::INSTANTIATED) else {
        refuse!("internal error: it has no `{}`", shim::INSTANTIATED);
    };
    // The loader runs the constructors, where they can fork and exit. libc's must run before it can.
    let is_kept = |name: &str| match name {
        lind::CALL_CTORS => is_libc,
        _ => {
            !relocations.contains(&name)
                && ![shim::INSTANTIATED, shim::UNBOUND, shim::FIND_ENTRY].contains(&name)
        }
    };
    module.exports.retain(|export| is_kept(&export.name));
    module.export_function(lind::APPLY_DATA_RELOCS, instantiated);
    Ok(())
}

fn define_import(module: &mut Module, name: ImportName, ops: Vec<Op>) -> Result<()> {
    let Some(import) = module.imported_function(name) else {
        refuse!("internal error: it does not import `{}`", name.field);
    };
    let body = module.build_body(module.functions[import].ty, |_, _, code| code.extend(ops));
    module.functions[import].source = FunctionSource::Helper(body);
    Ok(())
}

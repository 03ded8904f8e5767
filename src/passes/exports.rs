//! Gives a module the imports and exports that Lind's loader expects, and wasm-ld cannot write.

use crate::error::{Result, refuse};
use crate::lind;
use crate::wasm::{FunctionSource, GlobalSource, I32, Module, Offset, Tag};

/// Adds what the loader looks up, and sizes the table as it needs.
pub fn add_loader_exports(module: &mut Module) -> Result<()> {
    // The host reads it from whichever module it interrupts, even one that has no stack frames.
    let stack_pointer = match module.find_global(lind::STACK_POINTER) {
        Some(global) => global,
        None if module.is_dynamic() => {
            module.add_global(lind::STACK_POINTER, I32, GlobalSource::Import(lind::env(lind::STACK_POINTER)))
        }
        None => refuse!("it has no `{}`, or was stripped before it was processed", lind::STACK_POINTER),
    };
    module.export_global(lind::STACK_POINTER, stack_pointer);
    let Some(dylink) = module.dylink()? else {
        keep_stack_off_null_page(module);
        return Ok(());
    };

    for name in lind::RELOCATION_FUNCTIONS {
        if let Some(function) = module.find_function(name) {
            module.export_function(name, function);
        }
    }
    if module.exported_function(lind::APPLY_DATA_RELOCS).is_none() {
        // Newer linkers leave it out when it is empty.
        let ty = module.intern_signature(&[], &[]);
        let function =
            module.add_function(lind::APPLY_DATA_RELOCS, ty, FunctionSource::Generated, |_, _, _| {});
        module.export_function(lind::APPLY_DATA_RELOCS, function);
    }
    if module.exported_function(lind::START).is_some() {
        // Libraries get their slots from the executable's declared size on, although its own
        // do not start at zero.
        let needed = u64::from(dylink.table_size + lind::MAIN_TABLE_BASE);
        if let Some(table) = module.tables.first_mut() {
            table.ty.initial = table.ty.initial.max(needed);
        }
    }
    // A `longjmp` crosses modules only with the host's tag.
    if let Some(tag) = module.find_tag(lind::LONGJMP_TAG) {
        module.tags[tag].import = Some(lind::env(lind::LONGJMP_TAG));
        module.exports.retain(|export| export.name != lind::LONGJMP_TAG);
    }
    Ok(())
}

/// The host unwinds into the lowest bytes of the stack, which wasm-ld puts at address zero.
fn keep_stack_off_null_page(module: &mut Module) {
    let Some(stack_low) = module.exported_global(lind::STACK_LOW) else { return };
    let source = &mut module.globals[stack_low].source;
    if let GlobalSource::Input(value) = source
        && let Some(Offset { base: None, constant: 0 }) = Offset::of(value)
    {
        *source = GlobalSource::Integer(lind::NULL_PAGE_SIZE);
    }
}

/// Imports the tag of C++ exceptions if the process has it elsewhere. A module that `has_cleanups`
/// needs the tag even if it never names it.
pub fn declare_cpp_tag(module: &mut Module, has_cleanups: bool, is_imported: bool) {
    if has_cleanups && module.find_tag(lind::CPP_TAG).is_none() {
        let ty = module.intern_signature(&[I32], &[]);
        module.tags.push(Tag { ty, name: Some(lind::CPP_TAG.into()), import: None });
    }
    if let Some(tag) = module.find_tag(lind::CPP_TAG).filter(|_| is_imported) {
        module.tags[tag].import = Some(lind::env(lind::CPP_TAG));
    }
}

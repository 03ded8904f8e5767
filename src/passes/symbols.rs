//! Binds a dynamic module's references to its own symbols, where the loader would not.

use std::collections::HashSet;

use rustc_hash::FxHashMap;

use crate::error::{Result, refuse};
use crate::lind;
use crate::wasm::{Export, ExternalKind, FunctionId, FunctionSource, GlobalSource, IdSet, Module, Offset};

/// Binds each import of something that the module itself exports, except `kept`. wasm-ld imports a
/// library's weak functions, which are then called like its other functions.
pub fn bind_own_functions(module: &mut Module, kept: &HashSet<String>) {
    let exported = module.exports.iter().filter_map(|export| Some((&*export.name, export.function()?)));
    let defined: FxHashMap<&str, FunctionId> =
        exported.filter(|&(_, function)| module.function_import(function).is_none()).collect();
    let find_binding = |function: FunctionId| {
        let import =
            module.function_import(function).filter(|i| i.module == "env" && !kept.contains(i.field))?;
        let target = *defined.get(import.field)?;
        (module.function_type(target) == module.function_type(function)).then_some((function, target))
    };
    for (function, target) in module.function_indices().filter_map(find_binding).collect::<Vec<_>>() {
        module.functions[function].source = FunctionSource::Alias(target);
    }
}

/// Makes the module's own uses of the exports `hidden` and `symbolic` lead to its own definitions,
/// and stops exporting the former. Returns the functions among them.
pub fn bind_locally(
    module: &mut Module,
    hidden: &HashSet<String>,
    symbolic: &HashSet<String>,
) -> Result<IdSet<FunctionId>> {
    let mut bound: Vec<Export> =
        module.exports.extract_if(.., |export| hidden.contains(&*export.name)).collect();
    for export in &bound {
        if let Some(tag) = export.tag() {
            module.tags[tag].name = Some(export.name.clone());
        }
    }
    bound.extend(module.exports.iter().filter(|export| symbolic.contains(&*export.name)).cloned());
    let by_name: FxHashMap<&str, &Export> = bound.iter().map(|export| (&*export.name, export)).collect();

    let (mut function_cells, mut functions) = (Vec::new(), Vec::new());
    for cell in module.globals.ids() {
        let GlobalSource::Import(import) = module.globals[cell].source else { continue };
        let Some(export) = by_name.get(import.field).filter(|_| import.module.starts_with("GOT.")) else {
            continue;
        };
        if let Some(function) = export.function() {
            function_cells.push(cell);
            functions.push(function);
        } else if let Some(constant) = export.global().and_then(|global| module.constant_of(global)) {
            let base = Some(module.import_base(lind::MEMORY_BASE));
            module.globals[cell].source = GlobalSource::Address(Offset { base, constant });
        } else {
            refuse!("cannot bind `{}`: its address is not a constant", export.name);
        }
    }
    if !functions.is_empty() {
        let base = Some(module.import_base(lind::TABLE_BASE));
        for (cell, constant) in function_cells.into_iter().zip(module.slots_for(&functions)?) {
            module.globals[cell].source = GlobalSource::Address(Offset { base, constant });
        }
    }
    Ok(bound.iter().filter_map(Export::function).collect())
}

/// Gives exports a name that no other module has, since the host refuses one that it knows. They are
/// not removed: the loader numbers table slots by counting exports.
pub fn rename_shadowed(module: &mut Module, names: &HashSet<String>) {
    let owner = module.name.as_deref().unwrap_or_default();
    let symbols = module.exports.iter_mut().filter(|export| export.kind != ExternalKind::Memory);
    for export in symbols.filter(|export| names.contains(&*export.name)) {
        export.name = format!("{}@{owner}", export.name).into();
    }
}

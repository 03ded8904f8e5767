//! Binds a dynamic module's references to its own symbols, where the loader would not.

use std::collections::HashSet;

use rustc_hash::FxHashMap;

use crate::error::{Result, refuse};
use crate::lind;
use crate::wasm::{Export, FunctionId, FunctionSource, GlobalSource, Module, Offset};

/// Binds each import of something that the module itself exports. wasm-ld leaves a library's weak
/// functions for the loader to choose, but Lind's turns an import that it has not seen into a trap.
pub fn bind_own_functions(module: &mut Module) {
    let exported = module.exports.iter().filter_map(|export| Some((&*export.name, export.function()?)));
    let defined: FxHashMap<&str, FunctionId> =
        exported.filter(|&(_, function)| module.function_import(function).is_none()).collect();
    let find_binding = |function: FunctionId| {
        let import = module.function_import(function).filter(|import| import.module == "env")?;
        let target = *defined.get(import.field)?;
        (module.function_type(target) == module.function_type(function)).then_some((function, target))
    };
    for (function, target) in module.function_indices().filter_map(find_binding).collect::<Vec<_>>() {
        module.functions[function].source = FunctionSource::Alias(target);
    }
}

/// Stops exporting `names`. The loader fills a GOT cell from the exports, so the module's own
/// cells for these symbols become globals that it sets itself.
pub fn localize(module: &mut Module, names: &HashSet<String>) -> Result<()> {
    let hidden: Vec<Export> = module.exports.extract_if(.., |export| names.contains(&*export.name)).collect();
    for export in &hidden {
        if let Some(tag) = export.tag() {
            module.tags[tag].name = Some(export.name.clone());
        }
    }
    let hidden: FxHashMap<&str, &Export> = hidden.iter().map(|export| (&*export.name, export)).collect();
    let mut functions = Vec::new();
    let first_slot = module.dylink()?.map_or(0, |dylink| dylink.table_size);
    for cell in module.globals.ids() {
        let GlobalSource::Import(import) = module.globals[cell].source else { continue };
        let Some(export) = hidden.get(import.field).filter(|_| import.module.starts_with("GOT.")) else {
            continue;
        };
        let address = if let Some(function) = export.function() {
            functions.push(function);
            Offset {
                base: Some(module.import_base(lind::TABLE_BASE)),
                constant: first_slot + functions.len() as u32 - 1,
            }
        } else if let Some(global) = export.global()
            && let GlobalSource::Input(init) = &module.globals[global].source
            && let Some(Offset { base: None, constant }) = Offset::of(init)
        {
            Offset { base: Some(module.import_base(lind::MEMORY_BASE)), constant }
        } else {
            refuse!("cannot hide `{}`: its address is not a constant", export.name);
        };
        module.globals[cell].source = GlobalSource::Address(address);
    }
    if !functions.is_empty() {
        let base = Some(module.import_base(lind::TABLE_BASE));
        module.add_slots(Offset { base, constant: first_slot }, functions)?;
    }
    Ok(())
}

/// Gives exports a name that no other module has, so that the earlier definition wins as on
/// Linux. They are not removed: the loader numbers table slots by counting exports.
pub fn rename_shadowed(module: &mut Module, names: &HashSet<String>) {
    let owner = module.name.as_deref().unwrap_or_default();
    for export in module.exports.iter_mut().filter(|export| names.contains(&*export.name)) {
        export.name = format!("{}@{owner}", export.name).into();
    }
}

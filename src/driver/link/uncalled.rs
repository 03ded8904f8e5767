//! Asked to keep its relocations, wasm-ld crashes at an undefined function whose address alone is
//! used, since it imports only those that are called. An object with dead calls gets them imported.

use std::collections::BTreeMap;

use anyhow::Result;
use rustc_hash::FxHashSet;
use wasm_encoder::{
    CodeSection, CustomSection, Encode, EntityType, FunctionSection, ImportSection, TypeSection,
};
use wasmparser::{RelocationType, SymbolFlags};

use super::libraries::Libraries;
use super::resolution::Resolution;
use crate::wasm::FuncType;

const UNREACHABLE: u8 = 0x00;
const END: u8 = 0x0b;
/// With room for any index.
const CALL: [u8; 6] = [0x10, 0x80, 0x80, 0x80, 0x80, 0x00];

/// `None` if there are no such functions.
pub fn caller(symbols: &Resolution, libraries: &Libraries) -> Result<Option<Vec<u8>>> {
    // wasm-ld counts all that bitcode names as called.
    let called: FxHashSet<&str> = symbols
        .entries()
        .filter(|entry| entry.is_called || entry.signature.is_none())
        .map(|entry| &*entry.name)
        .collect();
    let weak: FxHashSet<&str> =
        symbols.lacking().filter(|&(_, is_weak)| is_weak).map(|(name, _)| name).collect();
    let mut functions = BTreeMap::new();
    for entry in
        symbols.entries().filter(|entry| symbols.lacks(&entry.name) && !called.contains(&*entry.name))
    {
        let Some(declared) = &entry.signature else { continue };
        let real =
            libraries.provider_of(&entry.name).and_then(|library| library.exports[&entry.name].as_ref());
        functions.insert(&*entry.name, (real.unwrap_or(declared), weak.contains(&*entry.name)));
    }
    (!functions.is_empty()).then(|| write_object(&functions)).transpose()
}

/// Each function comes with its type, and with whether it is weak.
fn write_object(functions: &BTreeMap<&str, (&FuncType, bool)>) -> Result<Vec<u8>> {
    const VERSION: u8 = 2;
    const SYMBOL_TABLE: u8 = 8;
    const FUNCTION_SYMBOL: u8 = 0;
    /// After the types, the imports and the functions.
    const CODE_SECTION: u8 = 3;
    let (mut types, mut imports) = (TypeSection::new(), ImportSection::new());
    let (mut table, mut body) = (Vec::new(), vec![0, UNREACHABLE]);
    functions.len().encode(&mut table);
    let mut operands = Vec::new();
    for (index, (name, &(ty, is_weak))) in (0..).zip(functions) {
        types.ty().func_type(&ty.clone().try_into()?);
        imports.import("env", name, EntityType::Function(index));
        let binding = if is_weak { SymbolFlags::BINDING_WEAK } else { SymbolFlags::empty() };
        table.push(FUNCTION_SYMBOL);
        (SymbolFlags::UNDEFINED | binding).bits().encode(&mut table);
        index.encode(&mut table);
        operands.push(body.len() + 1);
        body.extend(CALL.into_iter().chain([UNREACHABLE]));
    }
    body.push(END);
    let mut code = CodeSection::new();
    code.raw(&body);

    // The section starts with the number of bodies, which takes a byte.
    let body_start = 1 + code.byte_len() - body.len();
    let mut relocations = vec![CODE_SECTION];
    operands.len().encode(&mut relocations);
    for (index, operand) in operands.into_iter().enumerate() {
        relocations.push(RelocationType::FunctionIndexLeb as u8);
        (body_start + operand).encode(&mut relocations);
        index.encode(&mut relocations);
    }
    let mut linking = vec![VERSION, SYMBOL_TABLE];
    table.encode(&mut linking);

    let mut object = wasm_encoder::Module::new();
    object.section(&types).section(&imports).section(FunctionSection::new().function(0)).section(&code);
    object.section(&CustomSection { name: "linking".into(), data: linking.into() });
    object.section(&CustomSection { name: "reloc.CODE".into(), data: relocations.into() });
    Ok(object.finish())
}

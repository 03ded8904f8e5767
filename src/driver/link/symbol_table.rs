//! The global symbols of an object, in one form for WebAssembly and for bitcode.

use rustc_hash::FxHashMap;
use wasmparser::SymbolFlags;

use crate::passes::casts::direct::callee_of_compiler_stub;
use crate::toolchain::object::{Object, Symbol};
use crate::wasm::{self, FuncType, custom};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    pub name: String,
    pub is_defined: bool,
    pub is_weak: bool,
    pub is_hidden: bool,
    pub is_protected: bool,
    /// Such a variable is weak too.
    pub is_common: bool,
    /// Whether the object itself asks for it to be exported.
    pub is_exported: bool,
    pub is_function: bool,
    /// Whether the object's code calls it by name. Not known of bitcode.
    pub is_called: bool,
    pub is_thread_local: bool,
    /// Whether the linker keeps only one of several groups that define it, as C++'s inline entities need.
    pub is_in_comdat: bool,
    /// Of a function, where the object has been through code generation.
    pub signature: Option<FuncType>,
    /// Whether the same function has a static or hidden name too.
    pub has_private_alias: bool,
    /// Of a variable, or zero if it is not known.
    pub size: u32,
}

#[derive(Default)]
pub struct SymbolTable {
    pub entries: Vec<Entry>,
    pub is_bitcode: bool,
    /// The sections that variables are placed in by name.
    pub sections: Vec<String>,
    /// The functions that are called through a cast that the compiler could not convert.
    pub miscast_callees: Vec<String>,
}

impl SymbolTable {
    /// Empty for what cannot be read. wasm-ld says what is wrong with that.
    pub fn of(bytes: &[u8]) -> Self {
        if wasm::is_bitcode(bytes) {
            let entries = super::bitcode::read_symbols(bytes).unwrap_or_default();
            return Self { entries, is_bitcode: true, ..Self::default() };
        }
        Object::parse(bytes).map(|object| Self::of_object(&object)).unwrap_or_default()
    }

    fn of_object(object: &Object) -> Self {
        let is_private = |symbol: &Symbol| {
            symbol.flags.intersects(SymbolFlags::BINDING_LOCAL | SymbolFlags::VISIBILITY_HIDDEN)
        };
        let mut private_names: FxHashMap<u64, usize> = FxHashMap::default();
        for function in object.symbols.iter().filter(|symbol| is_private(symbol)).filter_map(Symbol::function)
        {
            *private_names.entry(function).or_default() += 1;
        }

        let sections = object.sections().map(String::from).collect();
        let mut table = Self { sections, ..Self::default() };
        let (commons, protected) =
            (object.listed(custom::COMMON_SYMBOLS), object.listed(custom::PROTECTED_SYMBOLS));
        let called = object.called();
        for (symbol, is_called) in object.symbols.iter().zip(called) {
            let Some(name) = object.name_of(symbol) else { continue };
            if symbol.flags.contains(SymbolFlags::BINDING_LOCAL) {
                table.miscast_callees.extend(callee_of_compiler_stub(name).map(String::from));
                continue;
            }
            let private_count = symbol.function().and_then(|function| private_names.get(&function));
            table.entries.push(Entry {
                name: name.to_owned(),
                is_defined: !symbol.flags.contains(SymbolFlags::UNDEFINED),
                is_weak: symbol.flags.contains(SymbolFlags::BINDING_WEAK),
                is_hidden: symbol.flags.contains(SymbolFlags::VISIBILITY_HIDDEN),
                is_protected: protected.contains(name),
                // After a relocatable link the list may have a name that got a real definition.
                is_common: commons.contains(name) && symbol.flags.contains(SymbolFlags::BINDING_WEAK),
                is_exported: symbol.flags.contains(SymbolFlags::EXPORTED),
                is_function: symbol.function().is_some(),
                is_called,
                is_thread_local: symbol.flags.contains(SymbolFlags::TLS),
                is_in_comdat: object.is_in_comdat(symbol),
                signature: object.signature(symbol).cloned(),
                has_private_alias: private_count
                    .is_some_and(|&count| count > usize::from(is_private(symbol))),
                size: symbol.size().unwrap_or(0),
            });
        }
        table
    }
}

impl Entry {
    /// Of two definitions the first counts, unless the second is stronger.
    pub fn strength(&self) -> impl Ord + use<> {
        (!self.is_weak, self.is_common.then_some(self.size))
    }

    /// What GCC marks as `STB_GNU_UNIQUE`: a C++ variable of vague linkage, other than a class's tables.
    pub fn is_unique(&self) -> bool {
        self.is_weak && self.is_in_comdat && !self.is_function && !self.name.starts_with("_ZT")
    }
}

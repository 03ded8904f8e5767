//! The final indices of functions, globals and tags, where imports must come first.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use wasm_encoder::reencode::{Error, Reencode};

use super::{FunctionSource, GlobalSource, Module};

pub struct IndexSpace {
    /// The module's indices in output order.
    pub order: Vec<u32>,
    new: Vec<u32>,
}

impl IndexSpace {
    /// Orders entities by rank, stably. Those without a rank are left out.
    fn ranked(ranks: Vec<Option<u8>>) -> Self {
        let mut order: Vec<u32> =
            (0..ranks.len() as u32).filter(|&old| ranks[old as usize].is_some()).collect();
        order.sort_by_key(|&old| ranks[old as usize]);
        let mut new = vec![u32::MAX; ranks.len()];
        for (place, &old) in (0..).zip(&order) {
            new[old as usize] = place;
        }
        Self { order, new }
    }

    pub fn get(&self, old: u32) -> Option<u32> {
        self.new.get(old as usize).copied()
    }

    pub(super) fn at(&self, old: u32) -> u32 {
        self.new[old as usize]
    }
}

pub struct Numbering {
    pub functions: IndexSpace,
    pub globals: IndexSpace,
    pub tags: IndexSpace,
    /// Which functions the code encoded so far refers to.
    used: Vec<AtomicBool>,
}

impl Numbering {
    pub fn new(module: &Module) -> Self {
        // Added code calls helpers more than anything else, so they get the short indices.
        let function_ranks = module.functions.iter().map(|function| match function.source {
            FunctionSource::Import(_) => Some(0),
            FunctionSource::Helper(_) => Some(1),
            FunctionSource::Input(..) | FunctionSource::Generated(_) => Some(2),
            FunctionSource::Alias(_) => None,
        });
        let mut functions = IndexSpace::ranked(function_ranks.collect());
        for function in module.function_indices() {
            functions.new[function as usize] = functions.at(module.resolve(function));
        }
        // So do the globals that the passes read, ahead of what may be thousands of GOT cells.
        let global_ranks = module.globals.iter().map(|global| match global.source {
            GlobalSource::Import(name) => Some(u8::from(name.module.starts_with("GOT."))),
            _ => Some(2),
        });
        let tag_ranks = module.tags.iter().map(|tag| Some(u8::from(tag.import.is_none())));
        let numbering = Self {
            functions,
            globals: IndexSpace::ranked(global_ranks.collect()),
            tags: IndexSpace::ranked(tag_ranks.collect()),
            used: module.functions.iter().map(|_| AtomicBool::new(false)).collect(),
        };
        let exported = module.exports.iter().filter(|e| e.kind == super::ExternalKind::Func);
        let added = module.added_elements.iter().flat_map(|(_, functions)| functions);
        let in_tables = added.chain(module.element_substitutes.values()).copied();
        for function in exported.map(|export| export.index).chain(in_tables) {
            numbering.use_function(function);
        }
        numbering
    }

    /// The final index of a function that is being referred to.
    pub(super) fn use_function(&self, old: u32) -> u32 {
        let used = &self.used[old as usize];
        // Loading first keeps threads from fighting over the cache line.
        if !used.load(Relaxed) {
            used.store(true, Relaxed);
        }
        self.functions.at(old)
    }

    pub fn is_used(&self, old: u32) -> bool {
        self.used[old as usize].load(Relaxed)
    }
}

impl Reencode for &Numbering {
    type Error = Infallible;

    fn function_index(&mut self, old: u32) -> Result<u32, Error> {
        Ok(self.functions.at(old))
    }

    fn global_index(&mut self, old: u32) -> Result<u32, Error> {
        Ok(self.globals.at(old))
    }

    fn tag_index(&mut self, old: u32) -> Result<u32, Error> {
        Ok(self.tags.at(old))
    }
}

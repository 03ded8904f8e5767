//! The final indices of functions, globals and tags, where imports must come first.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use wasm_encoder::reencode::{Error, Reencode};

use super::{Export, FunctionId, FunctionSource, GlobalId, GlobalSource, Id, IdVec, Module, TagId};

pub struct IndexSpace<I> {
    /// The module's indices in output order.
    pub order: Vec<I>,
    new: IdVec<I, u32>,
}

impl<I: Id> IndexSpace<I> {
    /// Orders entities by rank, stably. Those without a rank are left out.
    fn ranked(ranks: IdVec<I, Option<u8>>) -> Self {
        let mut order: Vec<I> = ranks.ids().filter(|&old| ranks[old].is_some()).collect();
        order.sort_by_key(|&old| ranks[old]);
        let mut new = IdVec::filled(u32::MAX, ranks.len());
        for (place, &old) in (0..).zip(&order) {
            new[old] = place;
        }
        Self { order, new }
    }

    pub fn get(&self, old: I) -> Option<u32> {
        self.new.get(old).copied()
    }

    pub(super) fn at(&self, old: I) -> u32 {
        self.new[old]
    }
}

pub struct Numbering {
    pub functions: IndexSpace<FunctionId>,
    pub globals: IndexSpace<GlobalId>,
    pub tags: IndexSpace<TagId>,
    /// Which functions the code encoded so far refers to.
    used: IdVec<FunctionId, AtomicBool>,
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
            functions.new[function] = functions.at(module.resolve(function));
        }
        // So do the globals that the passes read, ahead of what may be thousands of GOT cells.
        let global_ranks = module.globals.iter().map(|global| match global.source {
            GlobalSource::Import(name) => Some(u8::from(name.module.starts_with("GOT."))),
            GlobalSource::Removed => None,
            _ => Some(2),
        });
        let tag_ranks = module.tags.iter().map(|tag| Some(u8::from(tag.import.is_none())));
        let numbering = Self {
            functions,
            globals: IndexSpace::ranked(global_ranks.collect()),
            tags: IndexSpace::ranked(tag_ranks.collect()),
            used: module.functions.iter().map(|_| AtomicBool::new(false)).collect(),
        };
        let exported = module.exports.iter().filter_map(Export::function);
        let added = module.added_elements.iter().flat_map(|(_, functions)| functions);
        let in_tables = added.chain(module.element_substitutes.values()).copied();
        for function in exported.chain(in_tables) {
            numbering.use_function(function);
        }
        numbering
    }

    /// The final index of a function that is being referred to.
    pub(super) fn use_function(&self, old: FunctionId) -> u32 {
        let used = &self.used[old];
        // Loading first keeps threads from fighting over the cache line.
        if !used.load(Relaxed) {
            used.store(true, Relaxed);
        }
        self.functions.at(old)
    }

    pub fn is_used(&self, old: FunctionId) -> bool {
        self.used[old].load(Relaxed)
    }
}

impl Reencode for &Numbering {
    type Error = Infallible;

    fn function_index(&mut self, old: u32) -> Result<u32, Error> {
        Ok(self.functions.at(FunctionId(old)))
    }

    fn global_index(&mut self, old: u32) -> Result<u32, Error> {
        Ok(self.globals.at(GlobalId(old)))
    }

    fn tag_index(&mut self, old: u32) -> Result<u32, Error> {
        Ok(self.tags.at(TagId(old)))
    }
}

//! Works out, as wasm-ld will, which objects take part in a link and who defines each symbol.
//!
//! wasm-ld never sees the shared libraries, so this is also where they get their say: their needs
//! take members out of archives, and their definitions come before those of later archives.

use std::collections::hash_map;

use object::read::archive::ArchiveOffset;
use rustc_hash::{FxHashMap, FxHashSet};

use super::inputs::{Inputs, SharedInput};
use super::symbol_table::{Entry, SymbolTable};
use crate::driver::input_file::{InputFile, Member, MemberId};

/// An object that takes part.
pub struct Unit {
    /// Among [`Inputs::files`].
    pub file: usize,
    pub member: MemberId,
    /// For messages.
    pub label: String,
    pub symbols: SymbolTable,
}

#[derive(Default)]
pub struct Resolution {
    /// In the order of [`Inputs::files`]. `None` is one that cannot be read, which wasm-ld reports.
    pub files: Vec<Option<InputFile>>,
    pub units: Vec<Unit>,
    /// By name: the unit and the entry.
    definitions: FxHashMap<String, (usize, usize)>,
    /// By the name of each symbol that a unit leaves undefined: whether all do so weakly.
    uses: FxHashMap<String, bool>,
    /// Members that wasm-ld would take for a symbol that an earlier shared library defines, or would
    /// crash at: it cannot import a weak function that a member has.
    pub passed_over: Vec<(usize, MemberId)>,
    /// Among [`Inputs::shared`]: the `--as-needed` libraries that an object needs at their place in the
    /// link. They stay even if a later member defines the symbol too.
    pub needed_in_place: Vec<usize>,
    hidden: FxHashSet<String>,
    offers: FxHashMap<Vec<u8>, Offer>,
}

/// An archive's member that is not taken yet.
#[derive(Clone)]
enum Offer {
    Indexed(usize, ArchiveOffset),
    Listed(usize, MemberId),
}

struct Resolver<'r> {
    files: &'r [Option<InputFile>],
    found: Resolution,
    /// Offers for a name that a shared library or an earlier member has.
    overruled: Vec<(String, Offer)>,
    in_libraries: FxHashSet<&'r str>,
    /// The names for which a member is taken as soon as one is offered.
    wanted: FxHashSet<String>,
    taken: FxHashSet<(usize, MemberId)>,
}

impl Resolution {
    /// `roots` are the symbols that the command line asks for.
    pub fn of(inputs: &Inputs, roots: &[String], is_dynamic: bool) -> Self {
        let files: Vec<_> = inputs.files.iter().map(|(path, _)| InputFile::open(path).ok()).collect();
        let mut resolver = Resolver {
            files: &files,
            found: Self::default(),
            overruled: Vec::new(),
            in_libraries: FxHashSet::default(),
            wanted: roots.iter().cloned().collect(),
            taken: FxHashSet::default(),
        };
        let mut libraries = inputs.shared.iter().enumerate().peekable();
        for index in 0..=files.len() {
            while let Some((place, library)) = libraries.next_if(|(_, library)| library.files_before <= index)
            {
                resolver.add_library(place, library);
            }
            if let Some(Some(file)) = files.get(index) {
                resolver.add_file(index, file, inputs.files[index].1);
            }
        }
        let found = resolver.finish(is_dynamic);
        Self { files, ..found }
    }

    pub fn definition(&self, name: &str) -> Option<&Entry> {
        self.definitions.get(name).map(|&(unit, entry)| &self.units[unit].symbols.entries[entry])
    }

    /// The definitions that count, in the order of the link.
    pub fn definitions(&self) -> impl Iterator<Item = &Entry> {
        let wins = |entry: &&Entry| self.definition(&entry.name).is_some_and(|won| std::ptr::eq(won, *entry));
        self.entries().filter(|entry| entry.is_defined).filter(wins)
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.units.iter().flat_map(|unit| &unit.symbols.entries)
    }

    /// Whether an object uses the symbol, and none defines it.
    pub fn lacks(&self, name: &str) -> bool {
        self.uses.contains_key(name) && !self.definitions.contains_key(name)
    }

    /// Each symbol that [`Self::lacks`], with whether it may stay null.
    pub fn lacking(&self) -> impl Iterator<Item = (&str, bool)> {
        let uses = self.uses.iter().map(|(name, &is_weak)| (name.as_str(), is_weak));
        uses.filter(|(name, _)| !self.definitions.contains_key(*name))
    }

    /// Whether any object has the symbol as hidden, be it in a declaration.
    pub fn is_hidden(&self, name: &str) -> bool {
        self.hidden.contains(name)
    }

    /// Whether a member of an archive defines the symbol, taken or not.
    pub fn is_in_archive(&self, name: &str) -> bool {
        self.offers.contains_key(name.as_bytes())
    }

    pub fn has_bitcode(&self) -> bool {
        self.units.iter().any(|unit| unit.symbols.is_bitcode)
    }
}

impl<'r> Resolver<'r> {
    fn add_library(&mut self, place: usize, input: &'r SharedInput) {
        let library = &input.interface;
        if input.as_needed {
            let is_open = |name: &&String| {
                self.wanted.contains(*name)
                    && !self.found.definitions.contains_key(*name)
                    && !self.in_libraries.contains(name.as_str())
            };
            let supplied: Vec<&String> = library.exports.keys().filter(is_open).collect();
            if supplied.is_empty() {
                return;
            }
            if supplied.iter().any(|name| self.found.uses.get(*name) == Some(&false)) {
                self.found.needed_in_place.push(place);
            }
        }
        self.in_libraries.extend(library.exports.keys().map(String::as_str));
        for import in library.imports.iter().filter(|import| !import.is_weak) {
            let offer = self.want(&import.name);
            self.take_all(offer.into_iter().collect());
        }
    }

    fn add_file(&mut self, index: usize, file: &'r InputFile, is_whole: bool) {
        let mut due = Vec::new();
        if is_whole || !file.is_archive() {
            for member in file.members().unwrap_or_default() {
                due.extend(self.add_unit(index, member));
            }
        } else if let Some(symbols) = file.index() {
            for (name, offset) in symbols {
                due.extend(self.offer(name, Offer::Indexed(index, offset)));
            }
        } else {
            for Member { id, bytes } in file.members().unwrap_or_default() {
                for entry in SymbolTable::of(&bytes).entries.iter().filter(|entry| entry.is_defined) {
                    due.extend(self.offer(entry.name.as_bytes(), Offer::Listed(index, id.clone())));
                }
            }
        }
        self.take_all(due);
    }

    /// Returns the name if its member is to be taken now.
    fn offer(&mut self, name: &[u8], offer: Offer) -> Option<String> {
        let text = String::from_utf8_lossy(name);
        if self.found.offers.contains_key(name) || self.in_libraries.contains(&*text) {
            self.overruled.push((text.into_owned(), offer));
            return None;
        }
        self.found.offers.insert(name.to_vec(), offer);
        self.wanted.contains(&*text).then(|| text.into_owned())
    }

    /// Returns the name if a member is to be taken for it now.
    fn want(&mut self, name: &str) -> Option<String> {
        let is_new = !self.wanted.contains(name) && self.wanted.insert(name.to_owned());
        let offer = self.found.offers.get(name.as_bytes()).filter(|_| is_new)?;
        if self.in_libraries.contains(name) {
            self.overruled.push((name.to_owned(), offer.clone()));
            return None;
        }
        Some(name.to_owned())
    }

    /// Takes the members for these names, and for what those need in turn. Depth first, as wasm-ld does.
    fn take_all(&mut self, mut names: Vec<String>) {
        names.reverse();
        while let Some(name) = names.pop() {
            let defined = self.found.definition(&name);
            if defined.is_some_and(|entry| !entry.is_common) {
                continue;
            }
            // A common symbol takes a member only for a real definition.
            let is_real = |entry: &Entry| {
                entry.name == name && entry.is_defined && !entry.is_weak && !entry.is_function
            };
            if let Some((file, member)) = self.fetch(&self.found.offers[name.as_bytes()])
                && (defined.is_none() || SymbolTable::of(&member.bytes).entries.iter().any(is_real))
            {
                names.extend(self.add_unit(file, member).into_iter().rev());
            }
        }
    }

    fn fetch(&self, offer: &Offer) -> Option<(usize, Member<'r>)> {
        let (Offer::Indexed(index, _) | Offer::Listed(index, _)) = *offer;
        let file = self.files[index].as_ref()?;
        let member = match offer {
            Offer::Indexed(_, offset) => file.member_at(*offset).ok(),
            Offer::Listed(_, id) => file.members().ok()?.into_iter().find(|member| member.id == *id),
        };
        Some((index, member?))
    }

    /// Returns the names for which members are to be taken now.
    fn add_unit(&mut self, file: usize, member: Member) -> Vec<String> {
        if !self.taken.insert((file, member.id.clone())) {
            return Vec::new();
        }
        let (unit, symbols) = (self.found.units.len(), SymbolTable::of(&member.bytes));
        let mut due = Vec::new();
        for (place, entry) in symbols.entries.iter().enumerate() {
            if entry.is_hidden {
                self.found.hidden.insert(entry.name.clone());
            }
            if !entry.is_defined {
                *self.found.uses.entry(entry.name.clone()).or_insert(true) &= entry.is_weak;
                if !entry.is_weak {
                    due.extend(self.want(&entry.name));
                }
                continue;
            }
            if entry.is_common {
                due.extend(self.want(&entry.name));
            }
            match self.found.definitions.entry(entry.name.clone()) {
                hash_map::Entry::Vacant(vacant) => _ = vacant.insert((unit, place)),
                hash_map::Entry::Occupied(mut earlier) => {
                    let &(other, other_place) = earlier.get();
                    if other != unit
                        && self.found.units[other].symbols.entries[other_place].strength() < entry.strength()
                    {
                        earlier.insert((unit, place));
                    }
                }
            }
        }
        let input = self.files[file].as_ref().filter(|input| input.is_archive());
        let name = member.id.name.display();
        let label =
            input.map_or_else(|| name.to_string(), |archive| format!("{}({name})", archive.path.display()));
        self.found.units.push(Unit { file, member: member.id, label, symbols });
        due
    }

    fn finish(mut self, is_dynamic: bool) -> Resolution {
        let mut unwanted = std::mem::take(&mut self.overruled);
        unwanted.retain(|(name, _)| self.found.lacks(name) || self.wanted.contains(name));
        for (name, _) in self.found.lacking().filter(|&(_, is_weak)| is_weak && is_dynamic) {
            unwanted
                .extend(self.found.offers.get(name.as_bytes()).map(|offer| (name.to_owned(), offer.clone())));
        }
        for (name, offer) in unwanted {
            // A member that was taken for something else may define it too, but too late for wasm-ld.
            let is_late = |&(unit, _): &(usize, usize)| {
                let file = self.files[self.found.units[unit].file].as_ref();
                self.in_libraries.contains(&*name) && file.is_some_and(InputFile::is_archive)
            };
            if self.found.definitions.get(&name).is_none_or(is_late)
                && let Some((file, member)) = self.fetch(&offer)
                && !self.taken.contains(&(file, member.id.clone()))
            {
                self.found.passed_over.push((file, member.id));
            }
        }
        self.found
    }
}

//! Puts our functions in place of glibc's.
//!
//! glibc calls its own functions by other names, such as `__open` for `open`. Those are aliases in
//! its objects, so a replacement takes over every name of the function that it replaces. The old
//! function stays, renamed, for a replacement that builds on it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use object::read::archive::ArchiveFile;
use wasmparser::{FuncType, SymbolFlags, ValType};

use super::long_double;
use crate::system::files;
use crate::toolchain::object::{Object, Symbol};

/// `shims/libc/internal/base.h` has this too.
pub const ORIGINAL_PREFIX: &str = "__lind_cc_original_";
/// Where Lind wrote a function by hand, these may be copies of it rather than aliases.
const INTERNAL_PREFIXES: [&str; 4] = ["__", "__libc_", "__GI_", "__GI___"];
/// It defines the tag of longjmp, which a static link takes from our shims and libc.so from the host.
const TAG_MEMBER: &str = "wasm_eh_c_longjmp_tag.o";

pub struct Member {
    pub name: String,
    pub object: Object<'static>,
}

pub struct Glibc {
    pub members: Vec<Member>,
}

/// The functions that can take over a name: ours, and glibc's own for `_Float128`.
#[derive(Clone)]
struct Replacement {
    /// The index of a member, or `None` for our object.
    member: Option<usize>,
    symbol: String,
    signature: Option<FuncType>,
}

/// glibc refers weakly to the functions of its streams and to the parts of the C locale, and has
/// assembly pull in those that a static program needs. That assembly is gone in Lind's.
fn require_table_entries(member: &mut Member) {
    for symbol in &mut member.object.symbols {
        let is_locale = symbol.name.as_ref().is_some_and(|name| name.starts_with("_nl_C_LC_"));
        if symbol.flags.contains(SymbolFlags::UNDEFINED) && (member.name == "vtables.o" || is_locale) {
            symbol.flags.remove(SymbolFlags::BINDING_WEAK);
        }
    }
}

/// A static link then prefers the program's definition, and libc.so leaves the choice to the loader.
fn allow_overrides(object: &mut Object, overridable: &HashSet<&str>) {
    for symbol in &mut object.symbols {
        if symbol.definition().is_some_and(|name| overridable.contains(name)) {
            symbol.flags.insert(SymbolFlags::BINDING_WEAK);
            symbol.flags.remove(SymbolFlags::VISIBILITY_HIDDEN);
        }
    }
}

impl Glibc {
    pub fn read(archives: &[PathBuf]) -> Result<Self> {
        let mut members = Vec::new();
        for path in archives {
            let contents = files::read(path)?;
            let bytes = (*contents).as_ref();
            let mut read_members = || {
                for member in ArchiveFile::parse(bytes)?.members() {
                    let member = member?;
                    let name = String::from_utf8_lossy(member.name()).into_owned();
                    let object = Object::parse(member.data(bytes)?.to_vec())
                        .with_context(|| format!("member {name}"))?;
                    members.push(Member { name, object });
                }
                anyhow::Ok(())
            };
            read_members().with_context(|| path.display().to_string())?;
        }
        members.retain(|member| member.name != TAG_MEMBER);
        Ok(Self { members })
    }

    /// C definitions of the unsupported functions, with the signatures that Lind's have.
    pub fn unsupported_source(&self) -> Result<String> {
        let c_type = |ty: &ValType| if *ty == ValType::I64 { "long long" } else { "int" };
        let mut source = String::from("#include <errno.h>\n");
        for (name, parameter_count) in super::unsupported_entries() {
            let listed =
                parameter_count.map(|count| FuncType::new(vec![ValType::I32; count], [ValType::I32]));
            let signature =
                self.members.iter().find_map(|member| member.object.signature(member.object.find(name)?));
            let Some(signature) = signature.or(listed.as_ref()) else { continue };
            let parameters: Vec<_> = signature
                .params()
                .iter()
                .enumerate()
                .map(|(index, ty)| format!("{} p{index}", c_type(ty)))
                .collect();
            let (result, failure) =
                signature.results().first().map_or(("void", ""), |ty| (c_type(ty), " -1"));
            writeln!(
                source,
                "{result} {name}({}) {{ errno = ENOSYS; return{failure}; }}",
                parameters.join(", ")
            )?;
        }
        Ok(source)
    }

    /// Each of `repairs` has the same public functions.
    pub fn replace_with(&mut self, repairs: &mut [Object]) -> Result<()> {
        repairs.iter_mut().for_each(keep_private_symbols);
        self.members.iter_mut().for_each(require_table_entries);
        let replacements = self.replacements(repairs.first().context("there is no object of repairs")?);
        let withheld: HashSet<&str> = super::withheld().collect();

        // Ordered, so that the same inputs give the same library.
        let mut takeovers: BTreeMap<String, Replacement> = BTreeMap::new();
        for Member { object, .. } in &mut self.members {
            let replaced = replaced_functions(object, &replacements);
            for symbol in &mut object.symbols {
                let Some(name) = symbol.definition().map(str::to_owned) else { continue };
                let of_alias = symbol.function().and_then(|function| replaced.get(&function));
                if let Some(replacement) = replacements.get(&name).or(of_alias) {
                    takeovers.insert(name.clone(), replacement.clone());
                } else if !withheld.contains(name.as_str()) {
                    continue;
                }
                symbol.name = Some(format!("{ORIGINAL_PREFIX}{name}"));
                // Two members may have defined it, one of them weakly.
                symbol.flags |= SymbolFlags::BINDING_WEAK;
            }
        }
        takeovers.extend(replacements);

        for (name, replacement) in takeovers.iter().filter(|(name, replacement)| **name != replacement.symbol)
        {
            match replacement.member {
                _ if withheld.contains(name.as_str()) => {}
                // glibc's name for a twin may be one that is withheld.
                Some(index) if withheld.contains(replacement.symbol.as_str()) => {
                    let renamed = format!("{ORIGINAL_PREFIX}{}", replacement.symbol);
                    self.members[index].object.add_alias(&renamed, name);
                }
                Some(index) => self.members[index].object.add_alias(&replacement.symbol, name),
                None => repairs.iter_mut().for_each(|object| object.add_alias(&replacement.symbol, name)),
            }
        }
        let overridable: HashSet<&str> = super::overridable().collect();
        self.members.iter_mut().for_each(|member| allow_overrides(&mut member.object, &overridable));
        repairs.iter_mut().for_each(|object| allow_overrides(object, &overridable));
        Ok(())
    }

    fn replacements(&self, repairs: &Object) -> HashMap<String, Replacement> {
        let replacement = |member, object: &Object, symbol: &Symbol| {
            Some(Replacement {
                member,
                symbol: symbol.definition()?.to_owned(),
                signature: object.signature(symbol).cloned(),
            })
        };
        let ours = repairs.symbols.iter().filter_map(|symbol| replacement(None, repairs, symbol));
        let mut replacements: HashMap<_, _> = ours.map(|own| (own.symbol.clone(), own)).collect();

        let mut twins = HashMap::new();
        for (index, Member { object, .. }) in self.members.iter().enumerate() {
            let replaced = replaced_functions(object, &replacements);
            for symbol in &object.symbols {
                let Some((name, function)) = symbol.definition().zip(symbol.function()) else { continue };
                for twin_name in long_double::twin_names(name) {
                    // We may have replaced the function for _Float128 itself.
                    let twin =
                        replaced.get(&function).cloned().or_else(|| replacement(Some(index), object, symbol));
                    twins.extend(twin.map(|twin| (twin_name, twin)));
                }
            }
        }
        twins.retain(|name, _| !replacements.contains_key(name));
        replacements.extend(twins);
        replacements
    }

    /// Writes each member into a folder of its own, since names repeat.
    pub fn write_members(&self, dir: &Path) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for (index, member) in self.members.iter().enumerate() {
            let path = dir.join(index.to_string()).join(&member.name);
            files::write_bytes(&path, &member.object.to_bytes())?;
            paths.push(path);
        }
        Ok(paths)
    }
}

/// Makes hidden symbols local, so that no program clashes with them, and the others weak, so that
/// a program can have its own `open`.
fn keep_private_symbols(repairs: &mut Object) {
    for symbol in repairs.symbols.iter_mut().filter(|symbol| symbol.definition().is_some()) {
        if symbol.flags.contains(SymbolFlags::VISIBILITY_HIDDEN) {
            symbol.flags = symbol.flags.difference(SymbolFlags::BINDING_WEAK) | SymbolFlags::BINDING_LOCAL;
        } else {
            symbol.flags |= SymbolFlags::BINDING_WEAK | SymbolFlags::VISIBILITY_HIDDEN;
        }
    }
}

/// The replacement of each of an object's functions that has one under any of its names.
fn replaced_functions(
    object: &Object,
    replacements: &HashMap<String, Replacement>,
) -> HashMap<u64, Replacement> {
    let mut exact = HashMap::new();
    let mut by_internal_name = HashMap::new();
    for symbol in &object.symbols {
        let Some((name, function)) = symbol.definition().zip(symbol.function()) else { continue };
        if let Some(replacement) = replacements.get(name) {
            exact.entry(function).or_insert_with(|| replacement.clone());
        }
        let mut public =
            INTERNAL_PREFIXES.iter().filter_map(|prefix| replacements.get(name.strip_prefix(prefix)?));
        if let Some(replacement) = public.find(|public| public.signature.as_ref() == object.signature(symbol))
        {
            by_internal_name.insert(function, replacement.clone());
        }
    }
    by_internal_name.extend(exact);
    by_internal_name
}

#[cfg(test)]
mod tests {
    use wasm_encoder::{
        CodeSection, Function, FunctionSection, LinkingSection, Module, SymbolTable, TypeSection,
    };

    use super::*;

    const HIDDEN: u32 = SymbolTable::WASM_SYM_VISIBILITY_HIDDEN;

    /// An object with a function for each list of names.
    fn object(flags: u32, functions: &[&[&str]]) -> Object<'static> {
        let mut types = TypeSection::new();
        types.ty().function([], []);
        let (mut declarations, mut code, mut symbols) =
            (FunctionSection::new(), CodeSection::new(), SymbolTable::new());
        for (index, names) in (0..).zip(functions) {
            declarations.function(0);
            code.function(Function::new([]).instruction(&wasm_encoder::Instruction::End));
            for name in *names {
                symbols.function(if name.starts_with("private") { HIDDEN } else { flags }, index, Some(name));
            }
        }
        let mut module = Module::new();
        module
            .section(&types)
            .section(&declarations)
            .section(&code)
            .section(LinkingSection::new().symbol_table(&symbols));
        Object::parse(module.finish()).unwrap()
    }

    /// The definitions of glibc's one member and of our object, each with its function, as written out.
    fn repair(glibc: &[&[&str]], ours: &[&[&str]]) -> [Vec<String>; 2] {
        let mut glibc =
            Glibc { members: vec![Member { name: "member.o".into(), object: object(HIDDEN, glibc) }] };
        let mut repairs = [object(0, ours)];
        glibc.replace_with(&mut repairs).unwrap();
        [&glibc.members[0].object, &repairs[0]].map(|object| {
            let symbols = Object::parse(object.to_bytes()).unwrap().symbols;
            let describe = |symbol: &Symbol| Some(format!("{}={}", symbol.definition()?, symbol.function()?));
            symbols.iter().filter_map(describe).map(|text| text.replace(ORIGINAL_PREFIX, "old ")).collect()
        })
    }

    #[test]
    fn a_replacement_takes_over_every_alias_and_nothing_else() {
        let [glibc, ours] =
            repair(&[&["open", "__internal_open"], &["other"]], &[&["private_helper"], &["open"]]);
        assert_eq!(glibc, ["old open=0", "old __internal_open=0", "other=1"]);
        assert_eq!(ours, ["open=1", "__internal_open=1"]);
    }

    #[test]
    fn a_copy_under_an_internal_name_is_replaced_too() {
        let [glibc, ours] = repair(&[&["kill"], &["__kill"]], &[&["kill"]]);
        assert_eq!(glibc, ["old kill=0", "old __kill=1"]);
        assert_eq!(ours, ["kill=0", "__kill=0"]);
    }

    #[test]
    fn long_double_gets_the_function_for_float128_or_ours() {
        let [glibc, ours] = repair(&[&["sinl"], &["sinf128"], &["fmal"], &["fmaf128"]], &[&["fmal"]]);
        assert_eq!(
            glibc,
            ["old sinl=0", "sinf128=1", "old fmal=2", "fmaf128=3", "fmaf64x=3", "sinf64x=1", "sinl=1"]
        );
        assert_eq!(ours, ["fmal=0"]);
    }

    #[test]
    fn a_withheld_symbol_is_gone() {
        assert_eq!(repair(&[&["pkey_get"]], &[])[0], ["old pkey_get=0"]);
    }
}

//! The assembler's `.symver`, which WebAssembly lacks.
//!
//! Every program for Lind is linked with a library's default versions, so only those need a name.
//!
//! ```text
//! .symver new, name@@V2      →   `name` is an alias of `new`
//! .symver old, name@V1       →   nothing; if `old` is only declared here, its uses become those of `name`
//! ```

use super::ir::{Global, Module};

const ASSEMBLY: &str = "module asm \"";

struct Directive {
    /// Both as IR spells them.
    target: String,
    name: String,
    version: String,
    is_default: bool,
}

pub fn lower(module: &mut Module) {
    let directives = take_directives(module);
    let has_default = |old: &Directive| {
        directives
            .iter()
            .any(|other| other.is_default && other.target == old.target && other.name == old.name)
    };
    for directive in &directives {
        let Directive { target, name, version, .. } = directive;
        let Some(global) = module.find(target) else { continue };
        if global.is_declaration() && target != name {
            let position = global.position;
            if module.find(name).is_some() {
                module.lines[position].clear();
            }
            module.rename(target, name);
        } else if !global.is_declaration() && target == name && !has_default(directive) {
            // The old version makes room for the default one.
            module.rename(target, &format!("@\"{}@{version}\"", &name[1..]));
        }
    }
    for Directive { target, name, .. } in directives.iter().filter(|directive| directive.is_default) {
        let Some(alias) = module.find(target).filter(|_| target != name).map(|global| alias_of(global, name))
        else {
            continue;
        };
        match module.find(name).map(|global| (global.position, global.is_declaration())) {
            Some((position, true)) => module.lines[position] = alias,
            // With two definitions, clang reports the clash.
            _ => module.lines.push(alias),
        }
    }
}

fn alias_of(target: Global, name: &str) -> String {
    let properties =
        ["internal", "weak", "hidden", "thread_local"].into_iter().filter(|word| target.is(word));
    // The code generator takes the kind and the size from the target.
    format!("{name} = {} alias i8, ptr {}", properties.collect::<Vec<_>>().join(" "), target.symbol)
}

/// Removes them from the file's top-level assembly.
fn take_directives(module: &mut Module) -> Vec<Directive> {
    let mut directives = Vec::new();
    for line in module.lines.iter_mut().filter(|line| line.contains(".symver")) {
        let Some(text) = line.strip_prefix(ASSEMBLY).and_then(|text| text.strip_suffix('"')) else {
            continue;
        };
        let mut others = Vec::new();
        for statement in text.split(';') {
            match parse(statement) {
                Some(directive) => directives.push(directive),
                None => others.push(statement),
            }
        }
        *line = format!("{ASSEMBLY}{}\"", others.join(";"));
    }
    directives
}

fn parse(statement: &str) -> Option<Directive> {
    // IR escapes tabs and quotes.
    let statement = statement.replace("\\09", " ").replace("\\22", "");
    let mut operands = statement.trim().strip_prefix(".symver ")?.split(',').map(str::trim);
    let (target, (name, version)) = (operands.next()?, operands.next()?.split_once('@')?);
    Some(Directive {
        target: format!("@{target}"),
        name: format!("@{name}"),
        version: version.into(),
        is_default: version.starts_with('@'),
    })
}

//! Functions that run before and after `main`.
//!
//! LLVM loses or refuses pointers that are placed in `.init_array` and its relatives by hand, and
//! wasm-ld refuses a constructor with parameters. The pointers join LLVM's own lists, and each
//! constructor is called by a function that passes what glibc would.
//!
//! ```text
//! @entry = global ptr @f, section ".init_array.5"    →   @entry = global ptr @f
//!                                                        @llvm.global_ctors = … { 5, @start.0 }
//!                                                        define @start.0() { f(argc, argv, envp) }
//! ```

use super::ir::{Global, Module, words};

const CONSTRUCTORS: &str = "@llvm.global_ctors";
const DESTRUCTORS: &str = "@llvm.global_dtors";
const DEFAULT_PRIORITY: u32 = 65535;

/// The type of each argument, and the function of `constructor_arguments.c` that gives it.
const ARGUMENTS: [(&str, &str); 3] = [
    ("i32", "@__lind_cc_argument_count"),
    ("ptr", "@__lind_cc_arguments"),
    ("ptr", "@__lind_cc_environment"),
];

struct Entry {
    priority: u32,
    function: String,
    /// The entry is dropped if this symbol's comdat is. It may be `null`.
    key: String,
}

/// What the name of a section says about the pointers in it.
struct Array {
    is_for_start: bool,
    priority: u32,
    is_reversed: bool,
}

impl Array {
    fn named(section: &str) -> Option<Self> {
        // Some sources smuggle the section's flags to the assembler behind a comma.
        let name = section.strip_prefix('.')?.split(',').next()?;
        let (kind, number) = match name.split_once('.') {
            Some((kind, number)) => {
                (kind, Some(number.parse().unwrap_or(DEFAULT_PRIORITY).min(DEFAULT_PRIORITY)))
            }
            None => (name, None),
        };
        let is_reversed = matches!(kind, "ctors" | "dtors");
        let priority = match kind {
            "preinit_array" => 0,
            "init_array" | "fini_array" => number.unwrap_or(DEFAULT_PRIORITY).max(1),
            "ctors" | "dtors" => (DEFAULT_PRIORITY - number.unwrap_or(0)).max(1),
            _ => return None,
        };
        Some(Self { is_for_start: !matches!(kind, "fini_array" | "dtors"), priority, is_reversed })
    }
}

pub fn lower(module: &mut Module) {
    let mut constructors = take_list(module, CONSTRUCTORS);
    let mut destructors = take_list(module, DESTRUCTORS);
    let from_attributes = constructors.len();
    take_arrays(module, &mut constructors, &mut destructors);

    // The optimiser runs what constructors it can at compile time, and so out of their order. It can
    // run none of the callers.
    let has_parameters = |entry: &Entry| takes_arguments(module, &entry.function);
    if constructors.len() > from_attributes || constructors.iter().any(has_parameters) {
        add_callers(module, &mut constructors);
    }
    constructors.splice(..0, hand_over(module, destructors));
    add_list(module, CONSTRUCTORS, &constructors);
}

/// LLVM would make exit handlers of destructors, which run too early. Returns the constructors that
/// give them to `destructors.c` instead.
fn hand_over(module: &mut Module, mut destructors: Vec<Entry>) -> Vec<Entry> {
    const ADD: &str = "@__lind_cc_add_destructor";
    for (index, entry) in destructors.iter_mut().enumerate() {
        let (record, caller) =
            (format!("@lind_cc.destructor.{index}"), format!("@lind_cc.hand_over.{index}"));
        let fields = format!("ptr null, ptr {}, i32 {}", entry.function, entry.priority);
        module.lines.push(format!("{record} = internal global {{ ptr, ptr, i32 }} {{ {fields} }}"));
        module.lines.push(format!(
            "define internal void {caller}() nounwind {{\n  call void {ADD}(ptr {record})\n  ret void\n}}"
        ));
        entry.function = caller;
    }
    module.lines.push(format!("declare void {ADD}(ptr)"));
    destructors
}

fn take_list(module: &mut Module, list: &str) -> Vec<Entry> {
    let Some(Global { position, .. }) = module.variables().find(|variable| variable.symbol == list) else {
        return Vec::new();
    };
    let line = std::mem::take(&mut module.lines[position]);
    let words: Vec<&str> = words(&line).collect();
    let entries = words.windows(6).filter_map(|window| match *window {
        ["i32", priority, "ptr", function, "ptr", key] => {
            Some(Entry { priority: priority.parse().ok()?, function: function.into(), key: key.into() })
        }
        _ => None,
    });
    entries.collect()
}

fn take_arrays(module: &mut Module, constructors: &mut Vec<Entry>, destructors: &mut Vec<Entry>) {
    let mut plain_lines = Vec::new();
    for variable in module.variables() {
        let Some(section) = variable.section() else { continue };
        let Some(array) = Array::named(section) else { continue };
        let mut functions: Vec<&str> = variable.references().collect();
        if array.is_reversed {
            functions.reverse();
        }
        // An inline variable is in every object that uses it, and counts once.
        let key = if comdat_of(module, variable.symbol).is_some() { variable.symbol } else { "null" };
        let list = if array.is_for_start { &mut *constructors } else { &mut *destructors };
        list.extend(functions.into_iter().map(|function| Entry {
            priority: array.priority,
            function: function.into(),
            key: key.into(),
        }));
        plain_lines
            .push((variable.position, variable.line.replacen(&format!(", section \"{section}\""), "", 1)));
    }
    for (position, line) in plain_lines {
        module.lines[position] = line;
    }
}

/// An alias or a function without a prototype may.
fn takes_arguments(module: &Module, function: &str) -> bool {
    let header = module.globals().find(|global| global.symbol == function);
    !header.is_some_and(|header| header.line.contains(&format!("{function}()")))
}

/// The clause that puts a function into the comdat of `variable`. wasm-ld drops a constructor only with that.
fn comdat_of(module: &Module, variable: &str) -> Option<String> {
    let line = module.variables().find(|other| other.symbol == variable)?.line;
    let named =
        words(line).skip_while(|&word| word != "comdat").nth(1).and_then(|word| word.strip_prefix('$'));
    Some(format!("comdat(${})", named.unwrap_or(&variable[1..])))
        .filter(|_| words(line).any(|word| word == "comdat"))
}

/// LLVM makes up for a callee that has fewer parameters, or a result.
fn add_callers(module: &mut Module, constructors: &mut [Entry]) {
    for (index, entry) in constructors.iter_mut().enumerate() {
        let caller = format!("@lind_cc.start.{index}");
        let comdat = comdat_of(module, &entry.key).unwrap_or_default();
        let mut text = format!("define internal void {caller}() nounwind {comdat} {{\n");
        text.push_str("  call void asm sideeffect \"\", \"\"()\n");
        let mut arguments = Vec::new();
        if takes_arguments(module, &entry.function) {
            for (number, (ty, getter)) in ARGUMENTS.iter().enumerate() {
                text.push_str(&format!("  %argument{number} = call {ty} {getter}()\n"));
                arguments.push(format!("{ty} %argument{number}"));
            }
        }
        text.push_str(&format!("  call void {}({})\n  ret void\n}}", entry.function, arguments.join(", ")));
        module.lines.push(text);
        entry.function = caller;
    }
    module.lines.extend(ARGUMENTS.map(|(ty, getter)| format!("declare {ty} {getter}()")));
}

fn add_list(module: &mut Module, list: &str, entries: &[Entry]) {
    const TYPE: &str = "{ i32, ptr, ptr }";
    let write = |Entry { priority, function, key }: &Entry| {
        format!("{TYPE} {{ i32 {priority}, ptr {function}, ptr {key} }}")
    };
    let values: Vec<String> = entries.iter().map(write).collect();
    if !values.is_empty() {
        module.lines.push(format!(
            "{list} = appending global [{} x {TYPE}] [{}]",
            values.len(),
            values.join(", ")
        ));
    }
}

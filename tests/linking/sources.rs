//! Writes a program as C and C++. Each definition has a value that tells which file it is from.

use crate::program::{
    Binding, Finalizer, Kind, Mention, Program, Step, Symbol, Task, Unit, Usage, Visibility,
};

/// Units are numbered within their module, objects first.
pub fn source(program: &Program, module: usize, number: usize, unit: &Unit) -> String {
    let place = format!("unit {module}.{number}");
    let mut lines = vec![r#"#include "runtime.h""#.to_owned()];
    lines.extend(unit.is_cxx.then(|| r#"extern "C" {"#.to_owned()));
    let value = (module + 1) * 10_000 + number * 1_000;
    lines.extend(unit.symbols.iter().map(|(&symbol, mention)| declaration(symbol, mention, value)));
    lines.extend(lifetime(unit, &place, module != 0));

    let object_count = program.modules[module].objects.len();
    if number < object_count {
        let name = |number| format!("report_{module}{}", "_more".repeat(number));
        let mut body: Vec<String> =
            unit.symbols.iter().flat_map(|(&symbol, mention)| uses(symbol, mention, &place)).collect();
        for (handle, symbol) in &unit.lookups {
            body.push(format!(r#"show("{place}, {handle}", "{symbol}", dlsym({handle}, "{symbol}"));"#));
        }
        if number + 1 < object_count {
            lines.push(format!(
                r#"__attribute__((visibility("hidden"))) void {}(show_function *);"#,
                name(number + 1)
            ));
            body.push(format!("{}(show);", name(number + 1)));
        }
        lines.push(function(&format!("void {}(show_function *show)", name(number)), body));
    }
    lines.extend(unit.is_cxx.then(|| "}".to_owned()));
    if (module, number) == (0, 0) {
        lines.extend(main(program));
    }
    lines.join("\n") + "\n"
}

fn function(head: &str, body: impl IntoIterator<Item = String>) -> String {
    let body: String = body.into_iter().map(|line| format!("    {line}\n")).collect();
    format!("\n{head} {{\n{body}}}")
}

fn declaration(symbol: Symbol, mention: &Mention, value: usize) -> String {
    let visibility = match mention.visibility {
        Visibility::Default => "",
        Visibility::Protected => r#"__attribute__((visibility("protected"))) "#,
        Visibility::Hidden => r#"__attribute__((visibility("hidden"))) "#,
    };
    let is_function = symbol.kind == Kind::Function;
    let binding = match mention.binding {
        Binding::Strong => "",
        Binding::Weak => "__attribute__((weak)) ",
        // The copies differ here, so none may be inlined or left out.
        Binding::Inline if is_function => "__attribute__((used, noinline)) inline ",
        Binding::Inline => "__attribute__((used)) inline ",
    };
    let storage = if symbol.kind.is_thread_local() { "__thread " } else { "" };
    let declarator = match symbol.kind {
        Kind::Function => format!("int {symbol}(void)"),
        Kind::Data | Kind::ThreadLocal => format!("{storage}int {symbol}"),
        Kind::Pointer | Kind::ThreadLocalPointer => format!("{storage}void *{symbol}"),
    };
    let rest = match mention.target {
        _ if !mention.is_definition => return format!("{visibility}{binding}extern {declarator};"),
        _ if is_function => format!("{{ static int calls; return {value} + calls++; }}"),
        Some(target) => format!("= (void *)&{target};"),
        None if symbol.kind.is_pointer() => "= 0;".to_owned(),
        None => format!("= {value};"),
    };
    format!("{visibility}{binding}{declarator} {rest}")
}

fn value_use(symbol: Symbol, mention: &Mention, place: &str) -> String {
    let value = match symbol.kind {
        Kind::Function => format!("{symbol}()"),
        Kind::Data | Kind::ThreadLocal => format!("{symbol}++"),
        Kind::Pointer | Kind::ThreadLocalPointer => format!("{symbol} != 0"),
    };
    let may_be_null = !mention.is_definition && mention.binding == Binding::Weak;
    let value = if may_be_null { format!("&{symbol} ? {value} : -1") } else { value };
    format!(r#"SAY("{place}: {symbol} gives %d\n", {value});"#)
}

fn uses(symbol: Symbol, mention: &Mention, place: &str) -> Vec<String> {
    let value = value_use(symbol, mention, place);
    let address = format!(r#"show("{place}", "{symbol}", (void *)&{symbol});"#);
    match mention.usage {
        Usage::None => vec![],
        Usage::Value | Usage::EarlyValue => vec![value],
        Usage::Address => vec![address],
        Usage::ValueAndAddress => vec![value, address],
    }
}

/// The constructor, and what runs at the end.
fn lifetime(unit: &Unit, place: &str, is_library: bool) -> Vec<String> {
    let say = |event: &str| format!(r#"SAY("{place}: {event}\n");"#);
    let mut lines = Vec::new();
    let mut start = vec![say("constructor")];
    let early = unit.symbols.iter().filter(|(_, mention)| mention.usage == Usage::EarlyValue);
    start.extend(early.map(|(&symbol, mention)| value_use(symbol, mention, place)));
    // ld.so binds a call when it is first made, and we as soon as there is a definition. POSIX allows
    // both, and they are the same if the call comes at once.
    for (symbol, mention) in &unit.symbols {
        if symbol.kind == Kind::Function && mention.usage == Usage::Value && is_library {
            start.push(format!(r#"if (dlsym(DEFAULT, "{symbol}")) {}"#, value_use(*symbol, mention, place)));
        }
    }
    let mut end = vec![say("destructor")];
    if let Some((module, mode)) = &unit.opens {
        lines.push("static void *plugin;".to_owned());
        start.push(format!(r#"plugin = dlopen("lib{module}.so", {mode});"#));
        start.push(format!(r#"SAY("{place}: opened lib{module}.so: %d\n", plugin != 0);"#));
        end.push("if (plugin) dlclose(plugin);".to_owned());
    }
    if unit.finalizers.contains(&Finalizer::Destructor) {
        lines.push(function("__attribute__((destructor)) static void destroy(void)", end));
    }
    let has_object = unit.finalizers.contains(&Finalizer::StaticObject);
    if unit.finalizers.contains(&Finalizer::Atexit) {
        lines.push(function("static void at_exit(void)", [say("atexit")]));
        start.push("atexit(at_exit);".to_owned());
    }
    // Compilers order the two kinds of constructor in one file as they please, so it has one.
    if has_object {
        lines.push(function("static void construct(void)", start));
        let members = ["Object() { construct(); }".to_owned(), format!("~Object() {{ {} }}", say("~Object"))];
        lines.push(function("namespace { struct Object", members) + " object; }");
    } else {
        lines.push(function("CONSTRUCTOR static void construct(void)", start));
    }
    lines
}

fn main(program: &Program) -> Vec<String> {
    let statement = |step: &Step| match step {
        Step::Open(module, mode) => format!("open_module({module}, {mode});"),
        Step::Close(module) => format!("close_module({module});"),
        Step::LookUp(module, symbol) => format!(r#"look_up_in({module}, "{symbol}");"#),
        Step::Report => "report_all();".to_owned(),
    };
    let (mut functions, mut calls) = (Vec::new(), Vec::new());
    for (number, (task, steps)) in program.phases.iter().enumerate() {
        functions.push(function(&format!("static void phase_{number}(void)"), steps.iter().map(statement)));
        calls.push(match task {
            Task::Main => format!("phase_{number}();"),
            Task::Child => format!("in_child(phase_{number});"),
            Task::Thread => format!("in_thread(phase_{number});"),
        });
    }
    calls.push(r#"SAY("main returns\n");"#.to_owned());
    functions.push(function("int main(void)", calls));
    functions
}

//! Dynamic linking as lind-boot does it. What would make that abort is an error here.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use wasmparser::{Dylink0Subsection, KnownCustom, MemInfo, Name, Parser, Payload};
use wasmtime::{
    AsContextMut, Engine, Extern, ExternType, Func, FuncType, Global, GlobalType, ImportType, Instance,
    Module, Mutability, Ref, RefType, Store, StoreContextMut, Table, TableType, Tag, TagType, Val, ValType,
};

use super::process::Process;
use super::{calls, expose};

const PAGE: u32 = 4096;
const STACK_HIGH: u32 = PAGE + (8 << 20);
const MAIN_MEMORY_BASE: u32 = STACK_HIGH + PAGE;
const MAIN_TABLE_BASE: u32 = 2;
const THREAD_MEMORY: u32 = 1 << 18;
const RTLD_GLOBAL: u32 = 0x100;

/// The errors of `lind.dlopen`, and one for the other two.
const CANNOT_OPEN: i32 = -1;
const NOT_FOUND: i32 = -4;

/// A compiled module, with what the host reads from its custom sections.
#[derive(Clone)]
pub struct Image {
    module: Module,
    name: String,
    sizes: MemInfo,
}

#[derive(Clone)]
pub struct Loaded {
    image: Image,
    memory_base: u32,
    /// The import module under which later ones find its exports.
    namespace: Option<String>,
}

/// What `lind.dlopen` returns is one more than the index of one of these.
#[derive(Clone)]
pub struct Handle {
    file: usize,
    count: u32,
    symbols: HashMap<String, u32>,
}

/// Each thread has a store of its own, with an instance of every module.
pub struct Thread {
    pub process: Process,
    instances: Vec<Instance>,
    /// By module and field. GOT cells are among them.
    definitions: HashMap<(String, String), Extern>,
}

pub type Host<'s> = StoreContextMut<'s, Thread>;

impl Image {
    pub fn new(engine: &Engine, bytes: &[u8]) -> Result<Self> {
        let (mut name, mut sizes) = (None, None);
        for payload in Parser::new(0).parse_all(bytes) {
            let Payload::CustomSection(section) = payload? else { continue };
            match section.as_known() {
                KnownCustom::Dylink0(mut parts) => {
                    sizes = parts.find_map(|part| {
                        if let Ok(Dylink0Subsection::MemInfo(info)) = part { Some(info) } else { None }
                    });
                }
                KnownCustom::Name(mut parts) => {
                    name = parts.find_map(|part| {
                        if let Ok(Name::Module { name, .. }) = part { Some(name) } else { None }
                    });
                }
                _ => {}
            }
        }
        Ok(Self {
            module: Module::new(engine, expose::expose(bytes)?.bytes)?,
            name: name.context("a module has no name")?.to_owned(),
            sizes: sizes.context("a module is not dynamic")?,
        })
    }

    fn is_program(&self) -> bool {
        self.module.get_export("_start").is_some()
    }

    fn table_minimum(&self) -> u32 {
        self.module.imports().find_map(|import| import.ty().table().map(TableType::minimum)).unwrap_or(0)
            as u32
    }
}

/// Exports that stay with their module. The last kind is what `expose` adds.
fn is_private(name: &str) -> bool {
    ["__stack_pointer", "__tls_base", "memory", "__get_aligned_tls_size"].contains(&name)
        || ["__wasm_apply_", "__wasm_call_ctors", "__wasm_init_tls", "asyncify_", "oracle:"]
            .iter()
            .any(|prefix| name.starts_with(prefix))
}

fn new_global(host: &mut Host, mutability: Mutability, value: Val) -> Result<Extern> {
    let ty = GlobalType::new(value.ty(&mut *host)?, mutability);
    Ok(Global::new(host, ty, value)?.into())
}

fn define(host: &mut Host, module: &str, field: &str, value: Extern) -> Option<Extern> {
    host.data_mut().definitions.insert((module.to_owned(), field.to_owned()), value)
}

fn definition(host: &Host, module: &str, field: &str) -> Option<Extern> {
    host.data().definitions.get(&(module.to_owned(), field.to_owned())).cloned()
}

fn table(host: &Host) -> Result<Table> {
    definition(host, "env", "__indirect_function_table").and_then(Extern::into_table).context("no table")
}

fn new_store(engine: &Engine, process: Process, program: &Image) -> Result<Store<Thread>> {
    let memory = process.memory.clone();
    let mut store =
        Store::new(engine, Thread { process, instances: Vec::new(), definitions: HashMap::new() });
    let host = &mut store.as_context_mut();
    for (module, field, value) in [
        ("env", "__stack_pointer", Val::I32(STACK_HIGH as i32)),
        ("env", "__asyncify_state", Val::I32(0)),
        ("env", "__asyncify_data", Val::I32(0)),
        ("GOT", "__stack_low", Val::I32(PAGE as i32)),
        ("GOT", "__stack_high", Val::I32(STACK_HIGH as i32)),
        ("lind", "epoch", Val::I64(0)),
    ] {
        let global = new_global(host, Mutability::Var, value)?;
        define(host, module, field, global);
    }
    let table = Table::new(
        &mut *host,
        TableType::new(RefType::FUNCREF, program.table_minimum(), None),
        Ref::Func(None),
    )?;
    let tag = Tag::new(&mut *host, &TagType::new(FuncType::new(engine, [ValType::I32], [])))?;
    define(host, "env", "__indirect_function_table", table.into());
    define(host, "env", "__c_longjmp", tag.into());
    define(host, "env", "memory", memory.into());
    for (module, field, function) in calls::functions(host) {
        define(host, module, field, function.into());
    }
    Ok(store)
}

fn resolve(host: &mut Host, import: &ImportType, memory_base: u32, table_base: u32) -> Result<Extern> {
    // Functions and data share their cells.
    let module = if import.module().starts_with("GOT.") { "GOT" } else { import.module() };
    if let Some(known) = definition(host, module, import.name()) {
        return Ok(known);
    }
    match (module, import.name(), import.ty()) {
        ("env", "__memory_base", _) => new_global(host, Mutability::Const, Val::I32(memory_base as i32)),
        ("env", "__table_base", _) => new_global(host, Mutability::Const, Val::I32(table_base as i32)),
        ("GOT", name, _) => {
            let cell = new_global(host, Mutability::Var, Val::I32(0))?;
            define(host, module, name, cell.clone());
            Ok(cell)
        }
        (_, name, ExternType::Func(ty)) => {
            let message = format!("a call of {module}.{name}, which nothing had defined");
            Ok(Func::new(host, ty, move |_, _, _| Err(wasmtime::Error::msg(message.clone()))).into())
        }
        (_, name, _) => bail!("nothing defines {module}.{name}"),
    }
}

/// Its code does not run yet.
fn instantiate(host: &mut Host, loaded: &Loaded) -> Result<Instance> {
    let table_base = match loaded.image.is_program() {
        true => MAIN_TABLE_BASE,
        false => table(host)?.grow(&mut *host, loaded.image.sizes.table_size.into(), Ref::Func(None))? as u32,
    };
    let imports =
        loaded.image.module.imports().map(|import| resolve(host, &import, loaded.memory_base, table_base));
    let imports = imports.collect::<Result<Vec<_>>>()?;
    let instance = Instance::new(&mut *host, &loaded.image.module, &imports)?;
    host.data_mut().instances.push(instance);
    Ok(instance)
}

/// Appends the exported functions to the table, and fills the cells that are still empty. Returns what
/// `lind.dlsym` can find, which is data only if it has a cell.
fn publish(host: &mut Host, loaded: &Loaded, instance: Instance) -> Result<HashMap<String, u32>> {
    let exports = instance.exports(&mut *host).map(|export| (export.name().to_owned(), export.into_extern()));
    let exports: Vec<_> = exports.filter(|(name, _)| !is_private(name)).collect();
    let mut symbols = HashMap::new();
    for (name, export) in exports {
        if let Some(namespace) = &loaded.namespace {
            let is_first = define(host, namespace, &name, export.clone()).is_none();
            ensure!(is_first || name == "signal_callback", "{name} is defined twice");
        }
        let cell = definition(host, "GOT", &name);
        let address = match export {
            Extern::Func(function) => table(host)?.grow(&mut *host, 1, function.into())? as u32,
            Extern::Global(offset) => loaded.memory_base + offset.get(&mut *host).unwrap_i32() as u32,
            _ => continue,
        };
        if cell.is_some() || matches!(export, Extern::Func(_)) {
            symbols.insert(name.clone(), address);
        }
        match cell.and_then(Extern::into_global) {
            Some(cell) if cell.get(&mut *host).unwrap_i32() != 0 => {}
            Some(cell) => cell.set(&mut *host, Val::I32(address as i32))?,
            None => {
                let cell = new_global(host, Mutability::Var, Val::I32(address as i32))?;
                define(host, "GOT", &name, cell);
            }
        }
    }
    Ok(symbols)
}

fn initialize(host: &mut Host, instance: Instance) -> Result<()> {
    ensure!(
        instance.get_func(&mut *host, "__wasm_apply_data_relocs").is_some(),
        "a module has no relocations"
    );
    for name in [expose::START, "__wasm_apply_data_relocs", "__wasm_apply_tls_relocs", "__wasm_call_ctors"] {
        if let Some(function) = instance.get_func(&mut *host, name) {
            function.call(&mut *host, &[], &mut [])?;
        }
    }
    Ok(())
}

fn load(host: &mut Host, image: Image, namespace: Option<&str>) -> Result<HashMap<String, u32>> {
    let process = &mut host.data_mut().process;
    ensure!(
        process.modules.iter().all(|other| other.image.name != image.name),
        "{} is loaded twice",
        image.name
    );
    let is_program = image.is_program();
    let memory_base =
        if is_program { MAIN_MEMORY_BASE } else { process.allocate(image.sizes.memory_size)? };
    let loaded = Loaded { image, memory_base, namespace: namespace.map(String::from) };
    process.modules.push(loaded.clone());
    let instance = instantiate(host, &loaded)?;
    // A program's code runs before its exports are known, and a library's after.
    if is_program {
        initialize(host, instance)?;
    }
    let symbols = publish(host, &loaded, instance)?;
    if !is_program {
        initialize(host, instance)?;
    }
    Ok(symbols)
}

/// Preloads libc.so, and runs the program. That ends with an error, if only that of `exit`.
pub fn start(libc: &Image, program: Image, mut process: Process) -> Result<()> {
    process.allocate(MAIN_MEMORY_BASE + program.sizes.memory_size)?;
    let mut store = new_store(libc.module.engine(), process, &program)?;
    let host = &mut store.as_context_mut();
    load(host, libc.clone(), Some("env"))?;
    load(host, program, Some("env"))?;
    let main = host.data().instances[1];
    main.get_typed_func::<(), i32>(&mut *host, "_start")?.call(host, ())?;
    bail!("_start returned")
}

pub fn dlopen(host: &mut Host, path: &str, mode: u32) -> Result<i32> {
    let process = &mut host.data_mut().process;
    ensure!(!process.has_had_threads, "dlopen of {path} after a thread");
    let Some(file) = process.find_file(path) else { return Ok(CANNOT_OPEN) };
    if let Some(index) = process.handles.iter().position(|handle| handle.file == file && handle.count > 0) {
        process.handles[index].count += 1;
        return Ok(index as i32 + 1);
    }
    let image = Image::new(host.engine(), &host.data().process.files[file].1)?;
    ensure!(!image.is_program(), "dlopen of the program {path}");
    let symbols = load(host, image, (mode & RTLD_GLOBAL != 0).then_some(path))?;
    let handles = &mut host.data_mut().process.handles;
    handles.push(Handle { file, count: 1, symbols });
    Ok(handles.len() as i32)
}

fn open_handle<'h>(host: &'h mut Host, handle: u32) -> Option<&'h mut Handle> {
    host.data_mut().process.handles.get_mut(handle.checked_sub(1)? as usize).filter(|handle| handle.count > 0)
}

pub fn dlsym(host: &mut Host, handle: u32, name: &str) -> i32 {
    open_handle(host, handle)
        .and_then(|handle| handle.symbols.get(name))
        .map_or(NOT_FOUND, |&address| address as i32)
}

/// The instance stays.
pub fn dlclose(host: &mut Host, handle: u32) -> i32 {
    let Some(handle) = open_handle(host, handle) else { return NOT_FOUND };
    handle.count -= 1;
    0
}

/// A store for a child or a thread. Its table is made afresh, and its globals are copied by index.
fn replay(parent: &mut Host, process: Process) -> Result<Store<Thread>> {
    let modules = process.modules.clone();
    let mut store = new_store(parent.engine(), process, &modules[1].image)?;
    let host = &mut store.as_context_mut();
    for (loaded, original) in modules.into_iter().zip(parent.data().instances.clone()) {
        let instance = instantiate(host, &loaded)?;
        publish(host, &loaded, instance)?;
        for (from, to) in
            expose::globals(&mut *parent, original).into_iter().zip(expose::globals(&mut *host, instance))
        {
            if to.ty(&*host).mutability().is_var() {
                to.set(&mut *host, from.get(&mut *parent))?;
            }
        }
    }
    Ok(store)
}

fn call_slot(host: &mut Host, slot: u32, argument: u32) -> Result<()> {
    let function =
        table(host)?.get(&mut *host, slot.into()).and_then(|entry| entry.as_func().flatten().copied());
    Ok(function.context("an empty slot")?.typed::<u32, ()>(&*host)?.call(host, argument)?)
}

pub fn fork(parent: &mut Host, function: u32, argument: u32) -> Result<()> {
    let engine = parent.engine().clone();
    let process = parent.data_mut().process.forked(&engine)?;
    call_slot(&mut replay(parent, process)?.as_context_mut(), function, argument)
}

/// Each module's thread-local storage is taken off the top of the thread's stack.
pub fn thread(parent: &mut Host, function: u32, argument: u32) -> Result<()> {
    let process = &mut parent.data_mut().process;
    process.has_had_threads = true;
    let mut top = process.allocate(THREAD_MEMORY)? + THREAD_MEMORY;
    let process = process.clone();
    let mut store = replay(parent, process)?;
    let host = &mut store.as_context_mut();
    for instance in host.data().instances.clone() {
        let Some(initialize) = instance.get_func(&mut *host, "__wasm_init_tls") else { continue };
        top -=
            instance.get_typed_func::<(), u32>(&mut *host, "__get_aligned_tls_size")?.call(&mut *host, ())?;
        initialize.typed::<u32, ()>(&*host)?.call(&mut *host, top)?;
    }
    let stack_pointer = definition(host, "env", "__stack_pointer").and_then(Extern::into_global);
    stack_pointer.context("no stack pointer")?.set(&mut *host, Val::I32(top as i32))?;
    call_slot(host, function, argument)
}

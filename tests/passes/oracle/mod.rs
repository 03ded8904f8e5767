//! The suspend-everywhere oracle: runs a module on wasmtime, and interrupts it all the time.
//!
//! The signal flag stays raised. At a check or a host call the stack is unwound, the frames move to
//! another address, and the run goes on in the same instance or, as after a fork, in a new store
//! that got only memory and globals. None of this may show in what the module does.

mod expose;
mod host;
mod suspension;
mod value;
mod wasi;

use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, ensure};
use wasmtime::{Config, Engine, Extern, Instance, Module, OptLevel, Store, ThrownException, Trap, Val};

use host::Host;
pub use host::{Counts, Schedule};
use suspension::Controls;
pub use value::Value;

/// What the host raises the flag to for a signal.
pub const SIGNAL: i64 = 0xc0ffee;

/// Compiles fast, and on the calling thread only.
pub fn config() -> Config {
    let mut config = Config::new();
    config.wasm_exceptions(true).wasm_gc(true).wasm_function_references(true);
    config.cranelift_opt_level(OptLevel::None).parallel_compilation(false);
    config
        .wasm_backtrace_max_frames(None)
        .memory_init_cow(false)
        .native_unwind_info(false)
        .generate_address_map(false);
    config
}

pub static ENGINE: LazyLock<Engine> = LazyLock::new(|| Engine::new(&config()).expect("it is valid"));
static METERED_ENGINE: LazyLock<Engine> =
    LazyLock::new(|| Engine::new(config().consume_fuel(true)).expect("it is valid"));

/// A compiled module under test.
#[derive(Clone)]
pub struct Subject {
    module: Module,
    /// Whether memory and globals are all the state that it has.
    can_fork: bool,
    fuel: Option<u64>,
    /// Modules to import from, by name. They are never suspended, and a fork starts them afresh.
    pub libraries: Vec<(String, Subject)>,
}

impl Subject {
    pub fn new(bytes: &[u8]) -> Result<Self> {
        Self::compile(bytes, None)
    }

    /// A subject that traps after about `fuel` operators.
    pub fn metered(bytes: &[u8], fuel: u64) -> Result<Self> {
        Self::compile(bytes, Some(fuel))
    }

    fn compile(bytes: &[u8], fuel: Option<u64>) -> Result<Self> {
        let exposed = expose::expose(bytes)?;
        let module = Module::new(if fuel.is_some() { &METERED_ENGINE } else { &ENGINE }, exposed.bytes)?;
        Ok(Self { module, can_fork: !exposed.has_other_state, fuel, libraries: Vec::new() })
    }

    /// Instantiates it, and runs its start function.
    pub fn start(&self, schedule: Schedule) -> Result<Machine> {
        let (store, instance) = self.instantiate(Host::new(schedule))?;
        let mut machine = Machine { subject: self.clone(), store, instance };
        if self.module.get_export(expose::START).is_some() {
            let outcome = machine.call(expose::START, &[])?;
            ensure!(outcome == Outcome::Returned(Vec::new()), "the start function ended with {outcome:?}");
        }
        Ok(machine)
    }

    fn instantiate(&self, host: Host) -> Result<(Store<Host>, Instance)> {
        let mut store = Store::new(self.module.engine(), host);
        self.fuel.map(|fuel| store.set_fuel(fuel)).transpose()?;
        let instance = self.link(&mut store)?;
        store.data_mut().memory = instance.get_memory(&mut store, &expose::memory_name(0));
        store.data_mut().controls = Controls::find(&mut store, instance).map(Arc::new);
        store.data_mut().first_global = expose::globals(&mut store, instance).first().copied();
        Ok((store, instance))
    }

    fn link(&self, store: &mut Store<Host>) -> Result<Instance> {
        let mut libraries = Vec::new();
        for (name, library) in &self.libraries {
            if self.module.imports().any(|import| import.module() == name) {
                libraries.push((name, library.link(store)?));
            }
        }
        let mut imports: Vec<Extern> = Vec::new();
        for import in self.module.imports() {
            let found = match libraries.iter().rfind(|library| library.0 == import.module()) {
                Some((_, library)) => library.get_export(&mut *store, import.name()),
                None => host::provide(store, &import),
            };
            imports.push(found.with_context(|| format!("nothing provides {import:?}"))?);
        }
        Ok(Instance::new(store, &self.module, &imports)?)
    }
}

/// How a call ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Returned(Vec<Value>),
    Trapped(Trap),
    Threw,
    Exited(i32),
}

/// A running subject.
pub struct Machine {
    subject: Subject,
    store: Store<Host>,
    instance: Instance,
}

impl Machine {
    pub fn call(&mut self, name: &str, args: &[Value]) -> Result<Outcome> {
        let mut is_rewind = false;
        loop {
            let function = self.instance.get_func(&mut self.store, name);
            let function = function.with_context(|| format!("it exports no `{name}`"))?;
            let ty = function.ty(&self.store);
            let mut params = Vec::new();
            for (arg, ty) in args.iter().zip(ty.params()) {
                // A function must restore its own parameters.
                let stand_in = Val::default_for_ty(&ty).filter(|_| is_rewind);
                params.push(stand_in.map_or_else(|| arg.to_val(&mut self.store, &ty), Ok)?);
            }
            let mut results = vec![Val::I32(0); ty.results().len()];
            self.raise_flag()?;
            if let Err(error) = function.call(&mut self.store, &params, &mut results) {
                return self.outcome_of(error);
            }
            if self.store.data().suspension.is_none() {
                return Ok(Outcome::Returned(
                    results.iter().map(|val| Value::of(&self.store, val)).collect(),
                ));
            }
            self.prepare_rewind()?;
            is_rewind = true;
        }
    }

    /// What the module has told the host so far.
    pub fn trace(&self) -> String {
        String::from_utf8_lossy(&self.store.data().trace).into_owned()
    }

    pub fn counts(&self) -> Counts {
        self.store.data().counts
    }

    pub fn set_schedule(&mut self, schedule: Schedule) -> Schedule {
        std::mem::replace(&mut self.store.data_mut().schedule, schedule)
    }

    pub fn memories(&mut self) -> Vec<Vec<u8>> {
        let memories = expose::memories(&mut self.store, self.instance);
        memories.iter().map(|memory| memory.data(&self.store).to_vec()).collect()
    }

    pub fn globals(&mut self) -> Vec<Value> {
        let globals = expose::globals(&mut self.store, self.instance);
        let values: Vec<Val> = globals.iter().map(|global| global.get(&mut self.store)).collect();
        values.iter().map(|val| Value::of(&self.store, val)).collect()
    }

    fn raise_flag(&mut self) -> Result<()> {
        let value = if self.store.data().schedule.raises_flag { SIGNAL } else { 0 };
        if let Some(flag) = self.instance.get_global(&mut self.store, "epoch") {
            flag.set(&mut self.store, Val::I64(value))?;
        }
        Ok(())
    }

    fn outcome_of(&mut self, error: wasmtime::Error) -> Result<Outcome> {
        if self.store.data().suspension.is_some() {
            return Err(anyhow::Error::from(error).context("it failed while unwinding or rewinding"));
        }
        if error.is::<ThrownException>() {
            self.store.take_pending_exception();
            return Ok(Outcome::Threw);
        }
        match (error.downcast_ref::<Trap>(), error.downcast_ref::<wasi::Exit>()) {
            (Some(&trap), _) => Ok(Outcome::Trapped(trap)),
            (_, Some(exit)) => Ok(Outcome::Exited(exit.0)),
            _ => Err(error.into()),
        }
    }

    fn prepare_rewind(&mut self) -> Result<()> {
        suspension::finish_unwind(&mut self.store)?;
        let snapshot = self.store.data_mut().suspension.as_mut().and_then(|s| s.globals_for_fork.take());
        if let Some(globals) = snapshot.filter(|_| self.subject.can_fork) {
            self.fork(globals)?;
        }
        suspension::begin_rewind(&mut self.store)
    }

    fn fork(&mut self, globals: Vec<Val>) -> Result<()> {
        let host = std::mem::replace(self.store.data_mut(), Host::new(Schedule::NEVER));
        let (mut store, instance) = self.subject.instantiate(host)?;
        for (global, value) in expose::globals(&mut store, instance).into_iter().zip(globals) {
            if global.ty(&store).mutability().is_var() {
                global.set(&mut store, value)?;
            }
        }
        let memories = expose::memories(&mut store, instance);
        for (old, new) in expose::memories(&mut self.store, self.instance).into_iter().zip(memories) {
            let missing = old.size(&self.store) - new.size(&store);
            new.grow(&mut store, missing)?;
            // Most pages are never touched, and writing them is what would cost.
            let pages = old.data(&self.store).chunks(4096).zip(new.data_mut(&mut store).chunks_mut(4096));
            pages.filter(|(old, new)| old != new).for_each(|(old, new)| new.copy_from_slice(old));
        }
        store.data_mut().counts.forks += 1;
        (self.store, self.instance) = (store, instance);
        Ok(())
    }
}

//! The functions that a subject imports, and the choice of the calls that suspend it.
//!
//! A function of the module `host` adds its integer arguments to the trace, and returns the first
//! plus one. `lind-setjmp` and `lind-longjmp` work as in Lind's Asyncify mode: they keep and put
//! back a copy of the unwound stack, and leave the stack pointer alone.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use wasmtime::{Caller, Extern, Func, Global, ImportType, Memory, Store, Val};

use super::suspension::{self, Controls, Suspension};
use super::{Value, wasi};

/// When to suspend. A *chance* is a signal check or a host call that may unwind.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    pub raises_flag: bool,
    /// This many chances in a row are taken. After that the gaps widen, so long runs stay quick.
    pub density: Option<u64>,
    /// One in this many suspensions goes on in a new store.
    pub fork_interval: u64,
    /// The bytes of low memory to borrow for the frames.
    pub buffer_size: usize,
    /// The bytes of stack that a signal handler overwrites. The first global must be the stack
    /// pointer, as wasm-ld has it.
    pub handler_frame: usize,
    /// The chance at which the module is made to exit.
    pub last_chance: u64,
}

impl Schedule {
    pub const EVERYWHERE: Self = Self {
        raises_flag: true,
        density: Some(500),
        fork_interval: 1,
        buffer_size: 16 << 10,
        handler_frame: 0,
        last_chance: 50_000_000,
    };
    /// Every check calls the host, which returns at once.
    pub const SIGNALS_ONLY: Self = Self { density: None, ..Self::EVERYWHERE };
    pub const NEVER: Self = Self { raises_flag: false, ..Self::SIGNALS_ONLY };
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub chances: u64,
    pub suspensions: u64,
    pub forks: u64,
}

pub struct Host {
    pub schedule: Schedule,
    pub counts: Counts,
    pub trace: Vec<u8>,
    pub memory: Option<Memory>,
    pub controls: Option<Arc<Controls>>,
    pub first_global: Option<Global>,
    pub suspension: Option<Suspension>,
    next_suspension: u64,
    /// The frames of each `setjmp`, by the hash that its `jmp_buf` holds.
    saved_stacks: HashMap<u64, Vec<u8>>,
}

impl Host {
    pub fn new(schedule: Schedule) -> Self {
        Self {
            schedule,
            counts: Counts::default(),
            trace: Vec::new(),
            memory: None,
            controls: None,
            first_global: None,
            suspension: None,
            next_suspension: 0,
            saved_stacks: HashMap::new(),
        }
    }

    fn takes_chance(&mut self) -> Result<bool> {
        self.counts.chances += 1;
        let chances = self.counts.chances;
        ensure!(chances < self.schedule.last_chance, wasi::Exit(-1));
        let Some(density) = self.schedule.density.filter(|_| chances > self.next_suspension) else {
            return Ok(false);
        };
        self.next_suspension = chances + chances / density;
        Ok(true)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Service {
    SignalCheck,
    Trace,
    Setjmp,
    Longjmp,
    Wasi(String),
}

pub fn provide(store: &mut Store<Host>, import: &ImportType) -> Option<Extern> {
    let service = match (import.module(), import.name()) {
        ("lind", "epoch_callback") => Service::SignalCheck,
        ("lind", "lind-setjmp") => Service::Setjmp,
        ("lind", "lind-longjmp") => Service::Longjmp,
        ("host" | "spectest", _) | ("lind", "make-syscall") => Service::Trace,
        ("wasi_snapshot_preview1", name) => Service::Wasi(name.to_owned()),
        _ => return None,
    };
    let ty = import.ty().func()?.clone();
    let function = Func::new(store, ty.clone(), move |mut caller, params, results| {
        let result =
            serve(&mut caller, &service, params).map_err(|error| match error.downcast::<wasi::Exit>() {
                Ok(exit) => wasmtime::Error::new(exit),
                Err(error) => wasmtime::Error::from_anyhow(error),
            })?;
        for (slot, ty) in results.iter_mut().zip(ty.results()) {
            *slot = Val::default_for_ty(&ty).filter(|_| !ty.is_i32()).unwrap_or(Val::I32(result));
        }
        Ok(())
    });
    Some(function.into())
}

/// What a host function returns while it unwinds, which nothing may use.
const UNUSED_RESULT: i32 = 0x0bad_0bad;

fn serve(caller: &mut Caller<Host>, service: &Service, params: &[Val]) -> Result<i32> {
    let args: Vec<Value> = params.iter().map(|val| Value::of(&*caller, val)).collect();
    let first = params.first().and_then(Val::i32).unwrap_or(0);
    if caller.data().suspension.is_some() {
        let suspension = suspension::finish_rewind(caller)?;
        if suspension.service == Service::Longjmp && *service == Service::Setjmp {
            let Value::I32(value) = suspension.args[1] else { bail!("longjmp takes an integer") };
            return Ok(value);
        }
        let (expected, reached) = ((&suspension.service, &suspension.args), (service, &args));
        ensure!(expected == reached, "it was suspended in {expected:?}, but rewound to {reached:?}");
        if *service == Service::Setjmp {
            let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&suspension.frames);
            caller.data_mut().saved_stacks.insert(hash, suspension.frames);
            memory(caller)?.write(caller, first as usize, &hash.to_le_bytes())?;
            return Ok(0);
        }
    } else if suspends(caller, service)? {
        let mut replacement = None;
        if *service == Service::Longjmp {
            let mut hash = [0; 8];
            memory(caller)?.read(&*caller, first as usize, &mut hash)?;
            let frames = caller.data().saved_stacks.get(&u64::from_le_bytes(hash));
            replacement = Some(frames.context("longjmp got a buffer that was never armed")?.clone());
        }
        suspension::begin_unwind(caller, service.clone(), args, replacement)?;
        return Ok(UNUSED_RESULT);
    }
    match service {
        Service::Trace => {
            for integer in params.iter().filter_map(|val| val.i64().or(val.i32().map(i64::from))) {
                write!(caller.data_mut().trace, "{integer} ")?;
            }
            Ok(first.wrapping_add(1))
        }
        Service::Wasi(name) => {
            let (memory, host) = memory(caller)?.data_and_store_mut(caller);
            wasi::call(name, params, memory, &mut host.trace)
        }
        _ => run_handler(caller).map(|()| 0),
    }
}

fn run_handler(caller: &mut Caller<Host>) -> Result<()> {
    let size = caller.data().schedule.handler_frame;
    if let Some(stack_pointer) = caller.data().first_global.filter(|_| size > 0) {
        let top = stack_pointer.get(&mut *caller).unwrap_i32() as usize;
        memory(caller)?.data_mut(caller)[top - size..top].fill(suspension::GARBAGE);
    }
    Ok(())
}

fn suspends(caller: &mut Caller<Host>, service: &Service) -> Result<bool> {
    Ok(match service {
        Service::Setjmp | Service::Longjmp => true,
        Service::Wasi(name) if !wasi::may_suspend(name) => false,
        _ => caller.data_mut().takes_chance()? && suspension::is_possible(caller),
    })
}

fn memory(caller: &Caller<Host>) -> Result<Memory> {
    caller.data().memory.context("it has no memory")
}

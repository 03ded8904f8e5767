//! The four steps of a suspension, as Lind's host takes them.
//!
//! The buffer is borrowed from low memory, and given back when the rewind reaches the host. So any
//! module has room for one, and code that touches memory on the way is found out.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use wasmtime::{AsContextMut, Caller, Global, Instance, Memory, Store, TypedFunc, Val};

use super::host::{Host, Service};
use super::wasi::{read_word, write_word};
use super::{Value, expose};

/// The frames are written to a buffer at one address, and read from a buffer at another.
const UNWIND_ADDRESS: usize = 16;
const REWIND_ADDRESS: usize = 44;
const HEADER_SIZE: usize = 8;
pub const GARBAGE: u8 = 0xa5;

pub struct Controls {
    start_unwind: TypedFunc<u32, ()>,
    stop_unwind: TypedFunc<(), ()>,
    start_rewind: TypedFunc<u32, ()>,
    stop_rewind: TypedFunc<(), ()>,
    memory: Memory,
    globals: Vec<Global>,
}

impl Controls {
    pub fn find(store: &mut Store<Host>, instance: Instance) -> Option<Self> {
        Some(Self {
            start_unwind: instance.get_typed_func(&mut *store, "asyncify_start_unwind").ok()?,
            stop_unwind: instance.get_typed_func(&mut *store, "asyncify_stop_unwind").ok()?,
            start_rewind: instance.get_typed_func(&mut *store, "asyncify_start_rewind").ok()?,
            stop_rewind: instance.get_typed_func(&mut *store, "asyncify_stop_rewind").ok()?,
            memory: store.data().memory?,
            globals: expose::globals(store, instance),
        })
    }

    fn of(host: &Host) -> Result<Arc<Self>> {
        host.controls.clone().context("it has not been through Asyncify")
    }
}

pub struct Suspension {
    pub service: Service,
    pub args: Vec<Value>,
    /// What the unwind wrote.
    pub frames: Vec<u8>,
    /// Taken before the unwind, as Lind does.
    pub globals_for_fork: Option<Vec<Val>>,
    /// Frames to rewind in their place.
    replacement: Option<Vec<u8>>,
    borrowed: Vec<u8>,
    is_rewinding: bool,
}

pub fn is_possible(caller: &Caller<Host>) -> bool {
    caller.data().controls.as_ref().is_some_and(|controls| controls.memory.size(caller) > 0)
}

pub fn begin_unwind(
    caller: &mut Caller<Host>,
    service: Service,
    args: Vec<Value>,
    replacement: Option<Vec<u8>>,
) -> Result<()> {
    let controls = Controls::of(caller.data())?;
    let (memory, host) = controls.memory.data_and_store_mut(&mut *caller);
    let borrowed = memory[..host.schedule.buffer_size].to_vec();
    memory[..borrowed.len()].fill(GARBAGE);
    write_header(memory, UNWIND_ADDRESS, 0, borrowed.len() - REWIND_ADDRESS);
    host.counts.suspensions += 1;
    let forks = host.counts.suspensions.is_multiple_of(host.schedule.fork_interval);
    let globals_for_fork =
        forks.then(|| controls.globals.iter().map(|global| global.get(&mut *caller)).collect());
    let frames = Vec::new();
    caller.data_mut().suspension = Some(Suspension {
        service,
        args,
        frames,
        globals_for_fork,
        replacement,
        borrowed,
        is_rewinding: false,
    });
    Ok(controls.start_unwind.call(caller, UNWIND_ADDRESS as u32)?)
}

pub fn finish_unwind(store: &mut Store<Host>) -> Result<()> {
    let controls = Controls::of(store.data())?;
    controls.stop_unwind.call(&mut *store, ())?;
    let (memory, host) = controls.memory.data_and_store_mut(store);
    let suspension = host.suspension.as_mut().context("it is not suspended")?;
    ensure!(!suspension.is_rewinding, "a rewind returned without reaching the host");
    let written = UNWIND_ADDRESS + HEADER_SIZE..read_word(memory, UNWIND_ADDRESS);
    suspension.frames = memory[written.clone()].to_vec();
    memory[UNWIND_ADDRESS..written.end].fill(GARBAGE);
    Ok(())
}

pub fn begin_rewind(store: &mut Store<Host>) -> Result<()> {
    let controls = Controls::of(store.data())?;
    let (memory, host) = controls.memory.data_and_store_mut(&mut *store);
    let suspension = host.suspension.as_mut().context("it is not suspended")?;
    suspension.is_rewinding = true;
    let frames = suspension.replacement.as_ref().unwrap_or(&suspension.frames);
    let start = REWIND_ADDRESS + HEADER_SIZE;
    memory[start..][..frames.len()].copy_from_slice(frames);
    // A new thread gets a buffer that is exactly full.
    write_header(memory, REWIND_ADDRESS, frames.len(), start + frames.len());
    Ok(controls.start_rewind.call(store, REWIND_ADDRESS as u32)?)
}

pub fn finish_rewind(caller: &mut Caller<Host>) -> Result<Suspension> {
    let controls = Controls::of(caller.data())?;
    controls.stop_rewind.call(caller.as_context_mut(), ())?;
    let (memory, host) = controls.memory.data_and_store_mut(caller);
    let suspension = host.suspension.take().context("it is not suspended")?;
    ensure!(suspension.is_rewinding, "it called the host while unwinding");
    let is_empty = read_word(memory, REWIND_ADDRESS) == REWIND_ADDRESS + HEADER_SIZE;
    ensure!(is_empty, "the rewind did not read just what the unwind wrote");
    memory[..suspension.borrowed.len()].copy_from_slice(&suspension.borrowed);
    Ok(suspension)
}

fn write_header(memory: &mut [u8], address: usize, used: usize, end: usize) {
    write_word(memory, address, address + HEADER_SIZE + used);
    write_word(memory, address + 4, end);
}

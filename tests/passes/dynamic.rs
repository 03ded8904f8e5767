//! Dynamic modules under a mock of Lind's loader.

use anyhow::{Context, Result, ensure};
use libtest_mimic::Trial;
use lind_cc::Options;
use wasmtime::{
    AsContextMut, Caller, Collector, Engine, FuncType, Instance, Linker, Module, Store, Tag, TagType, ValType,
};

use crate::{oracle, passes};

pub fn trials() -> Vec<Trial> {
    crate::plain_trials![
        "dynamic",
        longjmp_crosses_modules_with_the_hosts_tag,
        a_million_throws_fit_a_heap_that_is_never_collected,
        a_cached_exception_has_the_right_payload,
        a_rethrow_keeps_its_payload_past_another_throw,
        frames_go_to_the_room_that_a_system_call_names,
    ]
}

/// What the modules of a process share.
const SHARED: &str = r#"(module
  (memory (export "memory") 1)
  (table (export "__indirect_function_table") 8 funcref)
  (global (export "__stack_pointer") (mut i32) (i32.const 65536))
  (global (export "__memory_base") i32 (i32.const 5000))
  (global (export "__table_base") i32 (i32.const 2))
  (global (export "__asyncify_state") (mut i32) (i32.const 0))
  (global (export "__asyncify_data") (mut i32) (i32.const 0))
  (global (export "epoch") (mut i64) (i64.const 0))
  (func (export "signal_callback") (param i32 i32))
  (func (export "epoch_callback"))
  (data (i32.const 16) "\18\00\00\00\00\10\00\00"))"#;
pub const MEMORY_BASE: i32 = 5000;
const BUFFER: i32 = 16;

/// A dynamic module with `fields`.
pub fn module(fields: &str) -> Result<Vec<u8>> {
    let imports =
        r#"(import "env" "memory" (memory 1)) (import "env" "__indirect_function_table" (table 0 funcref))"#;
    Ok(wat::parse_str(format!(
        "(module (@dylink.0 (mem-info (memory 0 0) (table 0 0))) {imports} {fields})"
    ))?)
}

/// The store knows the module that was loaded last, which is the main one.
pub struct Process {
    store: Store<Option<Instance>>,
    linker: Linker<Option<Instance>>,
    pub suspensions: u32,
}

impl Process {
    /// Its one system call suspends the process, and then returns twice its argument.
    pub fn new(engine: &Engine) -> Result<Self> {
        let (mut store, mut linker) = (Store::new(engine, None), Linker::new(engine));
        let shared = linker.instantiate(&mut store, &Module::new(engine, wat::parse_str(SHARED)?)?)?;
        linker
            .allow_shadowing(true)
            .instance(&mut store, "env", shared)?
            .instance(&mut store, "lind", shared)?;
        let tag = Tag::new(&mut store, &TagType::new(FuncType::new(engine, [ValType::I32], [])))?;
        linker.define(&store, "env", "__c_longjmp", tag)?;
        linker.func_wrap("lind", "make-syscall", |mut caller: Caller<Option<Instance>>, argument: i32| {
            match call_main(&mut caller, "asyncify_get_state", ())? {
                0 => call_main(&mut caller, "asyncify_start_unwind", BUFFER).map(|()| 0),
                _ => call_main(&mut caller, "asyncify_stop_rewind", ()).map(|()| argument * 2),
            }
        })?;
        Ok(Self { store, linker, suspensions: 0 })
    }

    /// Instantiates a module, and publishes its exports to later ones.
    pub fn load(&mut self, bytes: &[u8]) -> Result<()> {
        let module = Module::new(self.store.engine(), bytes)?;
        let instance = self.linker.instantiate(&mut self.store, &module)?;
        ensure!(module.get_export("__c_longjmp").is_none(), "an export of the host's tag collides on Lind");
        self.linker.instance(&mut self.store, "env", instance)?;
        *self.store.data_mut() = Some(instance);
        Ok(())
    }

    pub fn run(&mut self, argument: i32) -> Result<i32> {
        loop {
            let result = call_main(&mut self.store, "run", argument)?;
            if call_main::<(), i32>(&mut self.store, "asyncify_get_state", ())? == 0 {
                return Ok(result);
            }
            self.suspensions += 1;
            call_main::<(), ()>(&mut self.store, "asyncify_stop_unwind", ())?;
            call_main::<i32, ()>(&mut self.store, "asyncify_start_rewind", BUFFER)?;
        }
    }
}

fn call_main<Params: wasmtime::WasmParams, Results: wasmtime::WasmResults>(
    mut store: impl AsContextMut<Data = Option<Instance>>,
    name: &str,
    params: Params,
) -> wasmtime::Result<Results> {
    let main = store.as_context().data().expect("a module is loaded");
    main.get_typed_func(&mut store, name)?.call(&mut store, params)
}

fn longjmp_crosses_modules_with_the_hosts_tag() -> Result<()> {
    let tags = [
        r#"(import "env" "__c_longjmp" (tag $tag (param i32)))"#,
        r#"(tag $tag (export "__c_longjmp") (param i32))"#,
        r#"(tag $tag (@name "__c_longjmp") (param i32))"#,
    ];
    for (library_tag, main_tag) in tags.into_iter().flat_map(|first| tags.map(|second| (first, second))) {
        let library =
            format!(r#"{library_tag} (func (export "jump") (param i32) (throw $tag (local.get 0)))"#);
        // Another tag comes first where it can, so that an import has to overtake it.
        let other = if main_tag.starts_with("(tag") { "(tag (param i64))" } else { "" };
        let main = format!(
            r#"(import "env" "jump" (func $jump (param i32)))
               (import "lind" "make-syscall" (func $syscall (param i32) (result i32))) {other} {main_tag}
               (func (export "run") (param i32) (result i32)
                 try (result i32) (call $jump (local.get 0)) i32.const 0 catch $tag call $syscall end)"#
        );
        let mut process = Process::new(&oracle::ENGINE)?;
        for fields in [library, main] {
            process.load(&passes::run(&module(&fields)?, &Options::lind())?)?;
        }
        let result = process.run(21).with_context(|| format!("from {library_tag} to {main_tag}"))?;
        ensure!(result == 42 && process.suspensions == 1);
    }
    Ok(())
}

/// Throws `count` times, with `kinds` payloads in turn, and returns how many arrived wrong.
fn throw_often(tag: &str, is_shared: bool, kinds: u32, count: i32, options: &Options) -> Result<i32> {
    let export = if is_shared { format!(r#"(export "{tag}")"#) } else { String::new() };
    let fields = format!(
        r#"(tag ${tag} {export} (param i32))
           (func (export "run") (param $count i32) (result i32) (local $payload i32) (local $wrong i32)
             loop
               (local.set $payload (i32.mul (i32.rem_u (local.get $count) (i32.const {kinds})) (i32.const 48)))
               try (result i32)
                 try (throw ${tag} (local.get $payload)) catch ${tag} drop rethrow 0 end unreachable
               catch ${tag} end
               (i32.ne (local.get $payload)) (i32.add (local.get $wrong)) local.set $wrong
               (br_if 0 (local.tee $count (i32.sub (local.get $count) (i32.const 1))))
             end
             local.get $wrong)"#
    );
    let mut config = oracle::config();
    config.collector(Collector::Null).gc_heap_reservation(1 << 20);
    config.gc_heap_reservation_for_growth(0).gc_heap_may_move(false);
    let mut process = Process::new(&Engine::new(&config)?)?;
    process.load(&passes::run(&module(&fields)?, options)?)?;
    process.run(count)
}

fn a_million_throws_fit_a_heap_that_is_never_collected() -> Result<()> {
    for (tag, is_shared, kinds) in
        [("__c_longjmp", false, 1), ("__cpp_exception", false, u32::MAX), ("__cpp_exception", true, 1000)]
    {
        ensure!(throw_often(tag, is_shared, kinds, 1_000_000, &Options::lind())? == 0);
        ensure!(throw_often(tag, is_shared, kinds, 1_000, &passes::all())? == 0);
        ensure!(
            throw_often(tag, is_shared, kinds, 1_000_000, &passes::all()).is_err(),
            "the heap is too large to tell"
        );
    }
    Ok(())
}

fn a_cached_exception_has_the_right_payload() -> Result<()> {
    // The last is enough for payloads with the same hash.
    for (kinds, count) in [(2, 200), (30, 200), (17_000, 19_000)] {
        for (tag, is_shared) in
            [("__c_longjmp", false), ("__cpp_exception", true), ("__cpp_exception", false)]
        {
            ensure!(
                throw_often(tag, is_shared, kinds, count, &Options::lind())? == 0,
                "with {kinds} payloads of {tag}"
            );
        }
    }
    Ok(())
}

fn a_rethrow_keeps_its_payload_past_another_throw() -> Result<()> {
    let fields = r#"(import "lind" "make-syscall" (func $syscall (param i32) (result i32)))
        (tag $__cpp_exception (param i32))
        (func $destructor try (throw 0 (i32.const 7)) catch 0 call $syscall drop end)
        (func $cleans_up (param i32) try (throw 0 (local.get 0)) catch_all call $destructor rethrow 0 end)
        (func (export "run") (param i32) (result i32)
          try (result i32) (call $cleans_up (local.get 0)) i32.const 0 catch 0 end)"#;
    let legacy = module(fields)?;
    for input in [passes::run(&legacy, &passes::translation())?, legacy] {
        let output = passes::run(&input, &Options::lind())?;
        ensure!(wasmprinter::print_bytes(&output)?.contains("__lind_cc_thrown"), "the payload is not fixed");
        let mut process = Process::new(&oracle::ENGINE)?;
        process.load(&output)?;
        ensure!(process.run(42)? == 42);
    }
    Ok(())
}

/// The host's own buffer holds 4 KiB.
fn frames_go_to_the_room_that_a_system_call_names() -> Result<()> {
    let run = |import: &str, room: &str| {
        let fields = format!(
            r#"{import} (func $run (export "run") (param i32) (result i32)
                 (if (result i32) (local.get 0)
                   (then (i32.add (call $run (i32.sub (local.get 0) (i32.const 1))) (local.get 0)))
                   (else (call $syscall {room} (i32.const 21)))))"#
        );
        let mut process = Process::new(&oracle::ENGINE)?;
        process.load(&passes::run(&module(&fields)?, &Options::lind())?)?;
        process.run(2000)
    };
    let plain = r#"(import "lind" "make-syscall" (func $syscall (param i32) (result i32)))"#;
    let with_room =
        r#"(import "lind_cc" "make-syscall-with-room" (func $syscall (param i32 i32 i32) (result i32)))"#;
    ensure!(run(plain, "").is_err(), "the buffer is too large to tell");
    ensure!(run(with_room, "(i32.const 8192) (i32.const 60000)")? == 1000 * 2001 + 42);
    ensure!(run(with_room, "(i32.const 8192) (i32.const 9000)").is_err(), "it wrote past the end");
    Ok(())
}

//! The names and numbers that the Lind runtime, the linker and our shims agree on.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

use crate::wasm::ImportName;

const fn host(field: &'static str) -> ImportName<'static> {
    ImportName { module: "lind", field }
}

/// An import from the namespace that dynamic modules share.
pub const fn env(field: &str) -> ImportName<'_> {
    ImportName { module: "env", field }
}

pub const MAKE_SYSCALL: ImportName = host("make-syscall");
/// The imports that make a system call.
pub const SYSCALLS: [ImportName; 2] = [MAKE_SYSCALL, shim::SYSCALL_WITH_ROOM];
pub const EPOCH_CALLBACK: ImportName = host("epoch_callback");

/// The signal flag: an import of dynamic modules, and an export of static ones.
pub const EPOCH: ImportName = host("epoch");
/// The lower of the two values that the host raises the flag to.
pub const EPOCH_KILLED: u32 = 0xdead;

/// Host functions that never unwind the stack or run a signal handler.
pub fn never_suspends(import: ImportName) -> bool {
    matches!(import.module, "lind" | "wasi_snapshot_preview1")
        && matches!(
            import.field,
            "lind-get-memory-base"
                | "lind-get-cage-id"
                | "debug-panic"
                | "args_get"
                | "args_sizes_get"
                | "environ_get"
                | "environ_sizes_get"
                | "random_get"
        )
}

pub const SIGNAL_CALLBACK: &str = "signal_callback";
/// Exports that the host looks for, although a program is free to use these names for its own symbols.
pub const CONTESTED_NAMES: [&str; 2] = ["memory", SIGNAL_CALLBACK];
pub const GRATE_ENTRY: &str = "pass_fptr_to_wt";
pub const START: &str = "_start";

pub const STACK_POINTER: &str = "__stack_pointer";
pub const STACK_LOW: &str = "__stack_low";
/// The bytes below the stack pointer that LLVM lets a function use if it calls nothing.
pub const RED_ZONE: i32 = 128;
/// The start of memory, which libc makes inaccessible so that a null pointer traps.
pub const NULL_PAGE_SIZE: i32 = 4096;
pub const MEMORY_BASE: &str = "__memory_base";
pub const TABLE_BASE: &str = "__table_base";
pub const CALL_CTORS: &str = "__wasm_call_ctors";
pub const INIT_TLS: &str = "__wasm_init_tls";
pub const APPLY_DATA_RELOCS: &str = "__wasm_apply_data_relocs";
pub const APPLY_TLS_RELOCS: &str = "__wasm_apply_tls_relocs";
pub const TLS_BASE: &str = "__tls_base";
/// The modules from which the host's cells for addresses are imported.
pub const FUNCTION_CELLS: &str = "GOT.func";
pub const DATA_CELLS: &str = "GOT.mem";
pub const RELOCATION_FUNCTIONS: [&str; 2] = [APPLY_TLS_RELOCS, "__wasm_apply_global_relocs"];

pub const ASYNCIFY_STATE: &str = "__asyncify_state";
pub const ASYNCIFY_DATA: &str = "__asyncify_data";
/// The values of that state.
pub const NORMAL: i32 = 0;
pub const UNWINDING: i32 = 1;
pub const REWINDING: i32 = 2;
/// Ours alone: a `longjmp` unwinds the stack.
pub const JUMPING: i32 = 3;
/// The offsets of the two words at the start of the buffer that the stack unwinds into.
pub const BUFFER_POSITION: u32 = 0;
pub const BUFFER_END: u32 = 4;
pub const START_UNWIND: &str = "asyncify_start_unwind";

pub const LONGJMP_TAG: &str = "__c_longjmp";
pub const CPP_TAG: &str = "__cpp_exception";

/// Where the host puts a dynamic executable's table entries.
pub const MAIN_TABLE_BASE: u32 = 2;

/// The parameter count of Lind's uniform function-pointer ABI, and the prefix of its exports.
pub const FPCAST_PARAMS: usize = 18;
pub const FPCAST_PREFIX: &str = "$fpcast_emu$";

/// Exports that the loader keeps to each module instead of publishing them.
pub fn is_private_export(name: &str) -> bool {
    matches!(
        name,
        STACK_POINTER
            | CALL_CTORS
            | APPLY_DATA_RELOCS
            | START_UNWIND
            | "asyncify_stop_unwind"
            | "asyncify_start_rewind"
            | "asyncify_stop_rewind"
            | "asyncify_get_state"
            | "memory"
            | TLS_BASE
            | shim::INSTANTIATED
            | shim::UNBOUND
            | shim::FIND_ENTRY
            | shim::INIT_TLS
            | INIT_TLS
            | "__get_aligned_tls_size"
    ) || RELOCATION_FUNCTIONS.contains(&name)
}

/// Symbols that the loader itself gives to dynamic modules.
pub fn is_loader_symbol(name: &str) -> bool {
    matches!(name, STACK_LOW | "__stack_high" | LONGJMP_TAG | shim::CONSTRUCTOR_QUEUE)
}

/// Symbols that the host binds even in a module that our loader binds, since that rests on them.
pub fn is_left_to_host(name: &str) -> bool {
    is_loader_symbol(name) || name.starts_with("__lind_cc_")
}

/// The names in one of the lists in `shims/libc`.
pub fn listed(list: &'static str) -> impl Iterator<Item = &'static str> {
    list.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace)
}

/// Whether the host knows this function of the C library in every process.
pub fn is_core_function(name: &str) -> bool {
    static CORE: LazyLock<FxHashSet<&str>> =
        LazyLock::new(|| listed(include_str!("../shims/libc/core.txt")).collect());
    is_left_to_host(name) || CORE.contains(name)
}

/// A variadic function of the C library. Each fixed parameter is an `i32`.
#[derive(Clone, Copy)]
pub struct Variadic {
    pub fixed: usize,
    pub returns_int: bool,
    pub name: VariadicName,
}

#[derive(Clone, Copy, PartialEq)]
pub enum VariadicName {
    /// Clang knows the prototype by itself.
    Builtin,
    Distinct,
    /// Programs have plain functions of this name too.
    Common,
}

/// Looks a function up by its public name, or by one of those that glibc has for it.
pub fn variadic_in_libc(symbol: &str) -> Option<Variadic> {
    use VariadicName::{Builtin, Common, Distinct};
    let name = symbol.trim_start_matches('_');
    let prefixes = ["libc_", "IO_", "isoc99_", "isoc23_"];
    let name = prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
    let (fixed, returns_int, name) = match name.trim_end_matches("64") {
        "printf" | "scanf" => (1, true, Builtin),
        "fprintf" | "sprintf" | "fscanf" | "sscanf" => (2, true, Builtin),
        "snprintf" => (3, true, Builtin),
        "wprintf" | "wscanf" | "syscall" | "prctl" | "ulimit" => (1, true, Distinct),
        "open" | "fcntl" | "ioctl" | "execl" | "execle" | "execlp" | "sem_open" | "dprintf" | "asprintf"
        | "fwprintf" | "fwscanf" | "swscanf" => (2, true, Distinct),
        "openat" | "semctl" | "swprintf" | "strfmon" => (3, true, Distinct),
        "mremap" => (4, true, Distinct),
        "syslog" => (2, false, Distinct),
        "warn" | "warnx" => (1, false, Common),
        "err" | "errx" => (2, false, Common),
        "error" => (3, false, Common),
        _ => return None,
    };
    Some(Variadic { fixed, returns_int, name })
}

/// Symbols of `shims/` that the passes look for.
pub mod shim {
    use crate::wasm::ImportName;

    /// Stands for the program's `main` until its form is known.
    pub const MAIN: ImportName = ImportName { module: "lind_cc", field: "main" };
    /// A system call that first takes the start and the end of the memory to unwind the stack into.
    pub const SYSCALL_WITH_ROOM: ImportName =
        ImportName { module: "lind_cc", field: "make-syscall-with-room" };
    /// The two by which a thread unwinds its own stack.
    pub const CALL_AS_BASE: ImportName = ImportName { module: "lind_cc", field: "call-as-base" };
    pub const UNWIND_TO_BASE: ImportName = ImportName { module: "lind_cc", field: "unwind-to-base" };
    /// Our `<stdarg.h>` makes `va_start` push this number and drop it.
    pub const VA_START_MARK: i32 = 0x7661_7267;
    /// What the host calls in place of the linker's `__wasm_init_tls`.
    pub const INIT_TLS: &str = "__lind_cc_init_tls";
    /// What `module.c` exports for the passes, and what it imports from them.
    pub const INSTANTIATED: &str = "__lind_cc_instantiated";
    pub const UNBOUND: &str = "__lind_cc_unbound";
    pub const FIND_ENTRY: &str = "__lind_cc_find_entry";
    pub const DESCRIBE: ImportName = ImportName { module: "lind_cc", field: "describe" };
    pub const READ_HOST_CELLS: ImportName = ImportName { module: "lind_cc", field: "read-host-cells" };
    pub const RELOCATE: ImportName = ImportName { module: "lind_cc", field: "relocate" };
    /// The loader's `dlopen`, which takes the caller first.
    pub const DLOPEN: &str = "__lind_cc_dlopen";
    /// What only our C library defines.
    pub const PROGRAM: &str = "__lind_cc_program";
    /// A GOT cell that holds no address of a symbol.
    pub const CONSTRUCTOR_QUEUE: &str = "__lind_cc_constructor_queue";
    /// Our `saveSetjmp`, as opposed to the one in Lind's libc.
    pub const SAVE_SETJMP: &str = "__lind_cc_save_setjmp";
    /// Called right after each return from `setjmp`.
    pub const SETJMP_RETURNED: &str = "__lind_cc_setjmp_returned";
}

//! What differs between building for Lind and for plain WASI.

pub struct Profile {
    pub name: &'static str,
    /// Whether modules run on Lind: they get its exports, signal checks and Asyncify, and may be dynamic.
    pub is_lind: bool,
    pub compile_flags: &'static [&'static str],
    /// For every kind of output but a relocatable object.
    pub link_flags: &'static [&'static str],
    pub static_link_flags: &'static [&'static str],
    pub dynamic_link_flags: &'static [&'static str],
    /// The sysroot's start file for a static executable.
    pub static_crt1: &'static str,
    /// Libraries that users name, and that are part of libc here.
    pub libraries_in_libc: &'static [&'static str],
}

pub const LIND: Profile = Profile {
    name: "Lind",
    is_lind: true,
    // One kind of object serves static and dynamic links: with atomics, position-independent,
    // and with symbols as visible as on Linux.
    compile_flags: &[
        "-pthread",
        "-fPIC",
        "-fvisibility=default",
        // As on Linux. Clang assumes that no libm for WebAssembly sets errno.
        "-fmath-errno",
        // Lind's engine always has these.
        "-msimd128",
        "-mnontrapping-fptoint",
        "-U__wasi__",
        "-U__wasip1__",
        "-D__lind__",
        "-D__linux__",
        "-D__linux",
        "-D__gnu_linux__",
        "-D__unix__",
        "-D__unix",
    ],
    link_flags: &[
        "--import-memory",
        "--shared-memory",
        // The runtime reserves all 4 GiB whatever a module declares.
        "--max-memory=4294967296",
        "--export-if-defined=__wasm_init_tls",
    ],
    static_link_flags: &[
        "--export-memory",
        "--export=__stack_pointer",
        "--export=__stack_low",
        // No function's address may equal SIG_IGN.
        "--table-base=2",
    ],
    dynamic_link_flags: &["--experimental-pic", "--import-table", "--unresolved-symbols=import-dynamic"],
    static_crt1: "crt1.o",
    libraries_in_libc: &[
        "pthread",
        "dl",
        "rt",
        "util",
        "anl",
        "resolv",
        "wasi-emulated-signal",
        "wasi-emulated-mman",
        "wasi-emulated-getpid",
        "wasi-emulated-process-clocks",
    ],
};

pub const WASI: Profile = Profile {
    name: "WASI",
    is_lind: false,
    compile_flags: &[],
    link_flags: &[],
    static_link_flags: &[],
    dynamic_link_flags: &[],
    static_crt1: "crt1-command.o",
    libraries_in_libc: &["setjmp"],
};

//! The compiler's flags. One that is not listed goes to clang, which accepts or refuses it.

use super::Form::{Alone, EqualsOrSeparate, Joined, JoinedAndSeparate, JoinedOrSeparate, Separate};
use super::Rule;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    /// For clang, and known to be valid.
    Compile,
    /// For clang, which may not know it.
    Unchecked,
    /// For clang, and makes it write a further file, which a second stage must not replace.
    SideOutput,
    /// For clang, and ends the work before the link.
    NoLink,
    /// Means nothing in WebAssembly.
    Drop,
    Refuse(&'static str),
    /// For the linker, as it is.
    Link,
    /// Another spelling of this flag, with the value joined to it.
    Alias(&'static str),
    /// For the linker, as this, with the value joined to it.
    LinkAs(&'static str),
    /// The value is for the linker: one word, or several between commas.
    LinkerWord,
    LinkerList,
    Output,
    Language,
    Target,
    /// Every later word is a file.
    EndOfFlags,
    Sysroot,
    DriverMode,
    IncludeDir,
    /// A header to read before the source.
    Include,
    Define,
    Optimization,
    Standard,
    WorkingDirectory,
    Lto,
    Static,
    NoStartFiles,
    NoLibraries,
    NoStartFilesOrLibraries,
    NoSystemHeaders,
    NoCxxHeaders,
    Common(bool),
    /// Whether the user asks for code that is fit for a shared library. Ours always is.
    Pic(bool),
    Interposition(bool),
    Verbose,
    DryRun,
    Query(Query),
    Own,
}

/// A question that clang would answer wrongly for us, or not at all.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Query {
    Triple,
    FullVersion,
    Sysroot,
    MultiDirectory,
    MultiLib,
    SearchDirs,
    FileName,
    ProgramName,
    Builtins,
}

use Meaning as M;

pub const TABLE: &[Rule<Meaning>] = &[
    (
        Alone,
        M::NoLink,
        "-c -S -E -M -MM -fsyntax-only -fdriver-only --precompile --analyze -emit-ast -module-file-info -verify-pch",
    ),
    (Alone, M::Alias("-c"), "--compile"),
    (Alone, M::Alias("-S"), "--assemble"),
    (Alone, M::Alias("-E"), "--preprocess"),
    (Alone, M::Alias("-M"), "--dependencies"),
    (Alone, M::Alias("-MM"), "--user-dependencies"),
    (Alone, M::Alias("-MD"), "--write-dependencies"),
    (Alone, M::Alias("-MMD"), "--write-user-dependencies"),
    (Alone, M::Alias("-O"), "--optimize"),
    (Joined, M::Alias("-O"), "--optimize="),
    (Alone, M::EndOfFlags, "--"),
    // These come early, since many begin like -l, -u or -o.
    (
        Alone,
        M::Refuse("it is for Apple's targets"),
        "-alias_list -allowable_client -arch_only -bundle_loader -client_name -compatibility_version -current_version
         -darwin-target-variant -darwin-target-variant-triple -dsym-dir -dylib_file -dylinker_install_name
         -exported_symbols_list -filelist -force_load -framework -image_base -init -install_name -lazy_framework
         -lazy_library -multiply_defined -multiply_defined_unused -pagezero_size -read_only_relocs -reexport_framework
         -reexport_library -sectalign -sectcreate -sectobjectsymbols -sectorder -seg1addr -seg_addr_table
         -seg_addr_table_filename -segaddr -segcreate -segprot -segs_read_only_addr -segs_read_write_addr -sub_library
         -sub_umbrella -umbrella -undefined -unexported_symbols_list -weak_framework -weak_library
         -weak_reference_mismatches",
    ),
    (Separate, M::Compile, "-object-file-name"),
    (JoinedOrSeparate, M::Output, "-o"),
    (EqualsOrSeparate, M::Output, "--output"),
    (JoinedOrSeparate, M::Language, "-x"),
    (EqualsOrSeparate, M::Language, "--language"),
    (EqualsOrSeparate, M::Sysroot, "--sysroot"),
    (Joined, M::DriverMode, "--driver-mode="),
    (Joined, M::Own, "--lind-"),
    (Alone, M::Own, "--fpcast-emu"),
    (Alone, M::Verbose, "-v --verbose"),
    (Alone, M::DryRun, "-###"),
    // Queries.
    (Alone, M::Query(Query::Triple), "-dumpmachine -print-multiarch --print-multiarch -print-target-triple --print-target-triple"),
    (Alone, M::Query(Query::FullVersion), "-dumpfullversion"),
    (Alone, M::Query(Query::Sysroot), "-print-sysroot --print-sysroot"),
    (Alone, M::Query(Query::MultiDirectory), "-print-multi-os-directory --print-multi-os-directory -print-multi-directory --print-multi-directory"),
    (Alone, M::Query(Query::MultiLib), "-print-multi-lib --print-multi-lib"),
    (Alone, M::Query(Query::SearchDirs), "-print-search-dirs --print-search-dirs"),
    (EqualsOrSeparate, M::Query(Query::FileName), "-print-file-name --print-file-name"),
    (EqualsOrSeparate, M::Query(Query::ProgramName), "-print-prog-name --print-prog-name"),
    (Alone, M::Query(Query::Builtins), "-print-libgcc-file-name --print-libgcc-file-name"),
    // The link.
    (Joined, M::LinkerList, "-Wl,"),
    (Separate, M::LinkerWord, "-Xlinker"),
    (EqualsOrSeparate, M::LinkerWord, "--for-linker"),
    (EqualsOrSeparate, M::LinkAs("--library-path="), "--library-directory"),
    (EqualsOrSeparate, M::LinkAs("--undefined="), "--force-link"),
    (EqualsOrSeparate, M::LinkAs("--entry="), "--entry"),
    (Alone, M::Compile, "-undef"),
    (Joined, M::Drop, "-unwindlib= --unwindlib= -rtlib= -stdlib= -fuse-ld= --ld-path="),
    (EqualsOrSeparate, M::Drop, "--rtlib --stdlib -specs --specs"),
    (JoinedOrSeparate, M::Link, "-l -L -u -z -T"),
    (Separate, M::Link, "-e -rpath"),
    (Alone, M::Link, "-r -s -t --no-undefined"),
    (Alone, M::LinkAs("-shared"), "-shared --shared"),
    (Alone, M::LinkAs("--export-dynamic"), "-rdynamic -export-dynamic"),
    (Alone, M::Static, "-static --static -static-pie"),
    (Alone, M::NoStartFiles, "-nostartfiles"),
    (Alone, M::NoLibraries, "-nodefaultlibs -nolibc"),
    (Alone, M::NoStartFilesOrLibraries, "-nostdlib --no-standard-libraries"),
    (Alone, M::Drop, "-static-libgcc -shared-libgcc -static-libstdc++ -nostdlib++"),
    // There is one target, one kind of object, and the mode alone decides the kind of executable.
    (EqualsOrSeparate, M::Target, "-target --target"),
    (Alone, M::Drop, "-m32 -pthread -pthreads -pie -no-pie -nopie -fno-PIE -fno-pie"),
    (Alone, M::Pic(true), "-fPIC -fpic"),
    (Alone, M::Pic(false), "-fPIE -fpie -fno-PIC -fno-pic"),
    (Alone, M::Interposition(true), "-fsemantic-interposition"),
    (Alone, M::Interposition(false), "-fno-semantic-interposition"),
    (Alone, M::Refuse("Lind runs 32-bit WebAssembly only"), "-m64 -mx32"),
    // Hardening and tuning for real processors and ELF.
    (Joined, M::Drop, "-fcf-protection -mbranch-protection= -mtls-dialect= -fzero-call-used-regs= -mcmodel= -mtune= -mfpmath= -march=x86-64"),
    (Joined, M::Drop, "-fplugin=annobin -flto-partition= -fdebug-types-section -gsplit-dwarf -gz"),
    (
        Alone,
        M::Drop,
        "-march=native -fstack-clash-protection -fno-stack-clash-protection -fuse-linker-plugin -fno-use-linker-plugin
         -fvar-tracking -fno-var-tracking
         -fvar-tracking-assignments -fno-var-tracking-assignments -ffat-lto-objects -fno-fat-lto-objects
         -fplt -fno-plt -mno-omit-leaf-frame-pointer -momit-leaf-frame-pointer -Wa,--noexecstack",
    ),
    (Alone, M::Common(true), "-fcommon"),
    (Alone, M::Common(false), "-fno-common"),
    (Alone, M::Lto, "-flto"),
    (Joined, M::Lto, "-flto="),
    (
        Alone,
        M::Refuse("its runtime library does not exist for Lind"),
        "-p -pg --profile -fprofile-generate -fprofile-instr-generate -fopenmp",
    ),
    (Alone, M::SideOutput, "--coverage -coverage -fprofile-arcs -ftest-coverage"),
    // For clang. Every flag with a separate value must be here, or the value would pass for a file.
    // tests/tools/options.rs compares this with clang's own table.
    (Alone, M::NoSystemHeaders, "-nostdinc -nostdlibinc --no-standard-includes"),
    (Alone, M::NoCxxHeaders, "-nostdinc++"),
    (JoinedOrSeparate, M::Compile, "-isystem-after -include-pch"),
    (JoinedOrSeparate, M::IncludeDir, "-I -isystem -idirafter -iquote -cxx-isystem"),
    (EqualsOrSeparate, M::IncludeDir, "--include-directory --include-directory-after"),
    (JoinedOrSeparate, M::Include, "-include -imacros"),
    (EqualsOrSeparate, M::Include, "--include --imacros"),
    (JoinedOrSeparate, M::Define, "-D"),
    (EqualsOrSeparate, M::Define, "--define-macro"),
    (JoinedOrSeparate, M::SideOutput, "-MJ"),
    (Separate, M::SideOutput, "-gen-cdb-fragment-path"),
    (EqualsOrSeparate, M::SideOutput, "-serialize-diagnostics --serialize-diagnostics"),
    (
        Joined,
        M::SideOutput,
        "-save-temps --save-temps -save-stats -ftime-trace -fsave-optimization-record -foptimization-record-",
    ),
    (Joined, M::Optimization, "-O"),
    (Joined, M::Standard, "-std="),
    (EqualsOrSeparate, M::Standard, "--std"),
    (EqualsOrSeparate, M::WorkingDirectory, "-working-directory"),
    (
        JoinedOrSeparate,
        M::Compile,
        "-U -MF -MT -MQ -B -F -A -isysroot -iframeworkwithsysroot -iframework -iapinotes-modules -vfsoverlay --vfsoverlay
         -iprefix -iwithprefixbefore -iwithprefix -iwithsysroot -imultilib -ivfsoverlay -stdlib++-isystem",
    ),
    (JoinedAndSeparate, M::Unchecked, "-Xarch_ -Xoffload-linker -Xopenmp-target"),
    (JoinedOrSeparate, M::Unchecked, "-G -V -b --analyzer-output --emit-symbol-graph= -interface-stub-version="),
    (
        Separate,
        M::Unchecked,
        "-Xclang -Xclangas -Xpreprocessor -Xassembler -Xanalyzer -Xcuda-fatbinary -Xcuda-ptxas -mllvm -mmlir -meabi
         -mthread-model -arch -aux-info -dumpdir -dumpbase -dependency-dot -module-dependency-dir -hlsl-entry
         -fmodule-implementation-of -fmodules-user-build-path -fexperimental-openacc-macro-override -Zlinker-input
         -ccc-gcc-name -ccc-install-dir -ccc-arcmt-migrate -ccc-objcmt-migrate -arcmt-migrate-report-output
         -Xmicrosoft-visualc-tools-root -Xmicrosoft-visualc-tools-version -Xmicrosoft-windows-sdk-root
         -Xmicrosoft-windows-sdk-version -Xmicrosoft-windows-sys-root -validator-version",
    ),
    (
        EqualsOrSeparate,
        M::Unchecked,
        "--assert --prefix --dyld-prefix --mhwdiv --encoding --resource --extdirs --classpath --CLASSPATH --bootclasspath
         --output-class-directory",
    ),
    (
        EqualsOrSeparate,
        M::Compile,
        "--param --include-prefix --include-with-prefix --include-with-prefix-after --include-with-prefix-before
         --system-header-prefix --no-system-header-prefix --undefine-macro --config -resource-dir -dependency-file
         -fdebug-compilation-dir -ftrapv-handler -fnew-alignment",
    ),
    (
        Joined,
        M::Compile,
        "-W -ffile-prefix-map= -fdebug-prefix-map= -fmacro-prefix-map= -fvisibility= -fdiagnostics-color -gdwarf -ggdb",
    ),
    (
        Alone,
        M::Compile,
        "-g -g0 -g1 -g2 -g3 -w -pipe -ansi -pedantic -MD -MMD -MP -MG -fstack-protector -fstack-protector-strong
         -fstack-protector-all -fno-stack-protector -fno-strict-aliasing -fwrapv -fno-builtin
         -fexceptions -fno-exceptions -fno-rtti -ffunction-sections -fdata-sections -fno-omit-frame-pointer -fomit-frame-pointer
         -fvisibility-inlines-hidden -fasynchronous-unwind-tables -grecord-gcc-switches -Qunused-arguments",
    ),
    (Joined, M::Unchecked, "-"),
];

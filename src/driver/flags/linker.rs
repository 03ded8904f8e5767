//! The linker's flags. GNU ld takes long ones with one dash or two; here they have one.
//! A flag that is not listed goes to wasm-ld, so that an unknown one still fails.

use super::Form::{Alone, EqualsOrSeparate, Joined, JoinedOrSeparate};
use super::Rule;

/// Which of a library's own definitions its references always mean.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Symbolic {
    #[default]
    None,
    Functions,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    /// For wasm-ld, as it is.
    Pass,
    /// For wasm-ld, as this.
    PassAs(&'static str),
    /// Means nothing in WebAssembly, or is ours to decide.
    Drop,
    Refuse(&'static str),
    Output,
    Library,
    LibraryDir,
    Shared,
    Relocatable,
    Emulation,
    /// `-z`: the value is a flag of [`KEYWORDS`].
    Keyword,
    StackSize,
    Soname,
    RunPath,
    LinkPath,
    StaticLibraries(bool),
    WholeArchive(bool),
    AsNeeded(bool),
    PushState,
    PopState,
    ExportDynamic(bool),
    ExportSymbol,
    /// With whether a library's other symbols then bind to its own definitions.
    DynamicList(bool),
    VersionScript,
    /// Thins out the symbol table for debuggers, and changes no export. Only the file is checked.
    RetainSymbols,
    ExcludeLibs,
    Symbolic(Symbolic),
    /// Whether undefined symbols are an error.
    CheckUndefined(bool),
    CheckLibraries(bool),
    MultipleDefinitions,
    KeepUnused(bool),
    FatalWarnings(bool),
    StripAll,
    StripDebug,
    Version,
    OnlyVersion,
    Help,
}

use Meaning as M;

const NO_SCRIPTS: Meaning =
    M::Refuse("WebAssembly has no absolute addresses, and no linker scripts that lay out sections");

pub const TABLE: &[Rule<Meaning>] = &[
    (Alone, M::Version, "-v -V"),
    (Alone, M::OnlyVersion, "-version"),
    (Alone, M::Help, "-help"),
    (Alone, M::Shared, "-shared -Bshareable"),
    (Alone, M::Relocatable, "-r -relocatable -i"),
    (Alone, M::StaticLibraries(true), "-Bstatic -static -dn -non_shared"),
    (Alone, M::StaticLibraries(false), "-Bdynamic -dy -call_shared"),
    (Alone, M::WholeArchive(true), "-whole-archive"),
    (Alone, M::WholeArchive(false), "-no-whole-archive"),
    (Alone, M::AsNeeded(true), "-as-needed"),
    (Alone, M::AsNeeded(false), "-no-as-needed"),
    (Alone, M::PushState, "-push-state"),
    (Alone, M::PopState, "-pop-state"),
    (Alone, M::ExportDynamic(true), "-E -export-dynamic"),
    (Alone, M::ExportDynamic(false), "-no-export-dynamic"),
    (Alone, M::Symbolic(Symbolic::All), "-Bsymbolic"),
    (Alone, M::Symbolic(Symbolic::Functions), "-Bsymbolic-functions"),
    (Alone, M::Symbolic(Symbolic::None), "-Bno-symbolic"),
    (Alone, M::CheckUndefined(true), "-no-undefined -unresolved-symbols=report-all -unresolved-symbols=ignore-in-shared-libs"),
    (
        Alone,
        M::CheckUndefined(false),
        "-allow-undefined -import-undefined -warn-unresolved-symbols -unresolved-symbols=ignore-all
         -unresolved-symbols=import-dynamic -unresolved-symbols=ignore-in-object-files",
    ),
    (Alone, M::CheckLibraries(true), "-no-allow-shlib-undefined"),
    (Alone, M::CheckLibraries(false), "-allow-shlib-undefined"),
    (Alone, M::MultipleDefinitions, "-allow-multiple-definition"),
    (Alone, M::KeepUnused(true), "-no-gc-sections"),
    (Alone, M::KeepUnused(false), "-gc-sections"),
    (Alone, M::FatalWarnings(true), "-fatal-warnings"),
    (Alone, M::FatalWarnings(false), "-no-fatal-warnings"),
    (Alone, M::StripAll, "-s -strip-all"),
    (Alone, M::StripDebug, "-S -strip-debug"),
    (Alone, M::PassAs("--build-id=sha1"), "-build-id=md5"),
    (
        Alone,
        M::Drop,
        "-start-group -end-group -( -) -pie -no-pie -pic-executable -eh-frame-hdr -no-eh-frame-hdr -warn-common -warn-once
         -enable-new-dtags -disable-new-dtags -relax -no-relax -no-keep-memory -reduce-memory-overheads -cref -stats
         -copy-dt-needed-entries -no-copy-dt-needed-entries -no-add-needed -x -X -discard-all -discard-locals
         -undefined-version -no-undefined-version -default-symver -nostdlib
         -warn-execstack -no-warn-execstack -warn-rwx-segments -no-warn-rwx-segments -warn-shared-textrel -warn-textrel
         -gdb-index -no-dynamic-linker -error-unresolved-symbols -dynamic-list-data -g",
    ),
    (Joined, M::Drop, "-sort-common -pack-dyn-relocs="),
    (
        EqualsOrSeparate,
        M::Drop,
        "-hash-style -icf -compress-debug-sections -package-metadata -sort-section -dynamic-linker -plugin -plugin-opt
         -sysroot -flavor -rsp-quoting",
    ),
    (EqualsOrSeparate, M::Output, "-output"),
    (EqualsOrSeparate, M::Library, "-library"),
    (EqualsOrSeparate, M::LibraryDir, "-library-path"),
    (EqualsOrSeparate, M::Soname, "-soname"),
    (EqualsOrSeparate, M::RunPath, "-rpath"),
    (EqualsOrSeparate, M::LinkPath, "-rpath-link"),
    (EqualsOrSeparate, M::ExportSymbol, "-export-dynamic-symbol"),
    (EqualsOrSeparate, M::DynamicList(true), "-dynamic-list"),
    (EqualsOrSeparate, M::DynamicList(false), "-export-dynamic-symbol-list"),
    (EqualsOrSeparate, M::VersionScript, "-version-script"),
    (EqualsOrSeparate, M::RetainSymbols, "-retain-symbols-file"),
    (EqualsOrSeparate, M::ExcludeLibs, "-exclude-libs"),
    (EqualsOrSeparate, NO_SCRIPTS, "-script -defsym -just-symbols -section-start"),
    (Alone, M::Refuse("the output is rewritten after the link"), "-emit-relocs -q"),
    (
        EqualsOrSeparate,
        M::Pass,
        "-undefined -wrap -entry -export -export-if-defined -Map -mllvm -trace-symbol -error-limit -threads -features
         -initial-memory -max-memory -global-base -table-base -allow-undefined-file -keep-section -why-extract",
    ),
    // Long flags that begin like the short ones below.
    (Joined, M::Pass, "-lto- -export- -experimental- -extra- -emit- -merge- -unresolved-"),
    (JoinedOrSeparate, M::Output, "-o"),
    (JoinedOrSeparate, M::Library, "-l"),
    (JoinedOrSeparate, M::LibraryDir, "-L"),
    (JoinedOrSeparate, M::Soname, "-h"),
    (JoinedOrSeparate, M::RunPath, "-R"),
    (JoinedOrSeparate, M::Keyword, "-z"),
    (JoinedOrSeparate, M::Emulation, "-m"),
    (JoinedOrSeparate, NO_SCRIPTS, "-T"),
    (JoinedOrSeparate, M::Pass, "-u -e -y -O"),
    (Joined, M::Pass, "-"),
];

/// The values of `-z`.
pub const KEYWORDS: &[Rule<Meaning>] = &[
    (Alone, M::CheckUndefined(true), "defs"),
    (Alone, M::CheckUndefined(false), "undefs"),
    (Alone, M::MultipleDefinitions, "muldefs"),
    (Joined, M::StackSize, "stack-size="),
    (
        Alone,
        M::Drop,
        "relro norelro now lazy noexecstack execstack nodelete nodlopen nodump origin text notext combreloc nocombreloc
         pack-relative-relocs nopack-relative-relocs separate-code noseparate-code ibt shstk global initfirst interpose
         nocopyreloc start-stop-gc nostart-stop-gc",
    ),
    (Joined, M::Drop, "max-page-size= common-page-size= cet-report="),
];

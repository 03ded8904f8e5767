// What compiler-rt's UBSan needs of a system. Its own versions make Linux's system calls and walk
// the machine stack. A report has the file and line that the compiler recorded, and no backtrace.
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sanitizer_common/sanitizer_allocator_internal.h"
#include "sanitizer_common/sanitizer_common.h"
#include "sanitizer_common/sanitizer_file.h"
#include "sanitizer_common/sanitizer_flags.h"
#include "sanitizer_common/sanitizer_stacktrace.h"
#include "sanitizer_common/sanitizer_stacktrace_printer.h"
#include "sanitizer_common/sanitizer_symbolizer.h"
#include "ubsan/ubsan_diag.h"
#include "ubsan/ubsan_flags.h"
#include "ubsan/ubsan_init.h"

namespace __sanitizer {

const char *SanitizerToolName = "UndefinedBehaviorSanitizer";
atomic_uint32_t current_verbosity;

// Memory

uptr PageSizeCached;
uptr GetPageSize() { return 4096; }

void *MmapOrDie(uptr size, const char *, bool) {
    void *memory = calloc(size, 1);
    if (!memory) Die();
    return memory;
}

void UnmapOrDie(void *memory, uptr, bool) { free(memory); }
void *InternalAlloc(uptr size, InternalAllocatorCache *, uptr) { return MmapOrDie(size, nullptr); }
void *LowLevelAllocator::Allocate(uptr size) { return MmapOrDie(size, nullptr); }

LowLevelAllocator &GetGlobalLowLevelAllocator() {
    static LowLevelAllocator allocator;
    return allocator;
}

// A read of a page that is not mapped would trap, so a report shows no memory.
bool IsAccessibleMemoryRange(uptr, uptr) { return false; }

// The process and its files

const char *GetEnv(const char *name) { return getenv(name); }
uptr internal_getpid() { return 1; }
const char *GetProcessName() { return "program"; }
uptr ReadBinaryNameCached(char *name, uptr size) { return internal_strlcpy(name, GetProcessName(), size); }
uptr ReadBinaryDir(char *, uptr) { return 0; }
bool IsAbsolutePath(const char *path) { return path[0] == '/'; }
bool FileExists(const char *path) { return access(path, F_OK) == 0; }
void InitializePlatformCommonFlags(CommonFlags *) {}

bool ReadFileToBuffer(const char *path, char **text, uptr *room, uptr *length, uptr, error_t *) {
    int fd = open(path, O_RDONLY);
    if (fd < 0) return false;
    *room = lseek(fd, 0, SEEK_END) + 1;
    *text = static_cast<char *>(MmapOrDie(*room, nullptr));
    ssize_t count = pread(fd, *text, *room - 1, 0);
    close(fd);
    *length = Max<ssize_t>(count, 0);
    return count >= 0;
}

// A suppression matches anywhere in a name, unless it has ^ or $.
bool TemplateMatch(const char *pattern, const char *name) {
    InternalScopedString glob;
    bool from_start = pattern[0] == '^';
    int length = strcspn(pattern + from_start, "$");
    glob.AppendF("%s%.*s%s", from_start ? "" : "*", length, pattern + from_start, strchr(pattern, '$') ? "" : "*");
    return name && fnmatch(glob.data(), name, 0) == 0;
}

void NORETURN Die() {
    if (common_flags()->abort_on_error) abort();
    _Exit(common_flags()->exitcode);
}

void NORETURN CheckFailed(const char *file, int line, const char *condition, u64, u64) {
    Printf("%s: CHECK failed: %s:%d %s\n", SanitizerToolName, file, line, condition);
    Die();
}

// Reports

StaticSpinMutex ScopedErrorReportLock::mutex_;
void StaticSpinMutex::LockSlow() {
    while (!TryLock()) usleep(100);
}

void ScopedErrorReportLock::Lock() { mutex_.Lock(); }
void ScopedErrorReportLock::Unlock() { mutex_.Unlock(); }
void ScopedErrorReportLock::CheckLocked() { mutex_.CheckLocked(); }

void RawWrite(const char *text) { write(STDERR_FILENO, text, strlen(text)); }
bool ColorizeReports() { return false; }
void RemoveANSIEscapeSequencesFromString(char *) {}
void LogMessageOnPrintf(const char *) {}
void DumpProcessMap() {}

void ReportErrorSummary(const char *message, const char *tool) { Printf("SUMMARY: %s: %s\n", tool, message); }

void ReportErrorSummary(const char *kind, const AddressInfo &place, const char *tool) {
    Printf("SUMMARY: %s: %s %s:%d:%d\n", tool, kind, place.file ?: "<unknown>", place.line, place.column);
}

StackTracePrinter *StackTracePrinter::GetOrInit() {
    struct Plain final : StackTracePrinter {};
    static Plain printer;
    return &printer;
}

void StackTracePrinter::RenderSourceLocation(InternalScopedString *text, const char *file, int line, int column, bool,
                                             const char *) {
    text->AppendF("%s:%d", file, line);
    if (column > 0) text->AppendF(":%d", column);
}

void StackTracePrinter::RenderModuleLocation(InternalScopedString *text, const char *module, uptr, ModuleArch,
                                             const char *) {
    text->Append(module);
}

// Code has no addresses, so there are no frames and no symbols to find.

void GetThreadStackTopAndBottom(bool, uptr *top, uptr *bottom) { *top = *bottom = 0; }
void BufferedStackTrace::Unwind(u32, uptr, uptr, void *, uptr, uptr, bool) { size = 0; }
void StackTrace::Print() const {}
const char *StripModuleName(const char *module) { return module; }

AddressInfo::AddressInfo() { memset(this, 0, sizeof *this); }
void AddressInfo::Clear() { free(file); }
void SymbolizedStack::ClearAll() {}

// No member function of it uses the object.
Symbolizer *Symbolizer::GetOrInit() {
    alignas(Symbolizer) static char room[sizeof(Symbolizer)];
    return reinterpret_cast<Symbolizer *>(room);
}

SymbolizedStack *Symbolizer::SymbolizePC(uptr) {
    alignas(SymbolizedStack) static char unknown[sizeof(SymbolizedStack)];
    return reinterpret_cast<SymbolizedStack *>(unknown);
}

bool Symbolizer::GetModuleNameAndOffsetForPC(uptr, const char **, uptr *) { return false; }
const char *Symbolizer::Demangle(const char *name) { return name; }

}  // namespace __sanitizer

const char *__ubsan::GetSanititizerToolName() { return SanitizerToolName; }

void __ubsan::InitAsStandaloneIfNecessary() {
    static StaticSpinMutex lock;
    static bool is_ready;
    SpinMutexLock held(&lock);
    if (is_ready) return;
    InitializeFlags();
    InitializeSuppressions();
    is_ready = true;
}

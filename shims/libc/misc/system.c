/* Facts about the system. */
#include "host.h"

#include <sys/auxv.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "clock.h"
#include "memory.h"

int getentropy(void *buffer, size_t size) {
    if (size > 256) return with_errno(-EIO);
    return with_errno(MINIMUM(blocking_host(UNINTERRUPTIBLE, -1, 0, HOST_GETRANDOM, host_address(buffer), size, 0), 0));
}

/* The host does not tell its memory. No process can use more than this. */
enum { ADDRESSABLE_PAGES = (1ULL << 32) / PAGE };

long get_phys_pages(void) { return ADDRESSABLE_PAGES; }

long get_avphys_pages(void) { return ADDRESSABLE_PAGES - mapped_bytes() / PAGE; }

int sysinfo(struct sysinfo *facts) {
    *facts = (struct sysinfo){.uptime = read_clock(CLOCK_BOOTTIME) / SECOND, .totalram = get_phys_pages(),
                              .freeram = get_avphys_pages(), .procs = 1, .mem_unit = PAGE};
    return 0;
}

int glibc_uname(struct utsname *names) ORIGINAL(uname);

/* Lind's own names the host's machine, and a release that programs fail to parse. */
int uname(struct utsname *names) {
    if (glibc_uname(names) != 0) return -1;
    strcpy(names->release, "4.19.0-lind");
    strcpy(names->version, "lind-cc");
    strcpy(names->machine, "wasm32");
    strcpy(names->domainname, "(none)");
    return 0;
}

unsigned long getauxval(unsigned long type) {
    switch (type) {
    case AT_PAGESZ: return PAGE;
    case AT_CLKTCK: return 100;
    case AT_UID: return host(HOST_GETUID);
    case AT_EUID: return host(HOST_GETEUID);
    case AT_GID: return host(HOST_GETGID);
    case AT_EGID: return host(HOST_GETEGID);
    case AT_SECURE:
    case AT_HWCAP:
    case AT_HWCAP2: return 0;
    default: errno = ENOENT; return 0;
    }
}

long glibc_sysconf(int name) ORIGINAL(sysconf);

long sysconf(int name) {
    /* glibc would ask an x86 processor. Zero means that it is not known. */
    if (name >= _SC_LEVEL1_ICACHE_SIZE && name <= _SC_LEVEL4_CACHE_LINESIZE) return 0;
    switch (name) {
    case _SC_MEMLOCK:
    case _SC_MEMLOCK_RANGE:
    case _SC_MESSAGE_PASSING: return -1;
    case _SC_MINSIGSTKSZ: return 2048;
    case _SC_SIGSTKSZ: return 8192;
    case _SC_ARG_MAX: return 2 << 20;
    default: return glibc_sysconf(name);
    }
}

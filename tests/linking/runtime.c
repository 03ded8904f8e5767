/* The steps that a generated executable takes. */
#include "runtime.h"

enum { MOST_MODULES = 6, MOST_ADDRESSES = 256 };

void report_0(show_function *show);

static void *handles[MOST_MODULES];
static int open_counts[MOST_MODULES];
static void *seen[MOST_ADDRESSES];
static int seen_count;

/* Addresses differ between systems. Which of them are equal does not. */
static int number_of(void *address) {
    if (!address) return 0;
    int index = 0;
    while (index < seen_count && seen[index] != address) index++;
    if (index == MOST_ADDRESSES) __builtin_trap();
    if (index == seen_count) seen[seen_count++] = address;
    return index + 1;
}

/* For when memory was given up, which may or may not be used again. */
void forget_addresses(void) { seen_count = 0; }

void show(const char *place, const char *name, void *address) {
    int number = number_of(address), value = 0;
    if (address && name[0] == 'f') {
        value = ((int (*)(void))address)();
    } else if (address && name[0] == 'p') {
        value = number_of(*(void **)address);
    } else if (address) {
        value = (*(int *)address)++;
    }
    SAY("%s: %s is at #%d and has %d\n", place, name, number, value);
}

static void *handle_of(int module) {
    if (module == 0 && !handles[0]) handles[0] = dlopen(0, LAZY);
    return handles[module];
}

void open_module(int module, int mode) {
    char file[] = "lib0.so";
    file[3] += module;
    SAY("open %s with %x\n", file, mode);
    void *handle = dlopen(file, mode);
    SAY("%s\n", !handle ? "not opened" : handle == handles[module] ? "opened again" : "opened");
    if (!handle) return;
    handles[module] = handle;
    open_counts[module]++;
}

void close_module(int module) {
    if (open_counts[module] == 0) return;
    SAY("close lib%d.so\n", module);
    SAY("closed with %d\n", dlclose(handles[module]));
    if (--open_counts[module] == 0) handles[module] = 0;
    forget_addresses();
}

void look_up_in(int module, const char *name) {
    char place[] = "handle 0";
    place[7] += module;
    if (handle_of(module)) show(place, name, dlsym(handle_of(module), name));
}

void report_all(void) {
    report_0(show);
    for (int module = 1; module < MOST_MODULES; module++) {
        char name[] = "report_0";
        name[7] += module;
        void (*report)(show_function *) = 0;
        for (int through = 0; !report && through < MOST_MODULES; through++) {
            if (handle_of(through)) report = dlsym(handle_of(through), name);
        }
        if (report) report(show);
    }
}

/* All that generated sources include. The system's headers would take most of the time to compile. */
#ifdef __cplusplus
extern "C" {
#endif

enum { LAZY = 1, NOW = 2, NOLOAD = 4, DEEPBIND = 8, LOCAL = 0, GLOBAL = 0x100, NODELETE = 0x1000 };
#define DEFAULT ((void *)0)
#define NEXT ((void *)-1)
#define SAY(...) dprintf(1, __VA_ARGS__)
/* Spelt out, the word would make the driver compile every source in two stages, at twice the cost. */
#define CONSTRUCTOR __attribute__((con##structor))

int dprintf(int fd, const char *format, ...);
int atexit(void (*handler)(void));
void *dlopen(const char *file, int mode);
void *dlsym(void *handle, const char *name);
int dlclose(void *handle);

/* Prints which address this is, and what is there. A name's first letter tells its type. */
typedef void show_function(const char *place, const char *name, void *address);

/* runtime.c, which only the executable has. Modules go by their numbers, and 0 is the executable. */
show_function show;
void open_module(int module, int mode);
void close_module(int module);
void look_up_in(int module, const char *name);
/* Has every module that a handle leads to say what its symbols are bound to. */
void report_all(void);

/* tasks.c */
void in_child(void (*steps)(void));
void in_thread(void (*steps)(void));

#ifdef __cplusplus
}
#endif

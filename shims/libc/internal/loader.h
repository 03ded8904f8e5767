/* The loader, which does for libc.so what ld.so does on Linux.

   The host only instantiates modules. Finding them, binding them and running their constructors is
   done here, by the description that each carries. A module without one is *foreign*: an earlier
   lind-cc or Lind's own toolchain built it, and the host binds it. */
#pragma once
#include <sys/stat.h>

#include "../../runtime/module.h"
#include "base.h"

struct object_list {
    struct object **items;
    size_t count;
};

enum object_state {
    /* Not part of the process: just found, instantiated ahead of need, or closed again. */
    OBJECT_DORMANT,
    OBJECT_BOUND,
    OBJECT_CONSTRUCTED,
    OBJECT_DESTROYED,
};

/* A program or library. A handle of dlopen points to one, and it is never freed. */
struct object {
    enum object_state state;
    /* Null until it is instantiated, and in a foreign one. */
    struct module *module;
    /* The host's, for a foreign one that we had it open. */
    int host_handle;
    bool is_instantiated, is_foreign, needs_relocation;
    /* While it is dormant: whether it belongs to the family that is being loaded. */
    bool is_joining;
    void (*construct)(void);

    /* From its file. */
    const char *path, *module_name, *needed_names, *run_paths;
    uint32_t flags;
    struct stat file;
    /* As it was first asked for, and by whom. */
    char *requested_name;
    struct object *requester;

    struct object_list needed;
    /* Itself and all that it needs, breadth first. Empty unless someone has use for it. */
    struct object_list family;
    /* What is constructed before it and destroyed after it: `needed`, or the sorted family once it is opened. */
    struct object_list dependencies;
    /* The first that needed it, for as long as that is there. */
    struct object *parent;
    /* The objects in whose families its references are looked up, in order. The program stands for
       the global scope. */
    struct object_list scopes;
    /* Where its references lead, beyond its dependencies, and which could be closed. */
    struct object_list providers;
    /* Runs its destructors, if it has any. */
    void (*destroy)(void);

    unsigned open_count;
    bool is_permanent, is_reached, is_sorted;
    /* Its data as it was before any constructor, without the zeros at the end. */
    char *fresh_data;
    size_t fresh_size;
    /* Likewise its thread-local storage. */
    char *fresh_thread_locals;
};

/* While environ is null, a library of lind-cc 0.1.0 puts one of these in a cell of the host's, instead
   of running its constructors. */
struct waiting_library {
    struct waiting_library *earlier;
    void (*construct)(void);
};

struct name {
    const char *text;
    uint32_t hash;
};

struct definition {
    struct object *object;
    /* Null in a foreign module. */
    struct symbol *symbol;
    uintptr_t address;
};

/* The loader keeps off the program's malloc, which may not be ready or may itself call dlsym. */
void *__libc_malloc(size_t size) ORIGINAL(malloc);
void *__libc_realloc(void *block, size_t size);
void __libc_free(void *block) ORIGINAL(free);

BEGIN_PRIVATE
/* objects.c */
extern struct object program, libc;
/* Every object, and those whose symbols all see. */
extern struct object_list all_objects, global_scope;
/* The object that the host is instantiating for us. */
extern struct object *arriving;

void *allocate(size_t size);
char *copy_text(const char *text, size_t length);
struct object *new_object(void);
bool contains(const struct object_list *list, const struct object *object);
/* Does nothing if it is there. */
void append(struct object_list *list, struct object *object);
void take_out(struct object_list *list, const struct object *object);
struct object *object_of(const struct module *module);
/* Returns the latest, or null. */
const struct waiting_library *take_waiting_libraries(void);
/* Makes objects of those foreign libraries that the host has preloaded, and that wait for their constructors. */
void adopt_waiting_libraries(void);

/* errors.c: leaves a message for dlerror, and returns false. */
__attribute__((format(printf, 1, 2))) bool fail(const char *format, ...);

/* lock.c: a thread may take it again. */
void lock_loader(void);
void unlock_loader(void);

/* slots.c */
/* The chain of all modules that have a description. */
extern struct module *latest_module;
void add_slots(struct module *module);

/* mixture.c */
extern bool has_foreign_code;
void note_foreign_code(void);
/* Call it for each new module. */
void decide_on_jumps(void);

/* files.c */
const char *map_file(const char *path, struct stat *status);
/* Fills in what an object has from its file. Returns whether that is a module. */
bool read_file(const char *path, struct object *object);

/* instantiate.c */
/* With `serves_foreign`, foreign libraries that come later can call it. */
bool instantiate(struct object *object, bool serves_foreign);

/* search.c */
/* LD_LIBRARY_PATH as the program was started with it. */
extern const char *library_path;
/* The object for a name or a file, which is dormant if it is new. */
struct object *find_object(const char *name, struct object *requester, bool is_needed);
struct object *object_at(const char *path);
/* These visit absolute paths until the visitor returns true. Colons separate the folders of a list. */
typedef bool folder_visitor(const char *folder, void *context);
bool for_each_folder(const char *list, const struct object *origin, folder_visitor *visit, void *context);
bool for_each_run_path(const struct object *object, folder_visitor *visit, void *context);

/* load.c */
extern bool host_has_foreign_libraries;
/* Finds and instantiates the family, in which `preloads` follow the root. */
bool load_family(struct object *root, const struct object_list *preloads);

/* bind.c */
struct name name_of(const char *text);
struct symbol *symbol_in(const struct object *object, const char *name);
/* Whether any module with a description defines the name, in whatever scope. */
bool is_described(const char *name);
/* Searches the objects of a list that follow `after`, or all if that is null. */
bool find_in_list(const struct object_list *list, const struct object *after, struct name name,
                  struct definition *found);
/* Searches as for a reference of `user`, whom the definition then has to outlive. */
bool find_for(struct object *user, struct name name, struct definition *found);
bool is_from_foreign(const struct module *module, const struct reference *reference);
bool bind_object(struct object *object, bool is_lazy);

/* order.c: the caller frees the lists. Each has the objects that the given ones depend on too. */
struct object_list order_for_construction(struct object *root);
struct object_list order_for_destruction(const struct object_list *objects);

/* lifetime.c */
/* Binds the dormant members of a family. If one fails, all stay dormant. */
bool wake_family(struct object *root, int mode);
/* Runs the constructors of an object and of all that it needs. */
void construct_family(struct object *root);
void close_unused_objects(void);
/* The objects' destructors will run after the exit handlers that are registered from now on. */
void destroy_objects_at_exit(void);

/* thread_locals.c */
/* Before the first thread, when all objects are instantiated. */
void list_plugins_with_thread_locals(void);
/* Before and after an object is bound: resets the caller's variables, and copies them to all threads. */
void refresh_thread_locals(struct object *object);
void spread_thread_locals(struct object *object);

/* program.c: ends the process, with the message of dlerror. */
_Noreturn void give_up(const char *what);
END_PRIVATE

/* What is found through an object's handle. */
static inline const struct object_list *scope_of(const struct object *object) {
    return object == &program ? &global_scope : &object->family;
}

static inline const char *next_string(const char *string) { return string + strlen(string) + 1; }

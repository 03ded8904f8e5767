/* What generated functions call. It compiles as C and as C++. */
#include <setjmp.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef unsigned Function(unsigned, unsigned);
extern Function *const functions[];
extern const unsigned function_count;

/* Adds a value to the trace, which is what the two builds compare. */
void note(unsigned value);
/* The same, and returns a new value. In C++ it throws now and then. */
unsigned step(unsigned value);
/* Whether a jump backwards or a call may still happen. Every run ends, because this turns false. */
int has_fuel(void);
/* Jumps now and then, through a frame that has a cleanup. */
void maybe_jump(jmp_buf target, unsigned value);

void fill(unsigned char *bytes, unsigned count, unsigned value);
unsigned digest(const unsigned char *bytes, unsigned count);
/* The lowest address that has been watched, and how often that has fallen. */
typedef struct {
    unsigned long address;
    unsigned descents;
} Lowest;
void watch(Lowest *lowest, const void *bytes);
/* Each letter of `kinds` names an argument: unsigned, wide, huge or double. */
unsigned sum_arguments(const char *kinds, ...);
/* Passes its argument to `sum_arguments`, through a pointer with fixed parameters. */
unsigned sum_miscast(unsigned value);
/* A function of one `unsigned`, to call through a cast with more. */
extern void (*volatile takes_one)(void);

#ifdef __cplusplus
}

struct Base {
    unsigned value;
    explicit Base(unsigned value) : value(value) {}
    virtual ~Base() { note(value); }
};
struct Derived : Base {
    explicit Derived(unsigned value) : Base(value) {}
};
struct Other {
    unsigned value;
};

/* Once it is inlined, the local that it changes can live in a register. */
template <class Local> struct Guard {
    Local &local;
    unsigned value;
    ~Guard() {
        note(local);
        local = local * 3 + value;
    }
};
#else
static inline void note_on_exit(const unsigned *value) { note(*value); }
static inline void note_indirectly_on_exit(unsigned *const *local) { note(++**local); }
#endif

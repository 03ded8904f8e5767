/* The floating-point environment. WebAssembly always rounds to nearest, and arithmetic raises no
   exceptions. The flags hold what the program itself raises. */
#include "base.h"

#include <fenv.h>

static _Thread_local int flags;

static void load_flags(const fenv_t *environment) {
    flags = environment == FE_DFL_ENV || environment == FE_NOMASK_ENV ? 0 : environment->__status_word;
}

int fegetround(void) { return FE_TONEAREST; }

int fesetround(int mode) { return mode == FE_TONEAREST ? 0 : -1; }

int fetestexcept(int wanted) { return flags & wanted; }

int fesetexcept(int raised) {
    flags |= raised & FE_ALL_EXCEPT;
    return 0;
}

int feraiseexcept(int raised) { return fesetexcept(raised); }

int feclearexcept(int cleared) {
    flags &= ~cleared;
    return 0;
}

int fegetexceptflag(fexcept_t *saved, int wanted) {
    *saved = flags & wanted;
    return 0;
}

int fesetexceptflag(const fexcept_t *saved, int wanted) {
    flags = (flags & ~wanted) | (*saved & wanted);
    return 0;
}

int fegetenv(fenv_t *environment) {
    *environment = (fenv_t){.__status_word = flags};
    return 0;
}

int feholdexcept(fenv_t *environment) {
    fegetenv(environment);
    flags = 0;
    return 0;
}

int fesetenv(const fenv_t *environment) {
    load_flags(environment);
    return environment == FE_NOMASK_ENV ? -1 : 0;
}

int feupdateenv(const fenv_t *environment) {
    int raised = flags;
    load_flags(environment);
    flags |= raised;
    return 0;
}

int feenableexcept(int trapping) { return trapping & FE_ALL_EXCEPT ? -1 : 0; }

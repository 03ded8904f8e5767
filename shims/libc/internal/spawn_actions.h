#pragma once
#include <spawn.h>

#include "base.h"

struct __spawn_action {
    enum { SPAWN_CLOSE, SPAWN_DUP2, SPAWN_OPEN, SPAWN_CHDIR, SPAWN_FCHDIR, SPAWN_CLOSE_FROM, SPAWN_TAKE_TERMINAL } kind;
    int fd;
    /* The descriptor to copy, or the flags of open. */
    int detail;
    mode_t mode;
    char *path;
};

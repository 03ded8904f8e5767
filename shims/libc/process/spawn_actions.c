/* The list of file actions. glibc's layout of them is private, so we keep our own. */
#include "spawn_actions.h"

#include <stdlib.h>

#include "processes.h"

int posix_spawn_file_actions_destroy(posix_spawn_file_actions_t *actions) {
    for (int index = 0; index < actions->__used; index++) free(actions->__actions[index].path);
    free(actions->__actions);
    return 0;
}

static bool is_descriptor(int fd) { return fd >= 0 && (uint64_t)fd < current_limit(RLIMIT_NOFILE); }

static int add(posix_spawn_file_actions_t *actions, struct __spawn_action action, const char *path) {
    if (!is_descriptor(action.fd)) return EBADF;
    if (actions->__used == actions->__allocated) {
        int room = 2 * actions->__allocated + 4;
        struct __spawn_action *grown = reallocarray(actions->__actions, room, sizeof action);
        if (!grown) return ENOMEM;
        actions->__actions = grown;
        actions->__allocated = room;
    }
    if (path && !(action.path = strdup(path))) return ENOMEM;
    actions->__actions[actions->__used++] = action;
    return 0;
}

int posix_spawn_file_actions_addclose(posix_spawn_file_actions_t *actions, int fd) {
    return add(actions, (struct __spawn_action){SPAWN_CLOSE, fd}, NULL);
}

int posix_spawn_file_actions_adddup2(posix_spawn_file_actions_t *actions, int from, int to) {
    return is_descriptor(from) ? add(actions, (struct __spawn_action){SPAWN_DUP2, to, from}, NULL) : EBADF;
}

int posix_spawn_file_actions_addopen(posix_spawn_file_actions_t *actions, int fd, const char *path, int flags, mode_t mode) {
    return add(actions, (struct __spawn_action){SPAWN_OPEN, fd, flags, mode}, path);
}

int posix_spawn_file_actions_addchdir_np(posix_spawn_file_actions_t *actions, const char *path) {
    return add(actions, (struct __spawn_action){SPAWN_CHDIR}, path);
}

int posix_spawn_file_actions_addfchdir_np(posix_spawn_file_actions_t *actions, int fd) {
    return add(actions, (struct __spawn_action){SPAWN_FCHDIR, fd}, NULL);
}

int posix_spawn_file_actions_addclosefrom_np(posix_spawn_file_actions_t *actions, int from) {
    return add(actions, (struct __spawn_action){SPAWN_CLOSE_FROM, from}, NULL);
}

int posix_spawn_file_actions_addtcsetpgrp_np(posix_spawn_file_actions_t *actions, int fd) {
    return add(actions, (struct __spawn_action){SPAWN_TAKE_TERMINAL, fd}, NULL);
}

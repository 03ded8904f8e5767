/* Users and groups. Every process has those of lind-boot, and cannot change them. A program that
   gives up its privileges must not be told that it has. */
#include "host.h"

#include <grp.h>
#include <unistd.h>

enum { UNCHANGED = -1 };

/* The saved id is the effective one, as after any exec. */
static int keep_ids(unsigned real, unsigned effective, unsigned saved, enum host_call get_real, enum host_call get_effective) {
    unsigned wanted[] = {real, effective, saved}, actual[] = {host(get_real), host(get_effective), host(get_effective)};
    for (size_t index = 0; index < COUNT_OF(wanted); index++) {
        if (wanted[index] != (unsigned)UNCHANGED && wanted[index] != actual[index]) return with_errno(-EPERM);
    }
    return 0;
}

static int keep_users(uid_t real, uid_t effective, uid_t saved) { return keep_ids(real, effective, saved, HOST_GETUID, HOST_GETEUID); }

static int keep_groups(gid_t real, gid_t effective, gid_t saved) { return keep_ids(real, effective, saved, HOST_GETGID, HOST_GETEGID); }

int setresuid(uid_t real, uid_t effective, uid_t saved) { return keep_users(real, effective, saved); }

int setreuid(uid_t real, uid_t effective) { return keep_users(real, effective, UNCHANGED); }

int setuid(uid_t id) { return id == (uid_t)UNCHANGED ? with_errno(-EINVAL) : keep_users(id, id, id); }

int seteuid(uid_t id) { return id == (uid_t)UNCHANGED ? with_errno(-EINVAL) : keep_users(UNCHANGED, id, UNCHANGED); }

int setresgid(gid_t real, gid_t effective, gid_t saved) { return keep_groups(real, effective, saved); }

int setregid(gid_t real, gid_t effective) { return keep_groups(real, effective, UNCHANGED); }

int setgid(gid_t id) { return id == (gid_t)UNCHANGED ? with_errno(-EINVAL) : keep_groups(id, id, id); }

int setegid(gid_t id) { return id == (gid_t)UNCHANGED ? with_errno(-EINVAL) : keep_groups(UNCHANGED, id, UNCHANGED); }

int getresuid(uid_t *real, uid_t *effective, uid_t *saved) {
    *real = host(HOST_GETUID);
    *effective = *saved = host(HOST_GETEUID);
    return 0;
}

int getresgid(gid_t *real, gid_t *effective, gid_t *saved) {
    *real = host(HOST_GETGID);
    *effective = *saved = host(HOST_GETEGID);
    return 0;
}

/* The host does not tell the supplementary groups. */
int getgroups(int room, gid_t groups[]) {
    if (room < 0) return with_errno(-EINVAL);
    if (room > 0) groups[0] = host(HOST_GETEGID);
    return 1;
}

int setgroups(size_t count, const gid_t *groups) {
    return count == 1 && groups[0] == (gid_t)host(HOST_GETEGID) ? 0 : with_errno(-EPERM);
}

/* As for any process without the privilege. */
int chroot(const char *path) { return with_errno(access(path, X_OK) == 0 ? -EPERM : -errno); }

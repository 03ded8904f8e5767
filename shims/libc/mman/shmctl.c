#include <sys/shm.h>

#include "each_width.h"
#include "memory.h"
#include "processes.h"

int shmctl(int segment, int command, struct shmid_ds *description) {
    struct host_segment status;
    if (command == IPC_STAT && !description) return with_errno(-EFAULT);
    /* The host aborts at a null pointer, even where it has no use for one. */
    int error = host(HOST_SHMCTL, segment, command, host_address(&status));
    if (error || command != IPC_STAT) return with_errno(error);
    uid_t user = host(HOST_GETEUID);
    gid_t group = host(HOST_GETEGID);
    *description = (struct shmid_ds){
        .shm_perm = {.__key = status.key, .uid = user, .gid = group, .cuid = user, .cgid = group, .mode = status.mode},
        .shm_segsz = status.size,
        .shm_atime = status.attached_at,
        .shm_dtime = status.detached_at,
        .shm_ctime = status.changed_at,
        .shm_cpid = to_public(status.creator_pid),
        .shm_lpid = to_public(status.last_pid),
        .shm_nattch = status.attachments,
    };
    return 0;
}

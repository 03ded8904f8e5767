/* POSIX record locks.

   All processes of a lind-boot are one process to the kernel, so their locks are kept in the shared
   state. The kernel is given their union, which keeps out other boots and native programs. */
#pragma once
#include <fcntl.h>
#include <sys/stat.h>

#include "base.h"

BEGIN_PRIVATE
/* Takes the 64-bit commands. */
int control_record_lock(int fd, int command, struct flock64 *request);

/* Closing any descriptor of a file drops the process's locks on it, and the kernel's locks for all
   processes. Returns whether others have some, which restore_locks_after_close then asks them for. */
bool unlock_before_close(int fd, struct stat *file);
void restore_locks_after_close(const struct stat *file);
void restore_host_locks(void);

void unlock_files_that_exec_closes(void);
void close_locked_files(void);
/* With the shared lock. */
void drop_record_locks_of(pid_t owner);
END_PRIVATE

#include "each_width.h"
#include "sockets.h"

struct host_timeval {
    int64_t seconds, microseconds;
};

static bool is_timeout(int level, int option) { return level == SOL_SOCKET && (option == SO_RCVTIMEO || option == SO_SNDTIMEO); }

int setsockopt(int fd, int level, int option, const void *value, socklen_t size) {
    /* Their values hold pointers, which the kernel would follow in the host's memory. */
    if (level == SOL_SOCKET && (option == SO_ATTACH_FILTER || option == SO_ATTACH_REUSEPORT_CBPF)) return with_errno(-ENOPROTOOPT);
    if (!is_timeout(level, option)) return with_errno(host(HOST_SETSOCKOPT, fd, level, option, host_address(value), size));
    const struct timeval *timeout = value;
    if (size < sizeof *timeout) return with_errno(-EINVAL);
    struct host_timeval wide = {timeout->tv_sec, timeout->tv_usec};
    return with_errno(host(HOST_SETSOCKOPT, fd, level, option, host_address(&wide), sizeof wide));
}

int getsockopt(int fd, int level, int option, void *value, socklen_t *size) {
    if (!is_timeout(level, option)) return with_errno(host(HOST_GETSOCKOPT, fd, level, option, host_address(value), host_address(size)));
    struct host_timeval wide;
    socklen_t wide_size = sizeof wide;
    int error = host(HOST_GETSOCKOPT, fd, level, option, host_address(&wide), host_address(&wide_size));
    if (error) return with_errno(error);
    *size = MINIMUM(*size, sizeof(struct timeval));
    memcpy(value, &(struct timeval){wide.seconds, wide.microseconds}, *size);
    return 0;
}

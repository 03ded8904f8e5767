/* Sending and receiving. The host gives these structures to a 64-bit kernel as they are. */
#include "sockets.h"

struct host_message {
    uint64_t name;
    uint32_t name_size;
    uint64_t vectors, vector_count, control, control_size;
    int flags;
};

struct host_control {
    uint64_t size;
    int level, type;
};

enum { LARGEST_CONTROL = 1024 };

static size_t align_host_control(size_t size) { return __builtin_align_up(size, sizeof(uint64_t)); }

/* Returns the size. */
static int control_to_host(const struct msghdr *message, char *result) {
    size_t used = 0;
    for (struct cmsghdr *item = CMSG_FIRSTHDR(message); item; item = CMSG_NXTHDR((struct msghdr *)message, item)) {
        /* The kernel would take the program's descriptors, and its ids, for the host's. */
        if (item->cmsg_level == SOL_SOCKET && (item->cmsg_type == SCM_RIGHTS || item->cmsg_type == SCM_CREDENTIALS)) return -EOPNOTSUPP;
        if (item->cmsg_len < CMSG_LEN(0) || item->cmsg_len > message->msg_controllen) return -EINVAL;
        size_t size = item->cmsg_len - CMSG_LEN(0);
        if (used + sizeof(struct host_control) + size > LARGEST_CONTROL) return -ENOBUFS;
        struct host_control header = {sizeof header + size, item->cmsg_level, item->cmsg_type};
        memcpy(mempcpy(result + used, &header, sizeof header), CMSG_DATA(item), size);
        used += align_host_control(header.size);
    }
    return used;
}

static void control_from_host(const char *items, size_t size, struct msghdr *message) {
    size_t used = 0;
    for (size_t next = 0; next + sizeof(struct host_control) <= size;) {
        const struct host_control *header = (const struct host_control *)(items + next);
        size_t data_size = header->size - sizeof *header;
        next += align_host_control(header->size);
        bool holds_host_descriptors = header->level == SOL_SOCKET && header->type == SCM_RIGHTS;
        if (holds_host_descriptors || used + CMSG_LEN(data_size) > message->msg_controllen) {
            message->msg_flags |= MSG_CTRUNC;
            break;
        }
        struct cmsghdr *item = (struct cmsghdr *)((char *)message->msg_control + used);
        *item = (struct cmsghdr){CMSG_LEN(data_size), header->level, header->type};
        memcpy(CMSG_DATA(item), header + 1, data_size);
        used = MINIMUM(used + CMSG_SPACE(data_size), message->msg_controllen);
    }
    message->msg_controllen = used;
}

static int blocking_descriptor(int fd, int flags) { return flags & (MSG_DONTWAIT | MSG_OOB | MSG_ERRQUEUE) ? -1 : fd; }

/* The host's sendto serves the plain case, so that a grate sees the call that it expects. */
static int send_once(int fd, const struct host_message *message, struct host_vector *vectors, int flags, enum wait_flags waiting) {
    int watched = blocking_descriptor(fd, flags);
    if (message->vector_count != 1 || message->control_size > 0) {
        return blocking_host(waiting, watched, POLLOUT, HOST_SENDMSG, fd, host_address(message), flags);
    }
    return blocking_host(waiting, watched, POLLOUT, HOST_SENDTO, fd, vectors->address, vectors->size, flags, message->name, message->name_size);
}

static int send_message(int fd, const struct msghdr *message, int flags) {
    if (message->msg_iovlen > IOV_MAX) return -EMSGSIZE;
    struct host_vector vectors[message->msg_iovlen + 1];
    struct sockaddr_storage address;
    _Alignas(uint64_t) char control[LARGEST_CONTROL];
    bool has_name = message->msg_name && message->msg_namelen > 0;
    int size = translate_vectors(message->msg_iov, message->msg_iovlen, vectors), control_size = control_to_host(message, control);
    int error = size < 0 ? size : control_size < 0 ? control_size : has_name ? address_to_host(message->msg_name, message->msg_namelen, &address) : 0;
    if (error) return error;

    socklen_t name_size = !has_name ? 0 : address.ss_family == AF_UNIX ? address_size(&address) : message->msg_namelen;
    struct host_message translated = {has_name ? host_address(&address) : 0, name_size, host_address(vectors),
                                      message->msg_iovlen, control_size ? host_address(control) : 0, control_size};
    struct thread *self = current_thread();
    for (int sent = 0;;) {
        struct progress progress = note_progress(self);
        int outcome = send_once(fd, &translated, vectors, flags | MSG_NOSIGNAL, sent ? RESTARTABLE : RESTARTABLE | CANCELLABLE);
        if (outcome < 0) return sent ?: flags & MSG_NOSIGNAL ? outcome : signal_broken_pipe(outcome);
        sent += outcome;
        if (sent == size || !was_cut_short_for_nothing(self, progress)) return sent;
        cut_vectors(vectors, message->msg_iovlen, outcome, size - sent);
        translated.control_size = 0;
    }
}

static int receive_message(int fd, struct msghdr *message, int flags) {
    if (message->msg_iovlen > IOV_MAX) return -EMSGSIZE;
    struct host_vector vectors[message->msg_iovlen + 1];
    struct sockaddr_storage sender = {0};
    _Alignas(uint64_t) char control[LARGEST_CONTROL];
    int size = translate_vectors(message->msg_iov, message->msg_iovlen, vectors);
    if (size < 0) return size;
    struct host_message translated = {host_address(&sender), sizeof sender, host_address(vectors), message->msg_iovlen,
                                      host_address(control), message->msg_controllen ? sizeof control : 0};
    int count = blocking_host(RESTARTABLE | CANCELLABLE, blocking_descriptor(fd, flags), POLLIN, HOST_RECVMSG, fd, host_address(&translated), flags);
    if (count < 0) return count;
    if (message->msg_name) {
        memcpy(message->msg_name, &sender, MINIMUM(message->msg_namelen, translated.name_size));
        message->msg_namelen = translated.name_size;
    }
    message->msg_flags = translated.flags;
    control_from_host(control, translated.control_size, message);
    return count;
}

ssize_t sendmsg(int fd, const struct msghdr *message, int flags) { return with_errno(send_message(fd, message, flags)); }
ALSO_NAMED(sendmsg, __sendmsg64);

ssize_t recvmsg(int fd, struct msghdr *message, int flags) { return with_errno(receive_message(fd, message, flags)); }
ALSO_NAMED(recvmsg, __recvmsg64);

static ssize_t send_bytes(int fd, const void *buffer, size_t size, int flags, const struct sockaddr *address, socklen_t address_size) {
    struct iovec vector = {(void *)buffer, MINIMUM(size, INT_MAX)};
    return with_errno(send_message(fd, &(struct msghdr){(void *)address, address_size, &vector, 1}, flags));
}

ssize_t sendto(int fd, const void *buffer, size_t size, int flags, __CONST_SOCKADDR_ARG address, socklen_t address_size) {
    return send_bytes(fd, buffer, size, flags, address.__sockaddr__, address_size);
}

ssize_t send(int fd, const void *buffer, size_t size, int flags) { return send_bytes(fd, buffer, size, flags, NULL, 0); }

/* The host's recvfrom cuts the sender's address short. */
static int receive_once(int fd, struct host_vector *room, int flags, struct sockaddr_storage *sender, enum wait_flags waiting) {
    int watched = blocking_descriptor(fd, flags);
    if (!sender) return blocking_host(waiting, watched, POLLIN, HOST_RECVFROM, fd, room->address, room->size, flags, 0, 0);
    struct host_message message = {host_address(sender), sizeof *sender, host_address(room), 1};
    return blocking_host(waiting, watched, POLLIN, HOST_RECVMSG, fd, host_address(&message), flags);
}

static ssize_t receive_bytes(int fd, void *buffer, size_t size, int flags, struct sockaddr *address, socklen_t *address_size) {
    struct sockaddr_storage sender = {0};
    struct thread *self = current_thread();
    size = MINIMUM(size, INT_MAX);
    for (size_t received = 0;;) {
        struct progress progress = note_progress(self);
        struct host_vector rest = {host_address(buffer) + received, size - received};
        enum wait_flags waiting = received ? RESTARTABLE : RESTARTABLE | CANCELLABLE;
        int count = receive_once(fd, &rest, flags, address || flags & MSG_WAITALL ? &sender : NULL, waiting);
        if (count < 0) return with_errno(received ? (int)received : count);
        received += count;
        bool wants_more = (flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL && count > 0 && received < size && sender.ss_family == AF_UNSPEC;
        if (wants_more && was_cut_short_for_nothing(self, progress)) continue;
        address_from_host(&sender, address, address_size);
        return received;
    }
}

ssize_t recvfrom(int fd, void *buffer, size_t size, int flags, __SOCKADDR_ARG address, socklen_t *address_size) {
    return receive_bytes(fd, buffer, size, flags, address.__sockaddr__, address_size);
}

ssize_t recv(int fd, void *buffer, size_t size, int flags) { return receive_bytes(fd, buffer, size, flags, NULL, NULL); }

int sendmmsg(int fd, struct mmsghdr *messages, unsigned count, int flags) {
    for (unsigned index = 0; index < count; index++) {
        int sent = send_message(fd, &messages[index].msg_hdr, flags);
        if (sent < 0) return index ?: with_errno(sent);
        messages[index].msg_len = sent;
    }
    return count;
}
ALSO_NAMED(sendmmsg, __sendmmsg64);

/* poll, select, epoll and local sockets. */
#include "check.h"

#include <net/if.h>
#include <arpa/inet.h>
#include <netdb.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>

static void polling(void) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    long long start = now_ms();
    CHECK(poll(NULL, 0, 20) == 0 && select(0, NULL, NULL, NULL, &(struct timeval){0, 20000}) == 0 && now_ms() - start >= 40);
    struct pollfd entries[] = {{ends[0], POLLIN}, {ends[1], POLLIN}, {ends[1], POLLOUT}, {dup(ends[1]), POLLOUT}, {-1}, {2000}, {900}};
    CHECK(poll(entries, 7, -1) == 4 && !entries[0].revents && !entries[1].revents && entries[2].revents == POLLOUT);
    CHECK(entries[3].revents == POLLOUT && entries[5].revents == POLLNVAL && entries[6].revents == POLLNVAL);

    fd_set reads;
    FD_ZERO(&reads);
    FD_SET(ends[0], &reads);
    CHECK(write(ends[1], "x", 1) == 1 && select(ends[0] + 1, &reads, NULL, NULL, NULL) == 1 && FD_ISSET(ends[0], &reads));
}

static void epoll_keeps_data(void) {
    int ends[2], poller = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event found[2];
    CHECK(pipe(ends) == 0);
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &(struct epoll_event){EPOLLIN | EPOLLET, {.u64 = 0x1122334455667788}}) == 0);
    CHECK(epoll_wait(poller, found, 2, 10) == 0 && write(ends[1], "x", 1) == 1);
    CHECK(poll(&(struct pollfd){poller, POLLIN}, 1, 1000) == 1);
    CHECK(epoll_wait(dup(poller), found, 2, -1) == 1 && found->data.u64 == 0x1122334455667788 && found->events == EPOLLIN);
    CHECK(epoll_wait(poller, found, 2, 0) == 0);
    FAILS_WITH(EINVAL, epoll_ctl(ends[1], EPOLL_CTL_DEL, ends[0], NULL));
    FAILS_WITH(EBADF, epoll_ctl(900, EPOLL_CTL_DEL, ends[0], NULL));
}

static void local_names_are_relative_to_our_directory(void) {
    struct sockaddr_un address = {AF_UNIX, "socket"}, peer;
    socklen_t size = sizeof peer;
    int listener = socket(AF_UNIX, SOCK_STREAM, 0), client = socket(AF_UNIX, SOCK_STREAM, 0);
    if (fork() == 0) _exit(chdir("/"));
    wait(NULL);
    CHECK(bind(listener, (void *)&address, sizeof address) == 0 && listen(listener, 1) == 0 && access("socket", F_OK) == 0);
    CHECK(connect(client, (void *)&address, sizeof address) == 0);
    int server = accept(listener, (void *)&peer, &size);
    CHECK(server >= 0 && size == sizeof peer.sun_family);
    size = sizeof peer;
    CHECK(getsockname(listener, (void *)&peer, &size) == 0 && access(peer.sun_path, F_OK) == 0 && strstr(peer.sun_path, "socket"));
    struct sockaddr_un same;
    size = sizeof same;
    CHECK(getpeername(client, (void *)&same, &size) == 0 && strcmp(same.sun_path, peer.sun_path) == 0);
    size = sizeof same;
    CHECK(getsockname(server, (void *)&same, &size) == 0 && strcmp(same.sun_path, peer.sun_path) == 0);

    char text[8] = "";
    CHECK(sendmsg(client, &(struct msghdr){NULL, 0, (struct iovec[]){{"ab", 2}, {"c", 1}}, 2}, 0) == 3);
    CHECK(recvmsg(server, &(struct msghdr){NULL, 0, &(struct iovec){text, 7}, 1}, 0) == 3 && strcmp(text, "abc") == 0);
    CHECK(setsockopt(server, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 20000}, sizeof(struct timeval)) == 0);
    FAILS_WITH(EAGAIN, recv(server, text, 1, 0));
    close(server);
    FAILS_WITH(EPIPE, send(client, "x", 1, MSG_NOSIGNAL));
}

static void loopback_peers_have_addresses(void) {
    struct addrinfo *found;
    CHECK(getaddrinfo("127.0.0.1", "0", &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found) == 0);
    struct sockaddr_in address, peer = {0};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(listener, found->ai_addr, found->ai_addrlen) == 0 && listen(listener, 1) == 0);
    CHECK(getsockname(listener, (void *)&address, &size) == 0 && connect(client, (void *)&address, size) == 0);
    CHECK(accept4(listener, (void *)&peer, &size, SOCK_CLOEXEC) >= 0 && size == sizeof peer && peer.sin_addr.s_addr == htonl(INADDR_LOOPBACK));
}

static void datagrams_name_their_sender(void) {
    struct sockaddr_un own = {AF_UNIX, "a-name-longer-than-sixteen-bytes"}, sender;
    socklen_t size = sizeof sender;
    int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
    CHECK(bind(fd, (void *)&own, sizeof own) == 0 && sendto(fd, "x", 1, 0, (void *)&own, sizeof own) == 1);
    CHECK(recvfrom(fd, &(char){0}, 1, 0, (void *)&sender, &size) == 1 && strstr(sender.sun_path, own.sun_path));
}

static void interfaces_have_names(void) {
    char name[IF_NAMESIZE];
    int next_descriptor = dup(0);
    close(next_descriptor);
    CHECK(if_indextoname(if_nametoindex("lo"), name) && strcmp(name, "lo") == 0);
    CHECK(if_nametoindex("absent") == 0 && errno == ENODEV);
    CHECK(dup(0) == next_descriptor);
}

int main(void) {
    RUN(polling);
    RUN(epoll_keeps_data);
    RUN(local_names_are_relative_to_our_directory);
    RUN(loopback_peers_have_addresses);
    RUN(datagrams_name_their_sender);
    RUN(interfaces_have_names);
}

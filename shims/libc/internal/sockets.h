/* Socket addresses. The host ignores the length of one that it is given, reads and writes as much
   as the family can have, and finds a local name from its own working directory. */
#pragma once
#include <sys/socket.h>

#include "descriptors.h"

BEGIN_PRIVATE
int address_to_host(const struct sockaddr *address, socklen_t size, struct sockaddr_storage *result);
socklen_t address_size(const struct sockaddr_storage *address);
/* Either of the last two may be null. */
void address_from_host(const struct sockaddr_storage *found, struct sockaddr *address, socklen_t *size);

/* socket/names.c */
void remember_binding(int fd, const struct sockaddr_storage *address);
int find_peer(int fd, struct sockaddr_storage *peer);
END_PRIVATE

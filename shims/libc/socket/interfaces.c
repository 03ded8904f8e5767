/* Network interfaces. The host has none of their ioctls, but glibc can list them over netlink. */
#include "base.h"

#include <net/if.h>
#include <unistd.h>

/* The descriptor is the first member of glibc's handle. */
void __netlink_close(int *handle) {
    int error = errno;
    close(*handle);
    errno = error;
}

unsigned if_nametoindex(const char *name) {
    struct if_nameindex *all = if_nameindex(), *each = all;
    if (!all) return 0;
    while (each->if_name && strcmp(each->if_name, name) != 0) each++;
    unsigned index = each->if_index;
    if_freenameindex(all);
    if (index == 0) errno = ENODEV;
    return index;
}

char *if_indextoname(unsigned index, char name[IF_NAMESIZE]) {
    struct if_nameindex *all = if_nameindex(), *each = all;
    if (!all) return NULL;
    while (each->if_name && each->if_index != index) each++;
    char *found = each->if_name ? strncpy(name, each->if_name, IF_NAMESIZE) : NULL;
    if_freenameindex(all);
    if (!found) errno = ENXIO;
    return found;
}

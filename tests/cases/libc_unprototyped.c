/* Variadic functions of the C library get their last argument although they have no prototype. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wpragmas"
#pragma GCC diagnostic ignored "-Wdeprecated-non-prototype"
int open(), fcntl();
enum { CREATE_FOR_WRITING = 0101, DUPLICATE = 0 };

int main(void) {
    struct stat status;
    umask(022);
    int file = open("made", CREATE_FOR_WRITING, 0644);
    fstat(file, &status);
    unlink("made");
    volatile int lowest = 20;
    printf("%o %d\n", status.st_mode & 0777, fcntl(file, DUPLICATE, lowest));
}

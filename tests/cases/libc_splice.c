/* splice moves bytes into a pipe and out of one. */
#include "check.h"

static void a_file_goes_through_a_pipe(void) {
    int ends[2], from = fileno(tmpfile()), to = fileno(tmpfile());
    CHECK(pipe(ends) == 0 && write(from, "0123456789", 10) == 10);
    off64_t read_at = 2, write_at = 1;
    CHECK(splice(from, &read_at, ends[1], NULL, 5, 0) == 5 && read_at == 7 && lseek(from, 0, SEEK_CUR) == 10);
    CHECK(splice(ends[0], NULL, to, &write_at, 100, 0) == 5 && write_at == 6);
    char text[8] = "";
    CHECK(read(to, text, sizeof text) == 6 && strcmp(text + 1, "23456") == 0);

    FAILS_WITH(EAGAIN, splice(ends[0], NULL, to, NULL, 1, SPLICE_F_NONBLOCK));
    FAILS_WITH(ESPIPE, splice(ends[0], &read_at, to, NULL, 1, 0));
    FAILS_WITH(EINVAL, splice(from, NULL, to, NULL, 1, 0));
    FAILS_WITH(EBADF, splice(ends[1], NULL, to, NULL, 1, 0));
    close(ends[1]);
    CHECK(splice(ends[0], NULL, to, NULL, 1, 0) == 0);
}

int main(void) { RUN(a_file_goes_through_a_pipe); }

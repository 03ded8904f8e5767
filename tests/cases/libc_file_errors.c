/* Calls on files that end in an error, which programs go by. */
#include "check.h"

#include <sys/xattr.h>

static void attributes_are_at_most_unsupported(void) {
    CHECK(symlink("absent", "link") == 0);
    CHECK(llistxattr("link", NULL, 0) >= 0 || errno == ENOTSUP);
    FAILS_WITH(ENOENT, getxattr("link", "user.name", NULL, 0));
    FAILS_WITH(EBADF, flistxattr(-1, NULL, 0));
    unlink("link");
}

static void a_missing_folder_shows_before_a_final_dot(void) {
    int here = open(".", O_RDONLY);
    CHECK(mkdir("present", 0700) == 0);
    FAILS_WITH(ENOENT, renameat(here, "present", here, "absent/."));
    FAILS_WITH(EBUSY, renameat(here, "present/.", here, "other"));
}

static void a_deleted_working_folder_has_no_path(void) {
    CHECK(chdir("present") == 0 && rmdir("../present") == 0);
    CHECK(getcwd(NULL, 0) == NULL && errno == ENOENT);
}

int main(void) {
    RUN(attributes_are_at_most_unsupported);
    RUN(a_missing_folder_shows_before_a_final_dot);
    RUN(a_deleted_working_folder_has_no_path);
}

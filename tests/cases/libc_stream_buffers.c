/* A stream is buffered from its first write, in the way that was asked for, and keeps its bytes in order. */
#include <stdio.h>
#include <stdio_ext.h>
#include <string.h>
#include <sys/stat.h>

static long size_on_disk(FILE *file) {
    struct stat status;
    fstat(fileno(file), &status);
    return status.st_size;
}

static void report_sizes(const char *name, int mode) {
    FILE *file = tmpfile();
    if (mode != _IOFBF) setvbuf(file, NULL, mode, 0);
    printf("%s:", name);
    const char *pieces[] = {"one", " line\nand", " more\n"};
    for (int index = 0; index < 3; index++) {
        fputs(pieces[index], file);
        printf(" %ld+%d", size_on_disk(file), (int)__fpending(file));
    }
    puts("");
    fclose(file);
}

static int keeps_order(int mode) {
    static char written[100000], read_back[sizeof written];
    for (size_t index = 0; index < sizeof written; index++) written[index] = index % 251;
    FILE *file = tmpfile();
    setvbuf(file, NULL, mode, BUFSIZ);
    size_t done = 0;
    for (size_t size = 1; done + size < sizeof written; size = size * 3 + 1) {
        putc(written[done++], file);
        done += fwrite(written + done, 1, size, file);
    }
    rewind(file);
    return fread(read_back, 1, sizeof read_back, file) == done && memcmp(read_back, written, done) == 0;
}

int main(void) {
    report_sizes("full", _IOFBF);
    report_sizes("line", _IOLBF);
    report_sizes("none", _IONBF);
    printf("in order: %d %d %d\n", keeps_order(_IOFBF), keeps_order(_IOLBF), keeps_order(_IONBF));

    FILE *file = tmpfile();
    char text[16] = "";
    fputs("abcdef", file);
    rewind(file);
    getc(file);
    fseek(file, 0, SEEK_CUR);
    fputs("XY", file);
    rewind(file);
    puts(fgets(text, sizeof text, file));
    return 0;
}

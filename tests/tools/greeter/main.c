void greet(const char *name);

int main(int argc, char **argv) {
    if (argc != 2) return 1;
    greet(argv[1]);
    return 0;
}

int stride = 10;
static __thread int calls = 1;
__thread int *pointer = &stride;

int count(void) { return calls += *pointer; }

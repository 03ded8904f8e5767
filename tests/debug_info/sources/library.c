// The place of a thread-local variable names a global, which the imports that we add push along.
_Thread_local int calls;
extern int report(int);

int count(int times) {
    for (int i = 0; i < times; i++) calls += report(calls);
    return calls;
}

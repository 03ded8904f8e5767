/* Lind's libc.a calls these for mutexes that use x86's transactional memory, and defines neither.
   No mutex can be of that kind, but without them pthread_mutex_trylock would not link. */
int __lll_trylock_elision(int *lock, short *count) { __builtin_trap(); }

int __lll_clocklock_elision(int *lock, short *count, int clock, const void *deadline, int is_private) { __builtin_trap(); }

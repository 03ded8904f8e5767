int nowhere(void);

int maybe_call(int does) { return does ? nowhere() : 5; }

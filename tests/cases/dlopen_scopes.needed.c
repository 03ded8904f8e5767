int everywhere(void) { return 2; }
int in_needed(void) { return 20; }

int initialised = 7;
int table[2], neighbour = 30;

int last_in_library(void) { return table[1] + neighbour; }

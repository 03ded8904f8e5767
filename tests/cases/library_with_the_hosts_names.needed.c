int memory = 4;

int signal_callback(int step) { return memory += step; }

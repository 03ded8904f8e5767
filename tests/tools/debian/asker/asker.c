#include <answer.h>
#include <stdio.h>

int main(void) { return printf("%d\n", answer()) < 0; }

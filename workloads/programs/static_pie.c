// compilers: a64-clang
// flags: -static-pie -fPIE
// expect: main->puts calls=1
#include <stdio.h>

static const char *volatile relocated = "relocated by its own start-up code";

int main(void) { return puts(relocated) < 0; }

// Keeps every call a real call, whatever the compiler can see.
#pragma once
#include <stdio.h>
#ifdef __clang__
#define OPAQUE __attribute__((noinline, disable_tail_calls))
#else
#define OPAQUE __attribute__((noipa))
#endif
#define TIMES(n) for (volatile int i = 0; i < (n); i = i + 1)
static volatile int sink;

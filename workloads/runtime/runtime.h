// What the freestanding programs have in place of a C library.
#pragma once
#include <stddef.h>
#include <stdint.h>

#define NOINLINE __attribute__((noinline, disable_tail_calls))

enum { SYS_READ = 63, SYS_WRITE = 64, SYS_SIGALTSTACK = 132, SYS_SIGACTION = 134, SYS_MUNMAP = 215, SYS_MMAP = 222 };

long system_call(long a, long b, long c, long d, long e, long f, long number);
void *memcpy(void *to, const void *from, size_t bytes);
void *memset(void *to, int value, size_t bytes);
void print(const char *text);
void print_number(long number);
int same_text(const char *a, const char *b);

// Code that has run and is then changed, in each way that a program can change it.
// compilers: a64-clang rv-clang
// prints: across pages: 1 2 1
// prints: by protection: 3 4
// prints: by mapping: 5 6
// prints: by writing its file: 7 8
// prints: after a fault: 9
// prints: by a handler: 10, after 1 signal
#include "common.h"
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = 4096, WORDS = PAGE / 4, WRITABLE = PROT_READ | PROT_WRITE, RUNNABLE = PROT_READ | PROT_EXEC };
#ifdef __aarch64__
enum : unsigned { NOP = 0xd503201f, RETURN = 0xd65f03c0, UNDEFINED = 1 };
static unsigned giving(unsigned value) { return 0xd2800000 | value << 5; }
#else
enum : unsigned { NOP = 0x13, RETURN = 0x8067, UNDEFINED = 0xc0001073 };
static unsigned giving(unsigned value) { return 0x513 | value << 20; }
#endif

static unsigned *fresh(void *place, int protection) {
  return mmap(place, 2 * PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS | (place ? MAP_FIXED : 0), -1, 0);
}

static void announce(unsigned *code) { __builtin___clear_cache((char *)code, (char *)(code + 2)); }
static void write_code(unsigned *code, unsigned value) { code[0] = giving(value), code[1] = RETURN, announce(code); }

// Often enough for it to be compiled.
OPAQUE static void show(unsigned *code) {
  TIMES(20000) sink = ((int (*)(void))code)();
  printf(" %d", sink);
}

static unsigned *code;
static void allow(int signal) { mprotect(code, PAGE, signal == SIGSEGV ? RUNNABLE : PROT_NONE); }

static volatile int patches;
static void patch(int signal) { patches = patches + (signal == SIGILL), write_code(code + 1, 10); }

int main(void) {
  printf("across pages:");
  code = fresh(0, WRITABLE | PROT_EXEC), code[WORDS - 1] = NOP, announce(code + WORDS - 1);
  TIMES(3) write_code(code + WORDS, 1 + i % 2), show(code + WORDS - 1);

  printf("\nby protection:");
  TIMES(2) mprotect(code, PAGE, WRITABLE), write_code(code, 3 + i), mprotect(code, PAGE, RUNNABLE), show(code);

  printf("\nby mapping:");
  TIMES(2) write_code(fresh(code, WRITABLE), 5 + i), mprotect(code, PAGE, RUNNABLE), show(code);

  printf("\nby writing its file:");
  int file = open("code", O_RDWR | O_CREAT | O_TRUNC, 0700);
  if (ftruncate(file, PAGE)) return 1;
  code = mmap(0, PAGE, RUNNABLE, MAP_SHARED, file, 0);
  TIMES(2) sink = pwrite(file, (unsigned[]){giving(7 + i), RETURN}, 8, 0), announce(code), show(code);

  printf("\nafter a fault:");
  write_code(code = fresh(0, WRITABLE), 9), signal(SIGSEGV, allow), show(code);

  printf("\nby a handler:");
  code = fresh(0, WRITABLE | PROT_EXEC), code[0] = NOP, code[1] = UNDEFINED, announce(code);
  signal(SIGILL, patch), show(code);
  printf(", after %d signal\n", patches);
}

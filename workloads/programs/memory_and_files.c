// compilers: a64-clang rv-clang
// flags: -pie -fPIE
// expect: main->generated_sum calls=1
#define _GNU_SOURCE
#include "common.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// Writes a function, calls it until it is hot, and then changes it.
OPAQUE long generated_sum(void) {
  unsigned *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  long sum = 0;
  for (unsigned value = 1; value < 4; value++) {
#ifdef __aarch64__
    code[0] = 0xd2800000 | value << 5, code[1] = 0xd65f03c0;
#else
    code[0] = 0x00000513 | value << 20, code[1] = 0x00008067;
#endif
    __builtin___clear_cache((char *)code, (char *)(code + 2));
    TIMES(20000) sum += ((long (*)(void))code)();
  }
  return sum;
}

int main(void) {
  char text[8] = "";
  char *grown = realloc(memset(malloc(1 << 20), 3, 1 << 20), 1 << 24);
  printf("a moved block holds %d\n", grown[(1 << 20) - 1]);

  int file = open("scratch", O_RDWR | O_CREAT | O_TRUNC, 0600);
  if (write(file, "abcdef", 6) != 6) return 2;
  char *mapped = mmap(0, 6, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  mapped[1] = 'X';
  munmap(mapped, 6);
  struct stat status;
  if (pread(file, text, 6, 0) != 6 || stat("scratch", &status) || unlink("scratch")) return 3;
  printf("%s, %ld bytes\n", text, (long)status.st_size);

  struct statx extended;
  int large = open("large", O_RDWR | O_CREAT | O_TRUNC, 0600);
  if (pwrite(large, "z", 1, 1 << 20) != 1 || statx(large, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &extended)) return 4;
  char *view = mmap(0, (1 << 20) + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE, large, 0);
  view[1 << 20]--;
  if (pread(large, text, 1, 1 << 20) != 1 || unlink("large")) return 5;
  printf("%c in memory, %c in a file of %ld bytes, mode %o\n", view[1 << 20], text[0], (long)extended.stx_size, extended.stx_mode);

  double (*root)(double) = (double (*)(double))dlsym(dlopen("libm.so.6", RTLD_NOW), "cbrt");
  printf("%.4f %ld %d\n", root(10), generated_sum(), sink);
}

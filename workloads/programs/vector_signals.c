// compilers: rv-clang
// prints: 3 elements of 32 bits, sum 15
// Linux keeps the vector state across a handler, which QEMU 10.0 does not.
#include "common.h"
#include <signal.h>
#include <sys/mman.h>

static char *page;

static void unprotect(int signal) {
  (void)signal, mprotect(page, 4096, PROT_READ | PROT_WRITE);
  __asm__ volatile("vsetivli zero, 9, e8, m2, ta, ma\n vmv.v.i v8, 1" ::: "v8", "v9", "vl", "vtype");
}

int main(void) {
  long length, type, sum;
  page = mmap(0, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  signal(SIGSEGV, unprotect);
  __asm__ volatile(
      "vsetivli zero, 3, e32, m1, ta, ma\n vmv.v.i v8, 5\n vmv.v.i v9, 0\n sd zero, (%3)\n"
      "csrr %0, vl\n csrr %1, vtype\n vredsum.vs v9, v8, v9\n vmv.x.s %2, v9"
      : "=&r"(length), "=&r"(type), "=&r"(sum)
      : "r"(page)
      : "v8", "v9", "vl", "vtype", "memory");
  printf("%ld elements of %d bits, sum %ld\n", length, 8 << (type >> 3 & 7), sum);
}

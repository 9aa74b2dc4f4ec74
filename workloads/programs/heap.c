// compilers: a64-clang rv-clang
// It is static, because QEMU sometimes leaves a position-independent program no room for its break.
#include "common.h"
#include <string.h>
#include <unistd.h>

int main(void) {
  char *heap = sbrk(8192);
  memset(heap, 1, 8192);
  if (brk(heap) || sbrk(8192) != heap) return 1;
  printf("regained memory holds %d %d\n", heap[5000], sink);
}

#include "runtime.h"

typedef uint64_t __attribute__((aligned(1), may_alias)) word;

// The loops are kept scalar, so that they are legal in any mode and add no vector work to a profile.
void *memcpy(void *to, const void *from, size_t bytes) {
  volatile char *out = to;
  const char *in = from;
  for (; bytes >= 8; bytes -= 8, out += 8, in += 8) *(volatile word *)out = *(const word *)in;
  while (bytes--) *out++ = *in++;
  return to;
}

void *memset(void *to, int value, size_t bytes) {
  for (volatile char *out = to; bytes--;) *out++ = (char)value;
  return to;
}

void print(const char *text) {
  long length = 0;
  while (((const volatile char *)text)[length]) length++;
  system_call(1, (long)text, length, 0, 0, 0, SYS_WRITE);
}

void print_number(long number) {
  char digits[24], *first = digits + sizeof digits;
  unsigned long left = number < 0 ? -(unsigned long)number : (unsigned long)number;
  *--first = 0;
  *--first = '\n';
  do *--first = (char)('0' + left % 10);
  while (left /= 10);
  if (number < 0) *--first = '-';
  print(first);
}

int same_text(const char *a, const char *b) {
  while (*a && *a == *b) a++, b++;
  return *a == *b;
}

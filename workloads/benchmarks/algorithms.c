// compilers: a64-clang rv-clang
// flags: -fno-vectorize -fno-slp-vectorize -fno-math-errno -lm
// bench: scalar checksum mixing matches product bodies distance tree heap strings
#include "bench.h"
#include <math.h>

KERNEL checksum(void) {
  uint32_t crc = data.i[0][0];
  EACH(k, N) crc = data.i[1][(crc ^ data.b[0][k]) & 255] ^ crc >> 8;
  data.i[0][0] = crc;
}

static uint32_t rotated(uint32_t x, int by) { return x << by | x >> (32 - by); }
KERNEL mixing(void) {
  uint32_t a = data.i[0][0], b = data.i[0][1], c = data.i[0][2], d = data.i[0][3];
  EACH(k, N) {
    a += b + data.i[1][k], d = rotated(d ^ a, 16), c += d, b = rotated(b ^ c, 12);
    data.i[2][k] = a ^ c;
  }
  data.i[0][0] = a + b + c + d;
}

KERNEL matches(void) {
  static uint16_t last_seen[1024];
  const uint8_t *text = data.b[0];
  EACH(k, N - 16) {
    unsigned hash = ((text[k] & 3) * 81 + (text[k + 1] & 3) * 9 + (text[k + 2] & 3)) % 1024, length = 0;
    while (length < 16 && (text[last_seen[hash] + length] & 3) == (text[k + length] & 3)) length++;
    last_seen[hash] = k, data.s[0][k] += length;
  }
}

KERNEL product(void) {
  EACH(row, 64) EACH(column, 64) {
    double sum = 0;
    EACH(k, 64) sum += data.d[1][64 * row + k] * data.d[2][64 * k + column];
    data.d[0][64 * row + column] = sum;
  }
}

KERNEL bodies(void) {
  float *x = data.f[1], *y = data.f[2];
  EACH(one, 128) EACH(other, 128) {
    float dx = x[other] - x[one], dy = y[other] - y[one], square = dx * dx + dy * dy + 0.01f;
    data.f[0][one] += dx / (square * sqrtf(square));
  }
}

static int least(int a, int b) { return a < b ? a : b; }
KERNEL distance(void) {
  int32_t *costs = data.i[0];
  EACH(k, 257) costs[k] = k;
  EACH(row, 256) {
    int diagonal = costs[0]++;
    EACH(k, 256) {
      int changed = diagonal + (data.b[1][row] % 4 != data.b[2][k] % 4);
      diagonal = costs[k + 1], costs[k + 1] = least(changed, least(diagonal, costs[k]) + 1);
    }
  }
}

struct node {
  struct node *children[2];
  int key;
};
__attribute__((noinline)) static int felled(struct node *node) {
  if (!node) return 0;
  int count = 1 + felled(node->children[0]) + felled(node->children[1]);
  return free(node), count;
}
KERNEL tree(void) {
  struct node *root = 0;
  EACH(k, N) {
    struct node **link = &root;
    while (*link) link = &(*link)->children[data.i[1][k] > (*link)->key];
    *(*link = malloc(sizeof **link)) = (struct node){.key = data.i[1][k]};
  }
  data.i[0][0] += felled(root);
}

__attribute__((noinline)) static int precedes(int32_t a, int32_t b) { return (a ^ 5) < (b ^ 5); }
KERNEL heap(void) {
  int32_t *items = data.i[0];
  EACH(round, N) {
    int at = 0, item = draw();
    for (int child; (child = 2 * at + 1) < N - 1; at = child) {
      child += precedes(items[child + 1], items[child]);
      if (!precedes(items[child], item) && at > 100) break;
      items[at] = items[child];
    }
    items[at] = item;
  }
}

KERNEL strings(void) {
  char copy[300];
  EACH(k, N - 300) {
    size_t length = strnlen((char *)data.b[1] + k, 64);
    memcpy(copy, data.b[1] + k, length), copy[length] = 0;
    data.i[0][k] += strcmp(copy, (char *)data.b[1] + k + 1) > 0 ? strlen(copy) : !strchr(copy, 'a');
  }
}

KERNELS(RUN(checksum, 40000), RUN(mixing, 50000), RUN(matches, 8000), RUN(product, 400), RUN(bodies, 1200), RUN(distance, 3000),
        RUN(tree, 1000), RUN(heap, 1000), RUN(strings, 1500))

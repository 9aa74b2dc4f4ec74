// compilers: a64-clang++ rv-clang++
// flags: -pie -fPIE
// expect: main->shapes::outer calls=40
// expect: shapes::outer->shapes::inner calls=40
// expect: main->afterwards calls=40
// expect: main->printf calls=3
#include "common.h"
#include <stdexcept>

namespace shapes {
struct Guard {
  ~Guard() { sink = sink + 1; }
};
OPAQUE void inner(int n) {
  if (n % 2) throw std::runtime_error("odd");
}
OPAQUE void outer(int n) {
  Guard guard;
  inner(n);
}
}  // namespace shapes

OPAQUE void afterwards() { sink = sink + 1; }

int main() {
  int caught = 0;
  TIMES(40) {
    try {
      shapes::outer(i);
    } catch (const std::exception &) {
      caught++;
    }
    afterwards();
  }
  TIMES(3) printf("%d %d\n", caught, sink);
}

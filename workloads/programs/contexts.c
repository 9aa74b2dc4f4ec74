// compilers: a64-clang rv-clang
// expect: consume->use calls=1000
// expect: produce->make calls=1000
// expect: main->afterwards calls=1
// A coroutine, on a stack of its own.
#include "common.h"
#include <ucontext.h>

static ucontext_t consumer, producer;
static char stack[1 << 16];

OPAQUE void make(int n) { sink = n; }
OPAQUE long use(void) { return sink; }
OPAQUE void afterwards(long sum) { printf("%ld\n", sum); }

OPAQUE void produce(void) {
  TIMES(1000) {
    make(i);
    swapcontext(&producer, &consumer);
  }
}

OPAQUE long consume(void) {
  long sum = 0;
  TIMES(1000) {
    swapcontext(&consumer, &producer);
    sum += use();
  }
  swapcontext(&consumer, &producer);
  return sum;
}

int main(void) {
  getcontext(&producer);
  producer.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  producer.uc_link = &consumer;
  makecontext(&producer, produce, 0);
  afterwards(consume());
}

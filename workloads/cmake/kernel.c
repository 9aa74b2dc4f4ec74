static volatile int sink;

__attribute__((noinline)) static void STEP(void) { sink++; }

int kernel(int size) {
  for (int i = 0; i < size; i++) STEP();
  return sink;
}

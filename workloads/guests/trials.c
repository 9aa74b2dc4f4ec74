// compilers: a64-clang rv-clang
// Runs the single instructions that standard input describes, each on its own state, and writes the states back.
// `differential/trial.rs` defines the records.
#include "runtime.h"

struct trial {
  uint32_t word, signal;
  uint32_t vector_bytes, matrix_bytes, window_bytes, repeats;
  uint64_t registers[72];
  uint8_t data[];
};

enum { MEMORY = 0x40000000, MEMORY_BYTES = 1 << 18, CODE = 0x50000000, BUFFER = 0x60000000, BUFFER_BYTES = 1 << 27 };

void run_trial(struct trial *trial, void *code);
static struct trial *volatile running;

#ifdef __aarch64__
enum { PC = 55, RETURN = (int)0xd65f03c0 };
#else
enum { PC = 22, RETURN = 0x00008067 };
#endif

static void on_fault(int signal, void *info, uint64_t *context) {
  (void)info;
  running->signal = signal;
  context[PC] += 4;
}

static void *map(long address, long bytes, long protection) {
  return (void *)system_call(address, bytes, protection, 0x32, -1, 0, SYS_MMAP);
}

static struct trial *after(struct trial *trial) {
  return (struct trial *)(trial->data + trial->vector_bytes + trial->matrix_bytes + trial->window_bytes);
}

static long read_up_to(char *start, long bytes) {
  char *end = start;
  for (long got; (got = system_call(0, (long)end, start + bytes - end, 0, 0, 0, SYS_READ)) > 0;) end += got;
  return end - start;
}

// Runs copies of each instruction as it arrives, and answers with one byte: the signal that it raised.
static int serve_timings(struct trial *trial, uint32_t *code) {
  enum { COPIES = 64 };
  while (read_up_to((char *)trial, sizeof *trial) == sizeof *trial) {
    read_up_to((char *)trial->data, (char *)after(trial) - (char *)trial->data);
    if (code[0] != trial->word) {
      code += COPIES + 1;
      for (int i = 0; i <= COPIES; i++) ((volatile uint32_t *)code)[i] = i < COPIES ? trial->word : RETURN;
    }
    running = after(trial);
    for (uint32_t i = 0; i < trial->repeats; i++) {
      memcpy(running, trial, (char *)running - (char *)trial);
      run_trial(running, code);
    }
    system_call(1, (long)&running->signal, 1, 0, 0, 0, SYS_WRITE);
  }
  return 0;
}

int main(int count, char **arguments) {
  // Far from any stack pointer that a trial may hold, since a signal finding one there would write below it.
  long stack[] = {(long)map(0x35a5a0000, 1 << 18, 3), 0, 1 << 18};
  long action[] = {(long)on_fault, 0x08000004, 0, 0};
  system_call((long)stack, 0, 0, 0, 0, 0, SYS_SIGALTSTACK);
  for (int signal = 4; signal < 12; signal++) system_call(signal, (long)action, 0, 8, 0, 0, SYS_SIGACTION);

  uint64_t *memory = map(MEMORY, MEMORY_BYTES, 3);
  for (long i = 0; i < MEMORY_BYTES / 8; i++) ((volatile uint64_t *)memory)[i] = i * 0x9e3779b97f4a7c15;
  char *buffer = map(BUFFER, BUFFER_BYTES, 3);
  uint32_t *code = map(CODE, 1 << 24, 7), *slot = code;
  if (count > 1 && same_text(arguments[1], "time")) return serve_timings((void *)buffer, code);

  char *end = buffer + read_up_to(buffer, BUFFER_BYTES);
  for (struct trial *trial = (void *)buffer; (char *)trial < end; trial = after(trial)) {
    *slot++ = trial->word;
    for (uint32_t left = trial->repeats; left; left--) *slot++ = *((volatile uint32_t *)after(trial) - left);
    *slot++ = RETURN;
  }
  for (struct trial *trial = (void *)buffer; (char *)trial < end; code += 2 + trial->repeats, trial = after(trial)) {
    char *window = (char *)memory + (MEMORY_BYTES - trial->window_bytes) / 2, *saved = (char *)after(trial) - trial->window_bytes;
    memcpy(window, saved, trial->window_bytes);
    run_trial(running = trial, code);
    memcpy(saved, window, trial->window_bytes);
  }
  for (long sent; buffer < end && (sent = system_call(1, (long)buffer, end - buffer, 0, 0, 0, SYS_WRITE)) > 0;) buffer += sent;
  return 0;
}

// Loads the whole state, calls the instruction, and stores the state. The link register is the only one to spare.
#ifdef __aarch64__
__asm__(
    ".macro each_register op\n"
    "  add x1, x30, #600\n"
    "  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
    "    \\op z\\n, [x1, #\\n, mul vl]\n"
    "  .endr\n"
    "  addvl x1, x1, #16\n addvl x1, x1, #16\n"
    "  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
    "    \\op p\\n, [x1, #\\n, mul vl]\n"
    "  .endr\n"
    "  ldp w2, w3, [x30, #8]\n"
    "  cbz w3, 2f\n"
    "  add x2, x2, x30\n add x2, x2, #600\n"
    "  \\op zt0, [x2]\n add x2, x2, #64\n"
    "  rdsvl x3, #1\n mov w12, #0\n"
    "1: \\op za[w12, 0], [x2]\n add x2, x2, x3\n add w12, w12, #1\n cmp w12, w3\n b.lo 1b\n"
    "2:\n"
    ".endm\n"
    ".macro each_x op\n"
    "  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29\n"
    "    \\op x\\n, [x30, #24 + 8 * \\n]\n"
    "  .endr\n"
    ".endm\n"
    ".macro each_saved op\n"
    "  \\op x19, x20, [x2]\n \\op x21, x22, [x2, #16]\n \\op x23, x24, [x2, #32]\n \\op x25, x26, [x2, #48]\n"
    "  \\op x27, x28, [x2, #64]\n \\op x29, x30, [x2, #80]\n \\op d8, d9, [x2, #96]\n \\op d10, d11, [x2, #112]\n"
    "  \\op d12, d13, [x2, #128]\n \\op d14, d15, [x2, #144]\n"
    ".endm\n"
    ".lcomm saved, 176\n"
    ".text\n.globl run_trial\n.type run_trial, %function\nrun_trial:\n"
    "  adrp x2, saved\n add x2, x2, :lo12:saved\n each_saved stp\n"
    "  mov x3, sp\n stp x3, x0, [x2, #160]\n"
    "  mov x30, x0\n str x1, [x30, #24 + 8 * 30]\n"
    "  ldr x4, [x30, #24 + 8 * 35]\n msr SVCR, x4\n"
    "  tbnz x4, #0, 3f\n"
    "  add x1, x30, #600\n addvl x1, x1, #16\n addvl x1, x1, #18\n ldr p0, [x1]\n wrffr p0.b\n"
    "3: each_register ldr\n"
    "  ldp x0, x1, [x30, #24 + 8 * 31]\n mov sp, x0\n msr NZCV, x1\n"
    "  ldp x0, x1, [x30, #24 + 8 * 33]\n msr FPCR, x0\n msr FPSR, x1\n"
    "  clrex\n each_x ldr\n ldr x30, [x30, #24 + 8 * 30]\n"
    "  blr x30\n"
    "  adrp x30, saved + 168\n ldr x30, [x30, :lo12:saved + 168]\n"
    "  each_x str\n"
    "  mov x0, sp\n mrs x1, NZCV\n stp x0, x1, [x30, #24 + 8 * 31]\n"
    "  mrs x0, FPCR\n mrs x1, FPSR\n stp x0, x1, [x30, #24 + 8 * 33]\n"
    "  each_register str\n"
    "  mrs x4, SVCR\n tbnz x4, #0, 4f\n"
    "  rdffr p0.b\n str p0, [x1, #16, mul vl]\n"
    "4: smstop\n msr FPCR, xzr\n"
    "  adrp x2, saved\n add x2, x2, :lo12:saved\n each_saved ldp\n"
    "  ldr x3, [x2, #160]\n mov sp, x3\n ret\n");
#else
__asm__(
    ".macro each_register x, f, v\n"
    "  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
    "    \\f f\\n, 24 + 8 * (32 + \\n)(ra)\n"
    "  .endr\n"
    "  addi t0, ra, 600\n csrr t1, vlenb\n slli t1, t1, 3\n"
    "  .irp n, 0,8,16,24\n \\v v\\n, (t0)\n add t0, t0, t1\n .endr\n"
    ".endm\n"
    ".macro each_x op\n"
    "  .irp n, 2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
    "    \\op x\\n, 24 + 8 * \\n(ra)\n"
    "  .endr\n"
    ".endm\n"
    ".macro each_saved op\n"
    "  lla t0, saved\n"
    "  .irp n, 1,2,3,4,8,9,18,19,20,21,22,23,24,25,26,27\n \\op x\\n, 8 * \\n(t0)\n .endr\n"
    ".endm\n"
    ".lcomm saved, 256\n"
    ".text\n.globl run_trial\n.type run_trial, %function\nrun_trial:\n"
    "  each_saved sd\n sd a0, 0(t0)\n"
    "  mv ra, a0\n sd a1, 32(ra)\n"
    "  vsetivli zero, 0, e8, m1, ta, ma\n each_register ld, fld, vl8r.v\n"
    "  ld t0, 24 + 8 * 64(ra)\n csrw fcsr, t0\n ld t0, 24 + 8 * 65(ra)\n csrw vcsr, t0\n"
    "  jal t0, configure\n"
    "  sc.d zero, zero, (ra)\n each_x ld\n ld ra, 32(ra)\n"
    "  jalr ra\n"
    "  ld ra, saved\n each_x sd\n"
    "  csrr t0, fcsr\n sd t0, 24 + 8 * 64(ra)\n csrr t0, vcsr\n sd t0, 24 + 8 * 65(ra)\n"
    "  csrr t0, vl\n sd t0, 24 + 8 * 66(ra)\n csrr t0, vtype\n sd t0, 24 + 8 * 67(ra)\n"
    "  csrrw t0, vstart, zero\n sd t0, 24 + 8 * 68(ra)\n"
    "  vsetivli zero, 0, e8, m1, ta, ma\n each_register sd, fsd, vs8r.v\n"
    "  csrw fcsr, zero\n each_saved ld\n ret\n"
    // A function of its own, so that the rest is not lifted again for every vtype.
    ".type configure, %function\nconfigure:\n"
    "  ld t1, 24 + 8 * 66(ra)\n ld t2, 24 + 8 * 67(ra)\n ld t3, 24 + 8 * 68(ra)\n"
    "  vsetvl zero, t1, t2\n csrw vstart, t3\n jr t0\n");
#endif

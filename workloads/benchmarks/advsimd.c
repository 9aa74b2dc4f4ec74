// compilers: a64-clang
// bench: vector multiply_add bytes
#include "bench.h"
#include <arm_neon.h>

KERNEL multiply_add(void) {
  for (int k = 0; k < N; k += 4) {
    float32x4_t a = vld1q_f32(data.f[1] + k), b = vld1q_f32(data.f[2] + k);
    vst1q_f32(data.f[0] + k, vfmaq_laneq_f32(vmulq_f32(a, b), a, b, 1));
  }
}

KERNEL bytes(void) {
  int32x4_t sums = vdupq_n_s32(0);
  for (int k = 0; k < N; k += 16) {
    uint8x16_t a = vld1q_u8(data.b[0] + k), b = vld1q_u8(data.b[1] + k);
    sums = vdotq_s32(sums, vreinterpretq_s8_u8(a), vreinterpretq_s8_u8(b));
    vst1q_u8(data.b[0] + k, vqtbl1q_u8(vqaddq_u8(a, b), vshrq_n_u8(b, 4)));
  }
  vst1q_s32(data.i[0], sums);
}

KERNELS(RUN(multiply_add, 10000), RUN(bytes, 40000))

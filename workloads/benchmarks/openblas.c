// compilers: a64-clang rv-clang
// flags: -pie -fPIE -L{toolchains}/{arch}-openblas/scipy_openblas64/lib -lscipy_openblas64_ -Wl,--allow-shlib-undefined
// flags: -Wl,-rpath,{toolchains}/{arch}-openblas/scipy_openblas64/lib
// bench: library brief
// bench: vector sgemm dgemm sgemv
// The OpenBLAS of SciPy's wheel, which is loaded and picks its kernels as the program starts.
#include "bench.h"

enum { SIDE = 64, BY_ROWS = 101, AS_IS = 111, TRANSPOSED = 112 };
#define GEMM(name, T) void name(int, int, int, long, long, long, T, T *, long, T *, long, T, T *, long)
GEMM(scipy_cblas_sgemm64_, float);
GEMM(scipy_cblas_dgemm64_, double);
void scipy_cblas_sgemv64_(int, int, long, long, float, float *, long, float *, long, float, float *, long);

KERNEL sgemm(void) {
  scipy_cblas_sgemm64_(BY_ROWS, AS_IS, AS_IS, SIDE, SIDE, SIDE, 1, data.f[1], SIDE, data.f[2], SIDE, 0, data.f[0], SIDE);
}
KERNEL dgemm(void) {
  scipy_cblas_dgemm64_(BY_ROWS, AS_IS, TRANSPOSED, SIDE, SIDE, SIDE, 1, data.d[1], SIDE, data.d[2], SIDE, 0, data.d[0], SIDE);
}
KERNEL sgemv(void) { scipy_cblas_sgemv64_(BY_ROWS, AS_IS, SIDE, SIDE, 1, data.f[1], SIDE, data.f[2], 1, 0, data.f[0], 1); }
KERNEL brief(void) { sgemm(); }

KERNELS(RUN(brief, 1), RUN(sgemm, 600), RUN(dgemm, 400), RUN(sgemv, 20000))

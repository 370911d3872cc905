// Overloads, and functions whose results depend on nvcc's flags. Each result is the same to the
// last bit in CUDA 12 and 13, so that an approximation cannot pass for the exact function.

#include "programs.h"

struct Narrow {  // As at::Half is.
  __device__ operator float() const { return value; }
  float value;
};

__device__ double powi(double base, int exponent) { return base + exponent; }

KERNEL(powers, 1) {
  give(out, pow(x, n), std::pow(x, 2), pow(1.0 * x, n), pow(n, x), powi(x, n), sizeof pow(x, n),
       sizeof pow(x, x), sizeof pow(Narrow{x}, 2));
}

KERNEL(mixed_arguments, 1) {
  give(out, sqrt(n), fmax(x, 0), fmod(x, 0.25), min(x, 0.3), max(-n, 1u), abs(-x), max(NAN, x),
       sizeof exp(Narrow{x}), sizeof rsqrt(x), sizeof floor(n));
}

PROGRAM(on_the_host) {
  give_from_host(out, max(NAN, 1.5f), min(2.0, 3.f), max(-1, 1u), llmin(4, 5), rsqrtf(4),
                 sinpi(0.5), sizeof pow(1.f, 2), sizeof max(1L, 2L));
}

KERNEL(divisions_and_roots, 1) {
  for (int i = 0; i < 16; ++i) give(out + (3 * i), (x + i) / (n + 4), sqrtf(x + i), 1 / (x + i));
}

KERNEL(approximations, 1) {
  for (int i = 0; i < 8; ++i) {
    const float y = x * (i + 4);
    give(out + (7 * i), expf(y), exp10f(y), logf(y), log10f(y), sinf(y), tanf(y), tanhf(y / 9));
  }
  give(out + 60, isnan(powf(-x, n)), __expf(x), __fdividef(x, n));
}

KERNEL(denormal_numbers, 1) { give(out, x * 1e-40f, fmaxf(__int_as_float(n), 0), x * 1e-310); }

KERNEL(fused_products, 1) {
  give(out, (x * (x + n)) - 2.59f, __fmul_rn(x, x + 4) - 3.29f, __fadd_rn(x * (x + 5), -3.99f));
}

KERNEL(wide_integers, 1) {
  const auto wide = static_cast<__int128>(x * 1e25);
  give(out, wide, static_cast<long>(wide * n >> 40));
}

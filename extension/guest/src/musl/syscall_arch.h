// Replaces musl's file of this name, so that the same code runs on Windows.
#pragma once

long ds_jit_system_call(long number, long a, long b, long c, long d, long e, long f);

#define __SYSCALL_LL_E(x) (x)
#define __SYSCALL_LL_O(x) (x)

static inline long __syscall6(long n, long a, long b, long c, long d, long e, long f) {
  return ds_jit_system_call(n, a, b, c, d, e, f);
}
static inline long __syscall5(long n, long a, long b, long c, long d, long e) {
  return __syscall6(n, a, b, c, d, e, 0);
}
static inline long __syscall4(long n, long a, long b, long c, long d) {
  return __syscall5(n, a, b, c, d, 0);
}
static inline long __syscall3(long n, long a, long b, long c) { return __syscall4(n, a, b, c, 0); }
static inline long __syscall2(long n, long a, long b) { return __syscall3(n, a, b, 0); }
static inline long __syscall1(long n, long a) { return __syscall2(n, a, 0); }
static inline long __syscall0(long n) { return __syscall1(n, 0); }

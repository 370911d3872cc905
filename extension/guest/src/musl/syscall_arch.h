// Replaces musl's file of this name, so that the same code runs on Windows.
#pragma once

long ds_jit_system_call(long number, long first, long second, long third);

#define __SYSCALL_LL_E(x) (x)
#define __SYSCALL_LL_O(x) (x)

static inline long __syscall0(long n) { return ds_jit_system_call(n, 0, 0, 0); }
static inline long __syscall1(long n, long a) { return ds_jit_system_call(n, a, 0, 0); }
static inline long __syscall2(long n, long a, long b) { return ds_jit_system_call(n, a, b, 0); }
static inline long __syscall3(long n, long a, long b, long c) {
  return ds_jit_system_call(n, a, b, c);
}

// No call that is provided needs more arguments.
static inline long __syscall4(long n, long a, long b, long c, long d) {
  return ds_jit_system_call(n, a, b, c);
}
static inline long __syscall5(long n, long a, long b, long c, long d, long e) {
  return ds_jit_system_call(n, a, b, c);
}
static inline long __syscall6(long n, long a, long b, long c, long d, long e, long f) {
  return ds_jit_system_call(n, a, b, c);
}

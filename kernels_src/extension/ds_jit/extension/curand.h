// cuRAND's generators on the host. Sources make and seed one that they never use, which must work
// although torch may not have loaded the library. No function that draws from one is declared, so a
// source that does draw is refused when it is compiled.
#pragma once

#include <ds_jit/extension/cuda_runtime.h>

enum curandStatus : int { CURAND_STATUS_SUCCESS = 0, CURAND_STATUS_NOT_INITIALIZED = 101 };
enum curandRngType : int {
  CURAND_RNG_PSEUDO_DEFAULT = 100,
  CURAND_RNG_PSEUDO_XORWOW = 101,
  CURAND_RNG_PSEUDO_PHILOX4_32_10 = 161,
};
struct curandGenerator_st {};

using curandStatus_t = curandStatus;
using curandRngType_t = curandRngType;
using curandGenerator_t = curandGenerator_st*;

inline curandStatus_t curandCreateGenerator(curandGenerator_t* generator,
                                            curandRngType_t /*type*/) {
  *generator = new curandGenerator_st;
  return CURAND_STATUS_SUCCESS;
}
inline curandStatus_t curandSetPseudoRandomGeneratorSeed(curandGenerator_t generator,
                                                         unsigned long long /*seed*/) {
  return generator != nullptr ? CURAND_STATUS_SUCCESS : CURAND_STATUS_NOT_INITIALIZED;
}
inline curandStatus_t curandDestroyGenerator(curandGenerator_t generator) {
  const bool exists = generator != nullptr;
  delete generator;
  return exists ? CURAND_STATUS_SUCCESS : CURAND_STATUS_NOT_INITIALIZED;
}

#pragma once

#include <ATen/core/Generator.h>

namespace c10 {
constexpr uint64_t default_rng_seed_val = 67280421310721;
}

namespace at {

struct CPUGeneratorImpl : c10::GeneratorImpl {
  using GeneratorImpl::GeneratorImpl;
  static DeviceType device_type() { return kCPU; }
  uint64_t random64();
};

namespace detail {
const Generator& getDefaultCPUGenerator();
Generator createCPUGenerator(uint64_t seed = default_rng_seed_val);
}  // namespace detail

}  // namespace at

// torch's settings for the whole process.
#pragma once

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/ATenGeneral.h>
#include <ATen/core/DeprecatedTypeProperties.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

namespace at {

class Context {
 public:
  static bool hasCUDA() { return setting("has_cuda"); }
  static bool userEnabledCuDNN() { return setting("cudnn_enabled"); }
  static bool benchmarkCuDNN() { return setting("cudnn_benchmark"); }
  static bool deterministicCuDNN() { return setting("cudnn_deterministic"); }
  static bool allowTF32CuDNN() { return setting("cudnn_allow_tf32"); }
  static bool allowTF32CuBLAS() { return setting("cublas_allow_tf32"); }
  static bool deterministicAlgorithms() { return setting("deterministic_algorithms"); }
  static bool deterministicAlgorithmsWarnOnly() {
    return setting("deterministic_algorithms_warn_only");
  }
  static void alertNotDeterministic(std::string_view caller);

  static const Generator& defaultGenerator(Device device);
  static void lazyInitDevice(DeviceType type);
  static void lazyInitCUDA() { lazyInitDevice(kCUDA); }

 private:
  static bool setting(const char* name);
};

Context& globalContext();

inline bool hasCUDA() { return Context::hasCUDA(); }
void manual_seed(uint64_t seed);

inline DeprecatedTypeProperties& getDeprecatedTypeProperties(Backend backend, ScalarType type) {
  return globalDeprecatedTypePropertiesRegistry().getDeprecatedTypeProperties(backend, type);
}
inline DeprecatedTypeProperties& CPU(ScalarType type) {
  return getDeprecatedTypeProperties(Backend::CPU, type);
}
inline DeprecatedTypeProperties& CUDA(ScalarType type) {
  return getDeprecatedTypeProperties(Backend::CUDA, type);
}

}  // namespace at

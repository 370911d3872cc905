// Provides the helpers that the integer and the floating-point quantizers share.
#pragma once

#include <cstdint>

#include "base/error.h"
#include "kernels_src/ops/quantization/arguments.h"
#include "runtime/op_support/operands.h"

namespace ds_jit::runtime::quantization {

using namespace ds_jit::quantization;

inline constexpr DTypes kByteTypes = {DType::kInt8, DType::kUInt8};

// Throws ValueError unless the values make that many equal groups, each a multiple of `unit`.
inline std::int64_t group_size(std::int64_t values, std::int64_t groups, std::int64_t unit) {
  if (groups == 0 && values == 0) return 0;
  if (groups < 1 || values % groups != 0) {
    fail<ValueError>("{} values do not divide into {} groups; pad them, or change the groups",
                     values, groups);
  }
  if (values / groups % unit != 0) {
    fail<ValueError>("a group has {} values; make that a multiple of {}", values / groups, unit);
  }
  return values / groups;
}

// The random numbers of one launch, which it must outlive.
class Dice {
 public:
  Dice(Host& host, Device device, bool stochastic)
      : stochastic_(stochastic),
        draw_(stochastic ? host.draw_random(device) : Host::RandomDraw{}) {}

  [[nodiscard]] Randomness for_kernel() const {
    return {stochastic_, draw_.seed, draw_.call,
            reinterpret_cast<const unsigned long long*>(draw_.replayed_seed.data)};
  }

 private:
  bool stochastic_;
  Host::RandomDraw draw_;
};

}  // namespace ds_jit::runtime::quantization

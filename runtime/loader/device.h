// Names the CPU, or one of the GPUs.
#pragma once

#include <compare>
#include <string>

namespace ds_jit::runtime {

struct Device {
  static constexpr int kCpu = -1;
  int index = kCpu;  // A CUDA ordinal otherwise.

  [[nodiscard]] bool is_cpu() const { return index == kCpu; }
  [[nodiscard]] std::string name() const {
    return is_cpu() ? "cpu" : "cuda:" + std::to_string(index);
  }
  auto operator<=>(const Device&) const = default;
};

}  // namespace ds_jit::runtime

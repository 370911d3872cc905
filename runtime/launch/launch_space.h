// Checks the size of a portable kernel's launch, and decides how a GPU's threads share it.
#pragma once

#include <ds_jit/detail/index_space.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "runtime/cuda/driver.h"
#include "runtime/launch/arguments.h"
#include "runtime/launch/array.h"

namespace ds_jit::runtime {

// The size of a launch of a portable kernel.
struct Indices {
  std::int64_t count = 0;
  // How many elements the whole launch touches, which decides how many CPU threads to use. The
  // length of the largest tensor argument is used instead if it is greater.
  std::int64_t elements = 0;
  // For a kernel that takes a ds_jit::index. Its product is `count`.
  std::optional<Extents> shape;
};

// Throws ValueError if the kernel's first parameter cannot take these indices. `bound` holds the
// same arguments, checked against the other parameters.
detail::LaunchSpace launch_space(const jit::Signature& signature, const Indices& indices,
                                 std::span<const Argument> arguments, const BoundArguments& bound,
                                 std::string_view kernel);

// Returns the geometry of the launch on a GPU, and completes `space` to match.
cuda::Geometry deal_to_threads(detail::LaunchSpace& space, const jit::Signature& signature,
                               std::span<const Argument> arguments, int gpu);

std::int64_t largest_tensor(std::span<const Argument> arguments);

}  // namespace ds_jit::runtime

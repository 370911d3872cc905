// Parses lists of targets as users write them, separated by commas, semicolons or spaces. On bad
// input, both functions throw a ValueError that lists the valid forms.
#pragma once

#include <string_view>
#include <vector>

#include "jit/target.h"

namespace ds_jit::jit {

// "8.0", "80", "sm_80", "9.0a", "compute_80", "8.6+PTX", and torch's names, such as "Hopper".
std::vector<Target> parse_gpu_targets(std::string_view text);

// "x86-64-v3", "v3", "avx2", "native" or "all".
std::vector<Target> parse_cpu_targets(std::string_view text);

}  // namespace ds_jit::jit

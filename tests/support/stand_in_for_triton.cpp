// The functions of the stand-in driver that only Triton's modules call.

#include <cstdint>

#include "tests/support/stand_in_driver.h"

namespace {

struct LaunchConfig {
  unsigned grid[3], block[3], shared_bytes;
  void* stream;
};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int cuCtxPushCurrent_v2(void* context);
int cuLaunchKernel(void* function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                   unsigned shared_bytes, void* stream, void** arguments, void** extra);

int cuCtxSetCurrent(void* context) { return cuCtxPushCurrent_v2(context); }

int cuCtxGetDevice(int* gpu) {
  *gpu = stand_in::current_gpu();
  return 0;
}

int cuPointerGetAttribute(std::uint64_t* on_gpu, int /*attribute*/, std::uint64_t address) {
  *on_gpu = address;
  return 0;
}

int cuLaunchKernelEx(const LaunchConfig* config, void* function, void** arguments, void** extra) {
  const auto& [grid, block, shared_bytes, stream] = *config;
  return cuLaunchKernel(function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                        shared_bytes, stream, arguments, extra);
}

// They only have to exist.
int cuCtxGetLimit() { return 1; }
int cuCtxSetLimit() { return 1; }
int cuFuncSetCacheConfig() { return 1; }

// Each launch of a kernel that takes a pointer and an int then leaves its grid and those two here.
void stand_in_record_launches(std::int64_t* record) {
  stand_in::state().user = record;
  stand_in::state().on_launch = [](const stand_in::Launch& launch, void* user) {
    auto* const seen = static_cast<std::int64_t*>(user);
    seen[0] = launch.grid[0];
    seen[1] = *static_cast<std::int64_t*>(launch.arguments[0]);
    seen[2] = *static_cast<int*>(launch.arguments[1]);
  };
}
}
// NOLINTEND(readability-identifier-naming)

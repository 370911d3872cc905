// The functions of the stand-in driver that only Triton's modules call.

#include <cstdint>

#include "tests/support/stand_in_driver.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int cuCtxPushCurrent_v2(void* context);

int cuCtxSetCurrent(void* context) { return cuCtxPushCurrent_v2(context); }

int cuCtxGetDevice(int* gpu) {
  *gpu = stand_in::current_gpu();
  return 0;
}

int cuPointerGetAttribute(std::uint64_t* on_gpu, int /*attribute*/, std::uint64_t address) {
  *on_gpu = address;
  return 0;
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

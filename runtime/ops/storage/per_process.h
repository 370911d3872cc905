// Gives a forked child an object of its own, since its parent's may have been locked at the fork.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "platform/process.h"

namespace ds_jit::runtime::storage {

// Never destroyed, since it is needed as the process ends.
template <class T>
T& of_this_process() {
  struct Owned {
    std::uint64_t process = platform::process_id();
    T object;
  };
  static std::atomic<Owned*> latest = nullptr;
  Owned* known = latest;
  if (known != nullptr && known->process == platform::process_id()) return known->object;
  auto made = std::make_unique<Owned>();
  return (latest.compare_exchange_strong(known, made.get()) ? made.release() : known)->object;
}

}  // namespace ds_jit::runtime::storage

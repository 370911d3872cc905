#include "runtime/ops/storage/pages.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <map>
#include <mutex>

#include "base/error.h"
#include "platform/log.h"
#include "platform/memory.h"
#include "platform/raw_io.h"

namespace ds_jit::runtime::storage {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<const void*, std::shared_ptr<Pages>, std::greater<>> by_address;
};

Registry& registry() {
  static auto* const instance = new Registry;  // Finalizers may free buffers during exit.
  return *instance;
}

}  // namespace

Pages::Pages(size_t bytes) try {
  bytes = std::max<size_t>(bytes, 1);
  bytes_ = {platform::allocate_pages(bytes), bytes};
  platform::prefer_huge_pages(bytes_);
} catch (const std::system_error& error) {
  fail<Error>("cannot allocate {} bytes of host memory ({}); use smaller buffers", bytes,
              error.what());
}

Pages::~Pages() { platform::free_pages(bytes_.data(), bytes_.size()); }

std::shared_ptr<Pages> allocate_locked(size_t bytes) {
  static std::atomic<bool> warned = false;
  auto pages = std::make_shared<Pages>(bytes);
  if (const auto error = platform::lock_pages(pages->bytes()); error && !warned.exchange(true)) {
    log::warn(format_text(
        "cannot lock {} bytes in memory ({}), so they may be swapped out; raise the limit with "
        "`ulimit -l unlimited`, or Docker's `--ulimit memlock=-1`",
        bytes, error.message()));
  }
  const std::scoped_lock lock(registry().mutex);
  return registry().by_address[pages->bytes().data()] = pages;
}

bool is_within_locked(std::span<const char> bytes) {
  const std::scoped_lock lock(registry().mutex);
  const auto nearest = registry().by_address.lower_bound(bytes.data());
  return nearest != registry().by_address.end() &&
         std::less_equal<>()(std::to_address(bytes.end()),
                             std::to_address(nearest->second->bytes().end()));
}

bool release_locked(const void* address) {
  const std::scoped_lock lock(registry().mutex);
  const auto released = registry().by_address.extract(address);
  if (released) platform::unlock_pages(released.mapped()->bytes());
  return !released.empty();
}

}  // namespace ds_jit::runtime::storage

// Allocates page-aligned and page-locked host memory for file transfers.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace ds_jit::runtime::storage {

// Zeroed memory that suits direct I/O. Throws Error if the allocation fails.
class Pages {
 public:
  explicit Pages(size_t bytes);
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages();

  [[nodiscard]] std::span<char> bytes() const { return bytes_; }

 private:
  std::span<char> bytes_;
};

// These manage the process's page-locked buffers, and are thread-safe. Beyond the user's limit, a
// buffer is left unlocked with one warning, since transfers also work on unlocked memory.
std::shared_ptr<Pages> allocate_locked(size_t bytes);
bool is_within_locked(std::span<const char> bytes);

// False if no buffer starts there. The memory lasts while anything still refers to it.
bool release_locked(const void* address);

}  // namespace ds_jit::runtime::storage

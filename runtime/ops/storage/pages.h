#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace ds_jit::runtime::storage {

// Zeroed memory that suits direct I/O. Throws Error if there is not so much.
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

// The process's page-locked buffers; thread-safe. Past the user's limit they are not locked, with
// one warning, since transfers work without that.
std::shared_ptr<Pages> allocate_locked(size_t bytes);
bool is_within_locked(std::span<const char> bytes);

// False if no buffer starts there. The memory lasts while anything still refers to it.
bool release_locked(const void* address);

}  // namespace ds_jit::runtime::storage

#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "platform/raw_io.h"

namespace ds_jit::runtime::storage {

// NVIDIA's GPUDirect Storage library, which moves bytes between a file and a GPU. Thread-safe.
class CuFile {
 public:
  explicit CuFile(const std::filesystem::path& library);  // Throws UnavailableError.

  // Registered memory is reached without a copy. False if cuFile declines, or has no such buffer.
  bool register_memory(int gpu, std::span<char> memory);
  bool deregister_memory(int gpu, const char* address);

  bool is_registered(std::span<char> memory);  // Whether it lies within such a buffer.

  // Null, with a warning the first time, if cuFile does not take this file.
  [[nodiscard]] std::shared_ptr<void> attach(int gpu, const platform::RawFile& file,
                                             const std::filesystem::path& path);

  // As RawFile::transfer, for what `attach` returned. Throws Error, too.
  size_t transfer(void* attached, platform::Direction direction, int gpu, std::span<char> memory,
                  std::uint64_t offset);

 private:
  struct Status {
    int error;
    int cuda_error;
  };
  using Transfer = std::int64_t(void*, void*, size_t, std::int64_t, std::int64_t);

  char* start_of_buffer_around(std::span<char> memory);  // Null if it is in none.

  Status (*register_handle_)(void**, const void*) = nullptr;
  void (*deregister_handle_)(void*) = nullptr;
  Status (*register_buffer_)(const void*, size_t, int) = nullptr;
  Status (*deregister_buffer_)(const void*) = nullptr;
  Transfer* read_ = nullptr;
  Transfer* write_ = nullptr;

  std::atomic<bool> warned_ = false;
  std::mutex mutex_;
  std::map<const char*, std::span<char>, std::greater<>> registered_;
};

}  // namespace ds_jit::runtime::storage

// Moves bytes between a file and a GPU through cuFile, NVIDIA's GPUDirect Storage library.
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
#include "runtime/ops/storage/cufile_api.h"

namespace ds_jit::runtime::storage {

// Thread-safe.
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
  char* start_of_buffer_around(std::span<char> memory);  // Null if it is in none.

  cufile::Api api_;
  std::atomic<bool> warned_ = false;
  std::mutex mutex_;
  std::map<const char*, std::span<char>, std::greater<>> registered_;
};

}  // namespace ds_jit::runtime::storage

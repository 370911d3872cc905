#include "runtime/ops/storage/cufile.h"

#include <cerrno>

#include "base/error.h"
#include "base/text.h"
#include "platform/library.h"
#include "platform/log.h"
#include "runtime/cuda/driver.h"

namespace ds_jit::runtime::storage {

CuFile::CuFile(const std::filesystem::path& library) try : api_(platform::Library::open(library)) {
} catch (const UnavailableError& error) {
  fail<UnavailableError>("cannot use {} ({}); reinstall it", to_utf8(library), error.what());
}

bool CuFile::register_memory(int gpu, std::span<char> memory) {
  cufile::Status status{};
  cuda::in_context(gpu, [&] { status = api_.cuFileBufRegister(memory.data(), memory.size(), 0); });
  const std::scoped_lock lock(mutex_);
  if (status.error == 0) registered_[memory.data()] = memory;
  return status.error == 0;
}

bool CuFile::deregister_memory(int gpu, const char* address) {
  const std::scoped_lock lock(mutex_);
  if (registered_.erase(address) == 0) return false;
  cuda::in_context(gpu, [&] { api_.cuFileBufDeregister(address); });
  return true;
}

bool CuFile::is_registered(std::span<char> memory) {
  return start_of_buffer_around(memory) != nullptr;
}

char* CuFile::start_of_buffer_around(std::span<char> memory) {
  const std::scoped_lock lock(mutex_);
  const auto nearest = registered_.lower_bound(memory.data());
  const bool is_within =
      nearest != registered_.end() &&
      std::less_equal<>()(std::to_address(memory.end()), std::to_address(nearest->second.end()));
  return is_within ? nearest->second.data() : nullptr;
}

std::shared_ptr<void> CuFile::attach(int gpu, const platform::RawFile& file,
                                     const std::filesystem::path& path) {
  cufile::FileDescription description{.type = cufile::kLinuxDescriptor, .handle = file.handle()};
  void* handle = nullptr;
  cufile::Status status{};
  cuda::in_context(gpu, [&] { status = api_.cuFileHandleRegister(&handle, &description); });
  if (status.error == 0) return {handle, api_.cuFileHandleDeregister};
  if (!warned_.exchange(true)) {
    log::warn(format_text(
        "cuFile does not take {} (its error {}, of which cufile.log says more), so such files go "
        "through host memory",
        to_utf8(path), status.error));
  }
  return nullptr;
}

size_t CuFile::transfer(void* attached, platform::Direction direction, int gpu,
                        std::span<char> memory, std::uint64_t offset) {
  char* base = start_of_buffer_around(memory);  // cuFile knows a buffer only by its start.
  if (base == nullptr) base = memory.data();
  std::int64_t moved = 0;
  cuda::in_context(gpu, [&] {
    const auto move_with = [&](auto* function) {
      return function(attached, base, memory.size(), static_cast<std::int64_t>(offset),
                      memory.data() - base);
    };
    moved = direction == platform::Direction::kRead ? move_with(api_.cuFileRead)
                                                    : move_with(api_.cuFileWrite);
    if (moved == -1) throw std::system_error(errno, std::generic_category());
  });
  if (moved < 0) fail<Error>("cuFile's error {}, of which cufile.log says more", -moved);
  return moved;
}

}  // namespace ds_jit::runtime::storage

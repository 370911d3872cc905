#include "runtime/ops/storage/cufile.h"

#include <cerrno>

#include "base/error.h"
#include "base/text.h"
#include "platform/library.h"
#include "platform/log.h"
#include "runtime/cuda/driver.h"

namespace ds_jit::runtime::storage {

CuFile::CuFile(const std::filesystem::path& library) try {
  const auto loaded = platform::Library::open(library);
  loaded.require("cuFileHandleRegister", register_handle_);
  loaded.require("cuFileHandleDeregister", deregister_handle_);
  loaded.require("cuFileBufRegister", register_buffer_);
  loaded.require("cuFileBufDeregister", deregister_buffer_);
  loaded.require("cuFileRead", read_);
  loaded.require("cuFileWrite", write_);
} catch (const UnavailableError& error) {
  fail<UnavailableError>("cannot use {} ({}); reinstall it", to_utf8(library), error.what());
}

bool CuFile::register_memory(int gpu, std::span<char> memory) {
  Status status{};
  cuda::in_context(gpu, [&] { status = register_buffer_(memory.data(), memory.size(), 0); });
  const std::scoped_lock lock(mutex_);
  if (status.error == 0) registered_[memory.data()] = memory;
  return status.error == 0;
}

bool CuFile::deregister_memory(int gpu, const char* address) {
  const std::scoped_lock lock(mutex_);
  if (registered_.erase(address) == 0) return false;
  cuda::in_context(gpu, [&] { deregister_buffer_(address); });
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
  // CUfileDescr_t, for a Linux descriptor.
  const struct {
    int type;
    std::intptr_t descriptor;
    void* operations;
  } description{1, file.handle(), nullptr};
  void* handle = nullptr;
  Status status{};
  cuda::in_context(gpu, [&] { status = register_handle_(&handle, &description); });
  if (status.error == 0) return {handle, deregister_handle_};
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
    moved = (direction == platform::Direction::kRead ? read_ : write_)(
        attached, base, memory.size(), static_cast<std::int64_t>(offset), memory.data() - base);
    if (moved == -1) throw std::system_error(errno, std::generic_category());
  });
  if (moved < 0) fail<Error>("cuFile's error {}, of which cufile.log says more", -moved);
  return moved;
}

}  // namespace ds_jit::runtime::storage

#include "runtime/launch/variables.h"

#include <cstring>

#include "base/error.h"
#include "platform/fork_guard.h"

namespace ds_jit::runtime {
namespace {

void write_variable(void* place, Device device, const std::string& bytes) {
  if (device.is_cpu()) {
    std::memcpy(place, bytes.data(), bytes.size());
  } else {
    cuda::copy(device.index, place, bytes.data(), bytes.size());
  }
}

}  // namespace

void refuse_to_set_during_capture(void* stream) {
  if (!cuda::is_being_captured(stream)) return;
  fail<ValueError>("set_symbol cannot be captured in a CUDA graph; call it before each replay");
}

std::optional<size_t> Variables::size_of(const std::string& name, Device device) const {
  const auto places = storage_->places_of(name, device);
  if (!places.empty()) return places.front().size();
  for (const auto& function : loaded_.at(device)) {
    if (const auto size = function->size_of_idle_variable(name)) return size;
  }
  return std::nullopt;
}

void Variables::require_room(const std::string& name, size_t bytes, Device device) const {
  const std::optional<size_t> size = size_of(name, device);
  if (!size) {
    fail<ValueError>(
        "set_symbol: the compiled program has no variable {}; give its namespace too, and declare "
        "it __constant__ or __device__",
        name);
  }
  if (bytes > *size) {
    fail<ValueError>("set_symbol: {} has {} bytes and was given {}; check the dtype and the length",
                     name, *size, bytes);
  }
}

std::shared_ptr<const Function> Variables::load(Loader& loader, const jit::Job& job,
                                                Device device) {
  std::shared_ptr<const Function> function = loader.load(job, device, storage_);
  const platform::ForkGuard no_forks;
  const std::scoped_lock lock(mutex_);
  auto& declaring = loaded_[device];
  if (function->has_variables() || !function->properties().idle_variables.empty()) {
    declaring.insert(function);
  }
  for (auto& [name, value] : values_) {
    require_room(name, value.bytes.size(), device);
    for (const std::span<std::byte> place : storage_->places_of(name, device)) {
      if (value.written.contains({device, place.data()}))
        continue;  // A kernel may have changed it.
      write_variable(place.data(), device, value.bytes);
      value.written.emplace(device, place.data());
    }
  }
  return function;
}

void Variables::set(Host& host, const std::string& name, const std::string& bytes) {
  std::map<int, void*> streams;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [device, functions] : loaded_) {
      if (!device.is_cpu()) streams[device.index];
    }
  }
  for (auto& [gpu, stream] : streams) {
    stream = host.current_stream(gpu);
    refuse_to_set_during_capture(stream);
  }

  host.run_slow([&] {
    const platform::ForkGuard no_forks;
    for (const auto& [gpu, stream] : streams) cuda::wait_for(gpu, stream);
    const std::scoped_lock lock(mutex_);
    for (const auto& [device, functions] : loaded_) require_room(name, bytes.size(), device);
    Value& value = values_[name];
    for (const auto& [device, functions] : loaded_) {
      if (value.bytes.size() > size_of(name, device)) value.bytes.clear();  // A launch refused it.
    }
    value.bytes.replace(0, bytes.size(), bytes);
    for (const auto& [device, functions] : loaded_) {
      for (const std::span<std::byte> place : storage_->places_of(name, device)) {
        const bool is_new = value.written.emplace(device, place.data()).second;
        write_variable(place.data(), device, is_new ? value.bytes : bytes);
      }
    }
  });
}

std::map<std::string, std::string> Variables::values() const {
  const std::scoped_lock lock(mutex_);
  std::map<std::string, std::string> bytes;
  for (const auto& [name, value] : values_) bytes[name] = value.bytes;
  return bytes;
}

void Variables::run_in_turn(const std::function<void()>& kernel) {
  const platform::ForkGuard no_forks;
  const std::scoped_lock lock(turn_);
  kernel();
}

}  // namespace ds_jit::runtime

#include "runtime/launch/variables.h"

#include <atomic>
#include <cstring>

#include "base/error.h"
#include "base/text.h"
#include "platform/fork_guard.h"

namespace ds_jit::runtime {
namespace {

std::uint64_t new_owner() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

// Both compilers follow the Itanium ABI, which leaves a name outside any namespace as it is.
std::string symbol_of(const std::string& name) {
  const auto parts = split(name, ":");
  if (parts.size() == 1) return parts.front();
  const auto counted = [](const std::string& part) { return std::to_string(part.size()) + part; };
  return format_text("_ZN{}E", join(parts, "", counted));
}

void* place_for(const Function& function, const std::string& name, const std::string& bytes) {
  const std::span<std::byte> variable = function.variable(symbol_of(name));
  if (variable.empty()) {
    fail<ValueError>(
        "set_symbol: the compiled program has no variable {}; give its namespace too, and declare "
        "it __constant__ or __device__, and not static",
        name);
  }
  if (bytes.size() > variable.size()) {
    fail<ValueError>("set_symbol: {} has {} bytes and was given {}; check the dtype and the length",
                     name, variable.size(), bytes.size());
  }
  return variable.data();
}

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

Variables::Variables() : owner_(new_owner()), owner_of_spares_(new_owner()) {}

std::shared_ptr<const Function> Variables::load(Loader& loader, const jit::Job& job,
                                                Device device) {
  return fill_in(loader.load(job, device, owner_), device);
}

std::shared_ptr<const Function> Variables::load_spare(Loader& loader, const jit::Job& job,
                                                      Device device) {
  return fill_in(loader.load(job, device, owner_of_spares_), device);
}

std::shared_ptr<const Function> Variables::fill_in(std::shared_ptr<const Function> function,
                                                   Device device) {
  const platform::ForkGuard no_forks;
  const std::scoped_lock lock(mutex_);
  if (loaded_.contains(function)) return function;
  for (const auto& [name, bytes] : values_) {
    try {
      write_variable(place_for(*function, name, bytes), device, bytes);
    } catch (const ValueError&) {
      refused_.insert(name);
      throw;
    }
  }
  loaded_.emplace(function, device);
  return function;
}

void Variables::set(Host& host, const std::string& name, const std::string& bytes) {
  std::map<int, void*> streams;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [function, device] : loaded_) {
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
    for (const auto& [function, device] : loaded_) place_for(*function, name, bytes);
    for (const auto& [function, device] : loaded_) {
      write_variable(place_for(*function, name, bytes), device, bytes);
    }
    if (refused_.erase(name) > 0) values_.erase(name);  // Its tail would be refused again.
    values_[name].replace(0, bytes.size(), bytes);
  });
}

std::map<std::string, std::string> Variables::values() const {
  const std::scoped_lock lock(mutex_);
  return values_;
}

}  // namespace ds_jit::runtime

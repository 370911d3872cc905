// Loads a program's kernels so that they share its variables, and keeps the values that the host
// has given to those.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "runtime/launch/host.h"
#include "runtime/loader/function.h"
#include "runtime/loader/storage.h"

namespace ds_jit::runtime {

void refuse_to_set_during_capture(void* stream);  // Throws ValueError.

// Thread-safe.
class Variables {
 public:
  // Throws ValueError if a value that was set earlier has no such variable here, or no room.
  std::shared_ptr<const Function> load(Loader& loader, const jit::Job& job, Device device);

  // Replaces the first bytes of the variable, after the launches on the host's current streams.
  // Throws ValueError, with nothing changed, if a loaded kernel has no such variable or no room.
  void set(Host& host, const std::string& name, const std::string& bytes);

  [[nodiscard]] std::map<std::string, std::string> values() const;

  // Runs CPU kernels one after another, as a GPU's stream would.
  void run_in_turn(const std::function<void()>& kernel);

 private:
  struct Value {
    std::string bytes;
    std::set<std::pair<Device, void*>> written;  // The places that have been given them.
  };

  [[nodiscard]] std::optional<size_t> size_of(const std::string& name, Device device) const;
  void require_room(const std::string& name, size_t bytes, Device device) const;

  const std::shared_ptr<Storage> storage_ = std::make_shared<Storage>();
  mutable std::mutex mutex_;
  std::mutex turn_;
  std::map<std::string, Value> values_;
  // The kernels that declare variables. Holding them leaves it to the loader to unload the storage.
  std::map<Device, std::set<std::shared_ptr<const Function>>> loaded_;
};

}  // namespace ds_jit::runtime

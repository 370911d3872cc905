// Keeps the values that a program has given to its __constant__ and __device__ variables.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "runtime/launch/handover.h"
#include "runtime/launch/host.h"
#include "runtime/loader/function.h"

namespace ds_jit::runtime {

void refuse_to_set_during_capture(void* stream);  // Throws ValueError.

// Each kernel is a module of its own with a copy of every variable, so a value is written to all
// that are loaded, and to each that is loaded later. Thread-safe.
class Variables {
 public:
  Variables();

  // Loads a module that no other program shares, and fills in its variables.
  std::shared_ptr<const Function> load(Loader& loader, const jit::Job& job, Device device);
  // The same, but a second module, whose variables no kernel works in.
  std::shared_ptr<const Function> load_spare(Loader& loader, const jit::Job& job, Device device);

  // Replaces the first bytes of the variable, after the launches on the host's current streams.
  // Throws ValueError, with nothing changed, if a loaded kernel has no such variable or no room.
  void set(Host& host, const std::string& name, const std::string& bytes);

  [[nodiscard]] std::map<std::string, std::string> values() const;

  Handover& handover() { return handover_; }  // For the functions that `load` has returned.

 private:
  std::shared_ptr<const Function> fill_in(std::shared_ptr<const Function> function, Device device);

  const std::uint64_t owner_;
  const std::uint64_t owner_of_spares_;
  mutable std::mutex mutex_;
  std::map<std::string, std::string> values_;
  std::set<std::string> refused_;  // The names whose values made a load fail.
  std::map<std::shared_ptr<const Function>, Device> loaded_;
  Handover handover_;
};

}  // namespace ds_jit::runtime

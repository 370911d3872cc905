// Gets a kernel from memory, else from a cache, else from a compiler.
#pragma once

#include <chrono>
#include <deque>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <tuple>
#include <vector>

#include "jit/job.h"
#include "jit/signature.h"
#include "runtime/loader/device.h"
#include "runtime/loader/function.h"
#include "runtime/loader/installation.h"
#include "runtime/loader/settings.h"

namespace ds_jit::runtime {

// Records how one kernel was loaded.
struct Load {
  std::string label;
  std::string target;
  bool compiled = false;  // False if it was found in a cache.
  double seconds = 0;
};

struct History {
  static constexpr size_t kRemembered = 500;

  int compiled = 0;
  int cache_hits = 0;
  double compile_seconds = 0;
  std::deque<Load> latest;

  void add(Load load);
};

// Keeps the loaded kernels and the history of loads. Thread-safe.
class Loader {
 public:
  explicit Loader(const Installation& installation) : installation_(installation) {}

  // Functions that nobody holds stay in memory up to this number, in case they are wanted again.
  static constexpr size_t kIdleFunctions = 32;

  // The kernel's variables are those in `storage`. If it has none, every caller gets the same copy.
  std::shared_ptr<const Function> load(const jit::Job& job, Device device,
                                       const std::shared_ptr<Storage>& storage = nullptr);

  // Gets a binary that the caller loads in its own way.
  cache::Entry fetch(const jit::Job& job, const jit::Machine& machine);
  // Likewise, for a job that is costly to make, and so is made only on a miss.
  cache::Entry fetch(const std::string& key, const std::function<jit::Job()>& make_job,
                     const jit::Machine& machine);

  // Returns the parameters of a GPU kernel, without needing or initialising the driver.
  [[nodiscard]] jit::Signature describe(const jit::Job& job);

  // Adds a read-only directory or pack. Throws ValueError if it is neither.
  void add_cache(const std::filesystem::path& path);

  [[nodiscard]] const Installation& installation() const { return installation_; }
  [[nodiscard]] Settings settings() const;  // With the added caches.
  [[nodiscard]] History history() const;

 private:
  struct Loaded {
    std::shared_ptr<const Function> function;
    std::chrono::steady_clock::time_point last_wanted;
  };

  void unload_idle_functions();

  const Installation& installation_;
  mutable std::mutex mutex_;  // Never held for long.
  std::map<std::tuple<std::string, Device, std::uint64_t>, Loaded> functions_;
  std::vector<std::filesystem::path> added_caches_;
  History history_;
};

}  // namespace ds_jit::runtime

#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "jit/job.h"
#include "jit/signature.h"
#include "runtime/host.h"
#include "runtime/settings.h"
#include "runtime/tensor.h"

namespace ds_jit::runtime {

// A kernel that is ready to run on one device.
struct Function {
  void* address = nullptr;  // A cpu::EntryPoint or a CUfunction.
  jit::Signature signature;
};

// One kernel's way into memory.
struct Load {
  std::string label;
  std::string target;
  bool compiled = false;  // Rather than found in a cache.
  double seconds = 0;
};

// Gets a kernel from memory, else from a cache, else from a compiler. Thread-safe.
class Loader {
 public:
  explicit Loader(const Installation& installation) : installation_(installation) {}

  // The result lives as long as the loader.
  const Function& load(const jit::Job& job, Device device);

  // Adds a read-only directory or pack. Throws ValueError if it is neither.
  void add_cache(const std::filesystem::path& path);

  [[nodiscard]] const Installation& installation() const { return installation_; }
  [[nodiscard]] Settings settings() const;  // With the added caches.
  [[nodiscard]] std::vector<Load> history() const;

 private:
  const Installation& installation_;
  mutable std::mutex mutex_;  // Never held for long.
  std::map<std::pair<std::string, Device>, Function> functions_;
  std::vector<std::filesystem::path> added_caches_;
  std::vector<Load> history_;
};

}  // namespace ds_jit::runtime

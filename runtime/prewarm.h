#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cache/pack.h"
#include "jit/job.h"
#include "runtime/loader.h"

namespace ds_jit::runtime {

// Compiles kernels for machines that need not be this one, and gathers them in a pack.
class Prewarm {
 public:
  struct Task {
    cache::Request request;
    jit::Machine machine;
  };

  // One task for each request and each machine of its back end.
  static std::vector<Task> plan(const std::vector<cache::Request>& requests,
                                const std::vector<jit::Machine>& machines);

  // The pack goes to `output`, or into the cache directory. Throws if it could not go there, or
  // if a target has neither a compiler nor cached entries.
  Prewarm(const Loader& loader, std::vector<Task> tasks,
          const std::optional<std::filesystem::path>& output);

  // Takes a task's entry from a cache, or compiles it and says so. What it compiles is published
  // at once, so an interrupted run loses nothing. Different tasks may run on different threads.
  bool run(size_t task);

  // The entries of the tasks that ran.
  [[nodiscard]] std::vector<cache::Record> records() const;
  [[nodiscard]] cache::PackWriter::Written write() const { return writer_.write(records()); }

 private:
  [[nodiscard]] std::optional<cache::Entry> find(const Task& task) const;

  std::vector<Task> tasks_;
  cache::Cache cache_;
  cache::PackWriter writer_;
  std::map<std::string, std::shared_ptr<const jit::Compiler>> compilers_;  // By target.
  std::vector<std::optional<cache::Entry>> entries_;                       // By task.
};

// Why that machine would compile this kernel; nothing if it would not. Needs no compiler.
std::optional<std::string> why_cold(const cache::Layers& layers, const Prewarm::Task& task);

}  // namespace ds_jit::runtime

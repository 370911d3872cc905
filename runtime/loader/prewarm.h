// Compiles kernels ahead of time, for this machine or others, and gathers them in a pack.
#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cache/pack.h"
#include "jit/job.h"
#include "runtime/loader/loader.h"

namespace ds_jit::runtime {

class Prewarm {
 public:
  struct Task {
    cache::Request request;
    jit::Machine machine;
    // Set for a portable kernel that has run on a GPU, and so may use features that the CPU lacks.
    bool may_not_suit_cpu = false;
    // This release's form of a kernel that another release stored.
    bool is_migration = false;
    // That kernel as it was stored, which this release never asks for.
    bool is_obsolete = false;
    jit::ChooseCompiler own_compiler;  // For a foreign job.
  };

  enum class Outcome : std::uint8_t { kCached, kCompiled, kUnsuited };

  // The pack goes to `output`, or into the cache directory. Throws if it could not go there, or
  // if a target has neither a compiler nor cached entries.
  Prewarm(const Loader& loader, std::vector<Task> tasks,
          const std::optional<std::filesystem::path>& output);

  // Makes no pack: the entries only go into the cache directory, if there is one.
  Prewarm(const Loader& loader, std::vector<Task> tasks);

  // Takes a task's entry from a cache, or compiles it. What it compiles is published at once, so an
  // interrupted run loses nothing. Different tasks may run on different threads.
  Outcome run(size_t task);

  // Makes the compiles that are running on other threads throw Error.
  void cancel() { cancelled_ = true; }

  // The entries of the tasks that ran.
  [[nodiscard]] std::vector<cache::Record> records() const;
  [[nodiscard]] cache::PackWriter::Written write() const;

 private:
  void choose_compilers();
  [[nodiscard]] std::optional<cache::Entry> find(size_t task) const;

  [[nodiscard]] std::shared_ptr<const jit::Compiler> compiler_for(const jit::Target& target) const;
  [[nodiscard]] jit::CheckInterrupt interrupt_check() const;

  const Installation& installation_;
  std::atomic<bool> cancelled_ = false;
  std::vector<Task> tasks_;
  cache::Cache cache_;
  std::optional<cache::PackWriter> writer_;
  std::vector<jit::CompilerChoice> choices_;  // By task. Null compilers if none is installed.
  std::vector<std::optional<cache::Entry>> entries_;  // By task.
};

// For each task, returns why its machine would miss the cache, or nullopt if it would hit.
std::vector<std::optional<std::string>> why_cold(const Installation& installation,
                                                 const cache::Layers& layers,
                                                 const std::vector<Prewarm::Task>& tasks);

}  // namespace ds_jit::runtime

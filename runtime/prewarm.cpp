#include "runtime/prewarm.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.h"
#include "runtime/compilers.h"
#include "runtime/explain.h"
#include "runtime/request.h"

namespace ds_jit::runtime {
namespace {

namespace fs = std::filesystem;

cache::Layers layers_with(const Loader& loader, const std::optional<fs::path>& output) {
  cache::Layers layers = loader.settings().layers;
  const auto info = output ? platform::file_info(*output) : std::nullopt;
  if (output && info && info->size > 0) layers.read_only.push_back(*output);
  return layers;
}

cache::PackWriter writer_for(const Loader& loader, const std::optional<fs::path>& output) {
  if (output) return cache::PackWriter(*output);
  const Settings settings = loader.settings();
  if (!settings.layers.writable) {
    fail<Error>("there is no cache directory, because {}; set DS_JIT_CACHE_DIR or give --output",
                settings.why_not_writable);
  }
  return cache::PackWriter(*settings.layers.writable);
}

std::shared_ptr<const jit::Compiler> compiler_for(const Installation& installation,
                                                  const jit::Machine& machine) {
  if (machine.target.backend() == jit::Backend::kCpu) {
    return std::make_shared<jit::Clang>(clang_of(installation));
  }
  return nvrtc_of(installation, machine.target).compiler;
}

}  // namespace

std::vector<Prewarm::Task> Prewarm::plan(const std::vector<cache::Request>& requests,
                                         const std::vector<jit::Machine>& machines) {
  std::vector<Task> tasks;
  std::set<std::string> keys;
  for (const cache::Request& request : requests) {
    if (!keys.insert(cache::key_of(request)).second) continue;
    const jit::Backend backend = job_of(request).backend;
    for (const jit::Machine& machine : machines) {
      if (machine.target.backend() == backend) tasks.push_back({request, machine});
    }
  }
  return tasks;
}

Prewarm::Prewarm(const Loader& loader, std::vector<Task> tasks,
                 const std::optional<fs::path>& output)
    : tasks_(std::move(tasks)),
      cache_(layers_with(loader, output)),
      writer_(writer_for(loader, output)),
      entries_(tasks_.size()) {
  for (const Task& task : tasks_) {
    auto& compiler = compilers_[task.machine.target.name()];
    try {
      if (!compiler) compiler = compiler_for(loader.installation(), task.machine);
    } catch (const UnavailableError&) {
      if (!find(task)) throw;
    }
  }
}

bool Prewarm::run(size_t task) {
  const auto& [request, machine] = tasks_.at(task);
  auto& entry = entries_[task];
  entry = find(tasks_[task]);
  if (entry) return false;

  const auto& compiler = compilers_.at(machine.target.name());
  if (!compiler) fail<UnavailableError>("its entry has gone, and no NVRTC compiles it; try again");
  const auto turn =
      cache_.take_turn({cache::key_of(request), machine.target.name(), compiler->name()});
  entry = find(tasks_[task]);
  if (entry) return false;

  const cache::Record record = compile_record(request, *compiler, machine.target);
  cache_.publish(record);
  entry = record.entry;
  return true;
}

std::vector<cache::Record> Prewarm::records() const {
  std::vector<cache::Record> records;
  for (size_t task = 0; task < tasks_.size(); ++task) {
    if (const auto& entry = entries_[task]) records.push_back({tasks_[task].request, *entry});
  }
  return records;
}

// From the chosen compiler if there is one: that choice decides which drivers can use the pack.
std::optional<cache::Entry> Prewarm::find(const Task& task) const {
  const std::string target = task.machine.target.name();
  const auto& compiler = compilers_.at(target);
  return cache_.find(cache::key_of(task.request), [&](const cache::Candidate& candidate) {
    const bool wanted = candidate.artifact.target == target &&
                        (!compiler || candidate.artifact.compiler == compiler->name());
    return wanted ? std::optional(0) : std::nullopt;
  });
}

std::optional<std::string> why_cold(const cache::Layers& layers, const Prewarm::Task& task) {
  const jit::Target& target = task.machine.target;
  // PTX and suffixed targets are no machine; whoever names one wants just that.
  const bool exactly = target.kind == jit::Target::Kind::kPtx || target.suffix != 0;
  const auto rank = [&](const cache::Candidate& candidate) -> std::optional<int> {
    if (exactly && candidate.artifact.target != target.name()) return std::nullopt;
    const auto distance = distance_of(candidate.artifact, task.machine);
    return distance && (exactly || spares_a_compile(candidate, *distance)) ? distance
                                                                           : std::nullopt;
  };
  if (cache::Cache(layers).find(cache::key_of(task.request), rank)) return std::nullopt;
  return explain_miss(layers, task.request, task.machine);
}

}  // namespace ds_jit::runtime

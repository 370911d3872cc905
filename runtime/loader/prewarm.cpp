#include "runtime/loader/prewarm.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.h"
#include "platform/fork_guard.h"
#include "runtime/loader/compilers.h"
#include "runtime/loader/explain.h"
#include "runtime/loader/request.h"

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

bool is_warm(const cache::Cache& cache, const Prewarm::Task& task) {
  const jit::Target& target = task.machine.target;
  // PTX and suffixed targets are no machine; whoever names one wants just that.
  const bool exactly = target.kind == jit::Target::Kind::kPtx || target.suffix != 0;
  const auto rank = [&](const cache::Candidate& candidate) -> std::optional<int> {
    if (exactly && candidate.artifact.target != target.name()) return std::nullopt;
    const auto distance = distance_of(candidate.artifact, task.machine);
    return distance && (exactly || spares_a_compile(candidate, *distance)) ? distance
                                                                           : std::nullopt;
  };
  return cache.find(cache::key_of(task.request), rank).has_value();
}

// No job can need such a kernel there, so a pack is whole without it.
bool does_not_suit_cpu(const Installation& installation, const Prewarm::Task& task) try {
  if (task.may_not_suit_cpu)
    compile_record(task.request, clang_of(installation), task.machine.target);
  return false;
} catch (const CompileError&) {
  return true;
}

}  // namespace

Prewarm::Prewarm(const Loader& loader, std::vector<Task> tasks,
                 const std::optional<fs::path>& output)
    : installation_(loader.installation()),
      tasks_(std::move(tasks)),
      cache_(layers_with(loader, output)),
      writer_(writer_for(loader, output)),
      entries_(tasks_.size()) {
  choose_compilers();
}

Prewarm::Prewarm(const Loader& loader, std::vector<Task> tasks)
    : installation_(loader.installation()),
      tasks_(std::move(tasks)),
      cache_(loader.settings().layers),
      entries_(tasks_.size()) {
  choose_compilers();
}

cache::PackWriter::Written Prewarm::write() const {
  if (!writer_) fail<Error>("this prewarm has no pack to write");
  return writer_->write(records());
}

void Prewarm::choose_compilers() {
  std::map<std::string, std::shared_ptr<const jit::Compiler>> by_target;
  for (const Task& task : tasks_) {
    jit::CompilerChoice& choice = choices_.emplace_back(nullptr, task.machine.target);
    try {
      if (task.own_compiler) {
        choice = task.own_compiler(task.machine, interrupt_check());
        continue;
      }
      auto& compiler = by_target[choice.target.name()];
      if (!compiler) compiler = compiler_for(choice.target);
      choice.compiler = compiler;
    } catch (const UnavailableError&) {
      if (!find(choices_.size() - 1)) throw;
    }
  }
}

jit::CheckInterrupt Prewarm::interrupt_check() const {
  return [this] {
    if (cancelled_) fail<Error>("prewarming was interrupted");
    installation_.check_interrupt();
  };
}

std::shared_ptr<const jit::Compiler> Prewarm::compiler_for(const jit::Target& target) const {
  if (target.backend() == jit::Backend::kCpu) {
    return std::make_shared<jit::Clang>(clang_of(installation_, interrupt_check()));
  }
  jit::Nvrtc::Setup setup = nvrtc_setup_of(installation_);
  setup.process.check_interrupt = interrupt_check();
  return jit::choose_nvrtc(nvrtc_libraries(installation_), setup, target).compiler;
}

Prewarm::Outcome Prewarm::run(size_t task) {
  const platform::ForkGuard no_forks;
  const cache::Request& request = tasks_.at(task).request;
  auto& entry = entries_[task];
  entry = find(task);
  if (entry) return Outcome::kCached;

  const auto& [compiler, target] = choices_[task];
  if (!compiler) {
    fail<UnavailableError>("its cache entry was removed, and no compiler is here; try again");
  }
  const auto lock = lock_for_compiling(cache_, installation_, request,
                                       {cache::key_of(request), target.name(), compiler->name()});
  entry = find(task);
  if (entry) return Outcome::kCached;

  try {
    const cache::Record record = compile_record(request, *compiler, target);
    cache_.publish(record);
    entry = record.entry;
    return Outcome::kCompiled;
  } catch (const CompileError&) {
    if (tasks_[task].may_not_suit_cpu) return Outcome::kUnsuited;
    throw;
  }
}

std::vector<cache::Record> Prewarm::records() const {
  std::vector<cache::Record> records;
  for (size_t task = 0; task < tasks_.size(); ++task) {
    if (const auto& entry = entries_[task]) records.push_back({tasks_[task].request, *entry});
  }
  return records;
}

// From the chosen compiler if there is one: that choice decides which drivers can use the pack.
std::optional<cache::Entry> Prewarm::find(size_t task) const {
  const std::string target = choices_[task].target.name();
  const auto& compiler = choices_[task].compiler;
  return cache_.find(cache::key_of(tasks_[task].request), [&](const cache::Candidate& candidate) {
    const bool wanted = candidate.artifact.target == target &&
                        (!compiler || candidate.artifact.compiler == compiler->name());
    return wanted ? std::optional(0) : std::nullopt;
  });
}

std::vector<std::optional<std::string>> why_cold(const Installation& installation,
                                                 const cache::Layers& layers,
                                                 const std::vector<Prewarm::Task>& tasks) {
  const cache::Cache cache(layers);
  MissExplainer explainer(layers);
  std::vector<std::optional<std::string>> reasons(tasks.size());
  for (size_t i = 0; i < tasks.size(); ++i) {
    installation.check_interrupt();
    if (is_warm(cache, tasks[i]) || does_not_suit_cpu(installation, tasks[i])) continue;
    reasons[i] = explainer.explain(tasks[i].request, tasks[i].machine);
  }
  return reasons;
}

}  // namespace ds_jit::runtime

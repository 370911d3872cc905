#include "runtime/loader/loader.h"

#include <algorithm>
#include <chrono>
#include <memory>
#include <optional>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "cache/cache.h"
#include "cache/inventory.h"
#include "platform/fork_guard.h"
#include "platform/log.h"
#include "runtime/cuda/driver.h"
#include "runtime/loader/compilers.h"
#include "runtime/loader/explain.h"
#include "runtime/loader/request.h"

namespace ds_jit::runtime {
namespace {

std::string how_to_add(const Installation& installation, const cache::Request& request,
                       const jit::Target& target) {
  const std::string options =
      installation.prewarm_options_for(job_of(request), cache::key_of(request));
  const std::string targets = target.backend() == jit::Backend::kCpu
                                  ? format_text("--arch none --cpu {}", target.name())
                                  : format_text("--arch {} --cpu none", target.name());
  if (!options.empty()) {
    return format_text("Add it with `{}`.", installation.prewarm_command(options + " " + targets));
  }
  return format_text(
      "No imported module declares this kernel, so run the program once without DS_JIT_COMPILE, "
      "and add it with `{}`.",
      installation.prewarm_command("--from ITS_CACHE_DIRECTORY " + targets));
}

// Otherwise the machine that made the pack would only make the same entry again.
std::string which_nvrtc(const Settings& settings, const cache::Request& request,
                        const jit::Machine& machine) {
  const auto needs_a_later_driver = [&](const cache::Candidate& candidate) {
    const cache::Artifact& artifact = candidate.artifact;
    return artifact.compiler.starts_with("nvrtc") && !distance_of(artifact, machine) &&
           distance_of(artifact, {machine.target, jit::CudaVersion::any()});
  };
  const auto candidates = cache::Cache(settings.layers).candidates(cache::key_of(request));
  if (std::ranges::none_of(candidates, needs_a_later_driver)) return "";
  return format_text(" For that, set DS_JIT_NVRTC to an NVRTC for CUDA {}.", machine.driver.major);
}

[[noreturn]] void refuse_to_compile(const Installation& installation, const Settings& settings,
                                    const cache::Request& request, const jit::Machine& machine) {
  fail<CacheMissError>(
      "DS_JIT_COMPILE=never, and no cache holds {} for {}. {} {}{}", label_of(job_of(request)),
      machine.target.name(), MissExplainer(settings.layers).explain(request, machine),
      how_to_add(installation, request, machine.target), which_nvrtc(settings, request, machine));
}

// Receives an entry before it is published, and throws CompileError if it does not load.
using TakeEntry = std::function<void(const cache::Entry&)>;

// The work of getting one entry that is not in memory.
class Fetch {
 public:
  Fetch(const Loader& loader, const cache::Request& request, const std::string& key,
        jit::Machine machine, TakeEntry take)
      : installation_(loader.installation()),
        settings_(loader.settings()),
        cache_(settings_.layers),
        request_(request),
        key_(key),
        machine_(machine),
        take_(std::move(take)) {}

  Load run(const jit::ChooseCompiler& own_compiler) {
    if (!find()) compile_or_make_do(own_compiler);
    return finish();
  }

  // It alone does not read the request.
  bool find() {
    return from_cache([&](const cache::Candidate& candidate, int distance) {
      return spares_a_compile(candidate, distance) || !settings_.may_compile;
    });
  }

  Load finish() {
    load_.seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
    log::info(format_text("{} {} for {} in {:.1f} ms", load_.compiled ? "compiled" : "loaded",
                          load_.label, load_.target, 1000 * load_.seconds));
    return load_;
  }

 private:
  void compile_or_make_do(const jit::ChooseCompiler& own_compiler) {
    if (!settings_.may_compile) refuse_to_compile(installation_, settings_, request_, machine_);
    jit::CompilerChoice choice;
    try {
      choice = own_compiler ? own_compiler(machine_, [this] { installation_.check_interrupt(); })
                            : usual_compiler();
    } catch (const UnavailableError&) {
      if (from_cache([](const auto&, int) { return true; })) return;
      throw;
    }
    compile(*choice.compiler, choice.target);
  }

  [[nodiscard]] jit::CompilerChoice usual_compiler() const {
    if (machine_.target.backend() == jit::Backend::kCpu) {
      return {std::make_shared<jit::Clang>(clang_of(installation_)), machine_.target};
    }
    const auto [nvrtc, target] = nvrtc_of(installation_, machine_);
    return {nvrtc, target};
  }

  void compile(const jit::Compiler& compiler, const jit::Target& target) {
    const cache::Artifact artifact{key_, target.name(), compiler.name()};
    const auto lock = lock_for_compiling(cache_, installation_, request_, artifact);
    if (from_cache([&](const cache::Candidate& candidate, int) {
          return candidate.artifact.target == artifact.target;
        })) {
      return;
    }
    const cache::Record record = compile_record(request_, compiler, target);
    take(record.entry);  // First, so that only what loads is published.
    load_.compiled = true;
    if (!settings_.why_not_writable.empty()) {
      cache::report_trouble(
          format_text("compiled kernels are not kept, because {}; set "
                      "DS_JIT_CACHE_DIR to a directory that you trust.",
                      settings_.why_not_writable));
    }
    cache_.publish(record);
  }

  template <class Accept>
  bool from_cache(const Accept& accept) {
    const auto entry = cache_.find(key_, [&](const cache::Candidate& candidate) {
      const auto distance = distance_of(candidate.artifact, machine_);
      return distance && accept(candidate, *distance) ? distance : std::nullopt;
    });
    try {
      if (entry) take(*entry);
      return entry.has_value();
    } catch (const CompileError& error) {
      cache::report_trouble(format_text("the cached {} does not load: {}. It is compiled instead.",
                                        entry->label, error.what()));
      return false;
    }
  }

  void take(const cache::Entry& entry) {
    take_(entry);
    load_ = {.label = entry.label, .target = entry.artifact.target};
  }

  const Installation& installation_;
  const Settings settings_;
  const cache::Cache cache_;
  const cache::Request& request_;
  const std::string& key_;
  const jit::Machine machine_;
  const TakeEntry take_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  Load load_;
};

}  // namespace

void History::add(Load load) {
  ++(load.compiled ? compiled : cache_hits);
  if (load.compiled) compile_seconds += load.seconds;
  latest.push_back(std::move(load));
  if (latest.size() > kRemembered) latest.pop_front();
}

std::shared_ptr<const Function> Loader::load(const jit::Job& job, Device device,
                                             const std::shared_ptr<Storage>& storage) {
  // A kernel that is filed under the storage's address keeps it alive, so no other can have it.
  const auto owner = reinterpret_cast<std::uintptr_t>(storage.get());
  const platform::ForkGuard no_forks;
  const auto start = std::chrono::steady_clock::now();
  const cache::Request request = request_for(job, installation_.abi_tag());
  const std::string key = cache::key_of(request);
  const auto place_of = [&](const Function& function) {
    return std::tuple(key, device, storage && !function.has_variables() ? 0 : owner);
  };
  for (const std::uint64_t candidate : {owner, std::uint64_t{0}}) {
    const std::scoped_lock lock(mutex_);
    const auto known = functions_.find({key, device, candidate});
    if (known != functions_.end() && known->first == place_of(*known->second.function)) {
      known->second.last_wanted = start;
      return known->second.function;
    }
  }
  unload_idle_functions();

  std::shared_ptr<const Function> function;
  const auto link = [&](const cache::Entry& entry) {
    function = std::make_shared<const Function>(entry, device, storage);
  };
  const auto machine = device.is_cpu() ? jit::Machine::this_cpu() : cuda::machine_of(device.index);
  Load load = Fetch(*this, request, key, machine, link).run(job.own_compiler);

  const std::scoped_lock lock(mutex_);
  history_.add(std::move(load));
  return functions_.try_emplace(place_of(*function), function, start).first->second.function;
}

cache::Entry Loader::fetch(const jit::Job& job, const jit::Machine& machine) {
  const platform::ForkGuard no_forks;
  const cache::Request request = request_for(job, installation_.abi_tag());
  const std::string key = cache::key_of(request);
  cache::Entry fetched;
  const auto keep = [&](const cache::Entry& entry) { fetched = entry; };
  Load load = Fetch(*this, request, key, machine, keep).run(job.own_compiler);

  const std::scoped_lock lock(mutex_);
  history_.add(std::move(load));
  return fetched;
}

cache::Entry Loader::fetch(const std::string& key, const std::function<jit::Job()>& make_job,
                           const jit::Machine& machine) {
  const platform::ForkGuard no_forks;
  const cache::Request unread;
  cache::Entry fetched;
  Fetch lookup(*this, unread, key, machine, [&](const cache::Entry& entry) { fetched = entry; });
  if (!lookup.find()) return fetch(make_job(), machine);
  Load load = lookup.finish();

  const std::scoped_lock lock(mutex_);
  history_.add(std::move(load));
  return fetched;
}

// Only here, and not when a kernel is dropped: unloading waits for the GPU, and a garbage collector
// may drop a kernel at any moment.
void Loader::unload_idle_functions() {
  std::vector<std::shared_ptr<const Function>> unloaded;  // Destroyed outside the lock.
  const std::scoped_lock lock(mutex_);
  std::vector<decltype(functions_)::iterator> idle;
  for (auto each = functions_.begin(); each != functions_.end(); ++each) {
    const auto& function = each->second.function;
    const bool captured =
        !std::get<Device>(each->first).is_cpu() && function->on_gpu().is_in_a_graph();
    if (function.use_count() == 1 && !captured) idle.push_back(each);
  }
  std::ranges::sort(idle, std::greater(), [](auto each) { return each->second.last_wanted; });
  for (size_t i = kIdleFunctions; i < idle.size(); ++i) {
    unloaded.push_back(std::move(functions_.extract(idle[i]).mapped().function));
  }
}

jit::Signature Loader::describe(const jit::Job& job) {
  const platform::ForkGuard no_forks;
  const cache::Request request = request_for(job, installation_.abi_tag());
  const Settings current = settings();
  const cache::Cache cache(current.layers);
  const std::string key = cache::key_of(request);
  const auto for_any_target = [&] { return cache.find(key, [](const auto&) { return 0; }); };
  if (const auto entry = for_any_target()) return jit::parse_signature(entry->signature);

  const auto [compiler, target] = nvrtc_of(installation_);
  if (!current.may_compile) {
    refuse_to_compile(installation_, current, request, {target, jit::CudaVersion::any()});
  }
  const auto lock =
      lock_for_compiling(cache, installation_, request, {key, target.name(), compiler->name()});
  if (const auto entry = for_any_target()) return jit::parse_signature(entry->signature);
  const cache::Record record = compile_record(request, *compiler, target);
  cache.publish(record);
  return jit::parse_signature(record.entry.signature);
}

void Loader::add_cache(const std::filesystem::path& path) {
  cache::require_usable_layer(path);
  const std::filesystem::path absolute = platform::reachable(path);
  const std::scoped_lock lock(mutex_);
  if (std::ranges::count(added_caches_, absolute) == 0) added_caches_.push_back(absolute);
}

Settings Loader::settings() const {
  Settings settings = Settings::read();
  const std::scoped_lock lock(mutex_);
  auto& layers = settings.layers.read_only;
  layers.insert(layers.end(), added_caches_.begin(), added_caches_.end());
  return settings;
}

History Loader::history() const {
  const std::scoped_lock lock(mutex_);
  return history_;
}

}  // namespace ds_jit::runtime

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

struct Fetched {
  std::shared_ptr<const Function> function;
  Load load;
};

std::string how_to_add(const Installation& installation, const cache::Request& request,
                       const jit::Target& target) {
  const std::string options =
      installation.prewarm_options_for(job_of(request), cache::key_of(request));
  const std::string targets = target.backend() == jit::Backend::kCpu
                                  ? format_text("--arch none --cpu {}", target.name())
                                  : format_text("--arch {} --cpu none", target.name());
  if (!options.empty()) return format_text("Add it with `ds-jit prewarm {} {}`.", options, targets);
  return format_text(
      "No imported module declares this kernel, so run the program once without DS_JIT_COMPILE, "
      "and add it with `ds-jit prewarm --from ITS_CACHE_DIRECTORY {}`.",
      targets);
}

[[noreturn]] void refuse_to_compile(const Installation& installation, const Settings& settings,
                                    const cache::Request& request, const jit::Machine& machine) {
  fail<CacheMissError>("DS_JIT_COMPILE=never, and no cache holds {} for {}. {} {}",
                       label_of(job_of(request)), machine.target.name(),
                       MissExplainer(settings.layers).explain(request, machine),
                       how_to_add(installation, request, machine.target));
}

// The work of getting one kernel that is not in memory.
class Fetch {
 public:
  Fetch(const Loader& loader, const cache::Request& request, const std::string& key, Device device,
        std::shared_ptr<Storage> storage)
      : installation_(loader.installation()),
        settings_(loader.settings()),
        cache_(settings_.layers),
        request_(request),
        key_(key),
        device_(device),
        storage_(std::move(storage)),
        machine_(device.is_cpu() ? jit::Machine::this_cpu() : cuda::machine_of(device.index)) {}

  Fetched run() {
    if (auto found = from_cache([&](const cache::Candidate& candidate, int distance) {
          return spares_a_compile(candidate, distance) || !settings_.may_compile;
        })) {
      return *found;
    }
    if (!settings_.may_compile) refuse_to_compile(installation_, settings_, request_, machine_);
    if (device_.is_cpu()) return compile(clang_of(installation_), machine_.target);

    jit::NvrtcChoice nvrtc;
    try {
      nvrtc = nvrtc_of(installation_, machine_);
    } catch (const UnavailableError&) {
      if (auto found = from_cache([](const auto&, int) { return true; })) return *found;
      throw;
    }
    return compile(*nvrtc.compiler, nvrtc.target);
  }

 private:
  Fetched compile(const jit::Compiler& compiler, const jit::Target& target) {
    const cache::Artifact artifact{key_, target.name(), compiler.name()};
    const auto lock = lock_for_compiling(cache_, installation_, request_, artifact);
    if (auto found = from_cache([&](const cache::Candidate& candidate, int) {
          return candidate.artifact.target == artifact.target;
        })) {
      return *found;
    }
    const cache::Record record = compile_record(request_, compiler, target);
    Fetched fetched = link(record.entry);  // First, so that only what loads is published.
    fetched.load.compiled = true;
    if (!settings_.why_not_writable.empty()) {
      cache::report_trouble(
          format_text("compiled kernels are not kept, because {}; set "
                      "DS_JIT_CACHE_DIR to a directory that you trust.",
                      settings_.why_not_writable));
    }
    cache_.publish(record);
    return fetched;
  }

  template <class Accept>
  std::optional<Fetched> from_cache(const Accept& accept) {
    const auto entry = cache_.find(key_, [&](const cache::Candidate& candidate) {
      const auto distance = distance_of(candidate.artifact, machine_);
      return distance && accept(candidate, *distance) ? distance : std::nullopt;
    });
    if (!entry) return std::nullopt;
    try {
      return link(*entry);
    } catch (const CompileError& error) {
      cache::report_trouble(format_text("the cached {} does not load: {}. It is compiled instead.",
                                        entry->label, error.what()));
      return std::nullopt;
    }
  }

  [[nodiscard]] Fetched link(const cache::Entry& entry) const {
    return {.function = std::make_shared<const Function>(entry, device_, storage_),
            .load = {.label = entry.label, .target = entry.artifact.target}};
  }

  const Installation& installation_;
  const Settings settings_;
  const cache::Cache cache_;
  const cache::Request& request_;
  const std::string& key_;
  const Device device_;
  const std::shared_ptr<Storage> storage_;
  const jit::Machine machine_;
};

}  // namespace

void History::add(Load load) {
  ++(load.compiled ? compiled : cache_hits);
  if (load.compiled) compile_seconds += load.seconds;
  latest.push_back(std::move(load));
  if (latest.size() > kRemembered) latest.pop_front();
}

std::shared_ptr<const Function> Loader::load(const jit::Job& job, Device device,
                                             std::uint64_t owner) {
  return load_for(owner, job, device, nullptr);
}

// A kernel that is filed under the storage's address keeps it alive, so no other can have it.
std::shared_ptr<const Function> Loader::load(const jit::Job& job, Device device,
                                             const std::shared_ptr<Storage>& storage) {
  return load_for(reinterpret_cast<std::uintptr_t>(storage.get()), job, device, storage);
}

std::shared_ptr<const Function> Loader::load_for(std::uint64_t owner, const jit::Job& job,
                                                 Device device,
                                                 const std::shared_ptr<Storage>& storage) {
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

  auto [function, load] = Fetch(*this, request, key, device, storage).run();
  load.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  log::info(format_text("{} {} for {} in {:.1f} ms", load.compiled ? "compiled" : "loaded",
                        load.label, load.target, 1000 * load.seconds));

  const std::scoped_lock lock(mutex_);
  history_.add(std::move(load));
  return functions_.try_emplace(place_of(*function), function, start).first->second.function;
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

#include "runtime/loader.h"

#include <algorithm>
#include <chrono>
#include <format>
#include <memory>
#include <optional>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "cache/cache.h"
#include "cache/database.h"
#include "jit/clang.h"
#include "jit/nvrtc.h"
#include "runtime/cpu_linker.h"
#include "runtime/cuda_driver.h"
#include "runtime/explain.h"
#include "runtime/request.h"

namespace ds_jit::runtime {
namespace {

struct Fetched {
  Function function;
  Load load;
};

// The work of getting one kernel that is not in memory.
class Fetch {
 public:
  Fetch(const Loader& loader, const cache::Request& request, const std::string& key, Device device)
      : installation_(loader.installation()),
        settings_(loader.settings()),
        cache_(settings_.layers),
        request_(request),
        key_(key),
        device_(device),
        machine_(device.is_cpu() ? jit::Machine::this_cpu() : cuda::machine_of(device.index)) {}

  Fetched run() {
    if (auto found = from_cache([&](const cache::Candidate& candidate, int distance) {
          return spares_a_compile(candidate, distance) || !settings_.may_compile;
        })) {
      return *found;
    }
    if (!settings_.may_compile) {
      fail<CacheMissError>(
          "DS_JIT_COMPILE=never, and no cache holds {} for {}. {} Add it with `ds-jit prewarm`.",
          label_of(job_of(request_)), machine_.target.name(),
          explain_miss(settings_.layers, request_, machine_));
    }
    if (device_.is_cpu())
      return compile(jit::Clang(installation_.clang_executable()), machine_.target);

    jit::NvrtcChoice nvrtc;
    try {
      nvrtc = jit::choose_nvrtc(nvrtc_libraries(installation_), machine_);
    } catch (const UnavailableError&) {
      if (auto found = from_cache([](const auto&, int) { return true; })) return *found;
      throw;
    }
    return compile(*nvrtc.compiler, nvrtc.target);
  }

 private:
  Fetched compile(const jit::Compiler& compiler, const jit::Target& target) {
    const cache::Artifact artifact{key_, target.name(), compiler.name()};
    const auto turn = cache_.take_turn(artifact);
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
          std::format("compiled kernels are not kept, because {}; set "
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
    } catch (const Error& error) {
      cache::report_trouble(std::format("the cached {} does not load: {}. It is compiled instead.",
                                        entry->label, error.what()));
      return std::nullopt;
    }
  }

  [[nodiscard]] Fetched link(const cache::Entry& entry) const {
    return {.function = {.address =
                             device_.is_cpu()
                                 ? cpu::load_function(entry.binary, entry.symbol)
                                 : cuda::load_function(device_.index, entry.binary, entry.symbol),
                         .signature = jit::parse_signature(entry.signature)},
            .load = {.label = entry.label, .target = entry.artifact.target}};
  }

  const Installation& installation_;
  const Settings settings_;
  const cache::Cache cache_;
  const cache::Request& request_;
  const std::string& key_;
  const Device device_;
  const jit::Machine machine_;
};

}  // namespace

const Function& Loader::load(const jit::Job& job, Device device) {
  const auto start = std::chrono::steady_clock::now();
  const cache::Request request = request_for(job, installation_.abi_tag());
  const std::pair place(cache::key_of(request), device);
  {
    const std::scoped_lock lock(mutex_);
    if (const auto known = functions_.find(place); known != functions_.end()) return known->second;
  }

  auto [function, load] = Fetch(*this, request, place.first, device).run();
  load.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  log::info(std::format("{} {} for {} in {:.1f} ms", load.compiled ? "compiled" : "loaded",
                        load.label, load.target, 1000 * load.seconds));

  const std::scoped_lock lock(mutex_);
  history_.push_back(std::move(load));
  return functions_.try_emplace(place, std::move(function)).first->second;
}

void Loader::add_cache(const std::filesystem::path& path) {
  if (!platform::file_info(path).value_or(platform::FileInfo{}).is_directory) {
    try {
      const cache::Database pack(path);
    } catch (const cache::FileError& error) {
      fail<ValueError>("cannot add {}: {}; give a cache directory, or a pack from `ds-jit prewarm`",
                       to_utf8(path), error.what());
    }
  }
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

std::vector<Load> Loader::history() const {
  const std::scoped_lock lock(mutex_);
  return history_;
}

}  // namespace ds_jit::runtime

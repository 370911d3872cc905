#include "python/bindings/ops/optimizers/pinned_host.h"

#include <algorithm>

#include "platform/affinity.h"
#include "platform/process.h"
#include "python/bindings/torch/api.h"

namespace ds_jit::python::optimizers {
namespace {

const std::optional<platform::OpenMp>& openmp_of_torch() {
  static std::optional<platform::OpenMp>* found = nullptr;
  return made_once(found, [] {
    TorchApi::get();
    const auto library = platform::Library::if_loaded(platform::library_file_name("torch_cpu"));
    return library ? platform::OpenMp::find(*library) : std::nullopt;
  });
}

}  // namespace

PinnedHost::PinnedHost(int most_threads)
    : openmp_(openmp_of_torch()), most_threads_(most_threads) {}

void PinnedHost::parallel_for(std::int64_t count, std::int64_t grain, RangeFunction function,
                              void* context) {
  const auto affinity = platform::Affinity::of_this_thread();
  const int cores = affinity.cores();
  const int threads = most_threads_ > 0 ? std::min(cores, most_threads_) : cores;
  if (threads == 1) return function(0, count, context);
  // After a fork, only torch's host knows a safe way to OpenMP.
  if (threads == 0 || !openmp_ || platform::is_forked()) {
    return torch_.parallel_for(count, grain, function, context);
  }

  auto take_shares = [&](std::int64_t first, std::int64_t end) {
    // OpenMP's helpers stay on the cores that the caller had when they were started.
    if (platform::Affinity::of_this_thread() != affinity) affinity.apply_to_this_thread();
    function(count * first / threads, count * end / threads, context);
  };
  // Every launch has the whole team, since GNU's runtime ends the threads that a smaller one omits.
  openmp_->parallel_for(
      threads, threads, 1,
      [](std::int64_t first, std::int64_t end, void* closure) {
        (*static_cast<decltype(take_shares)*>(closure))(first, end);
      },
      &take_shares);
}

}  // namespace ds_jit::python::optimizers

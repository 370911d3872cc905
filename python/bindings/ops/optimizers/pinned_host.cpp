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

  // It is written only when it changes, so that it stays in the helpers' caches.
  thread_local platform::Affinity latest;
  if (latest != affinity) latest = affinity;
  // Every launch has the whole team, since GNU's runtime ends the threads that a smaller one omits.
  openmp_->run_on_each(threads, [=, &of_caller = latest](int index, int size) {
    // OpenMP's helpers stay on the cores that the caller had when they were started.
    if (index > 0 && platform::Affinity::of_this_thread() != of_caller) {
      of_caller.apply_to_this_thread();
    }
    function(count * index / size, count * (index + 1) / size, context);
  });
}

}  // namespace ds_jit::python::optimizers

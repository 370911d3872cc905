#include "python/bindings/torch/openmp.h"

#include <algorithm>
#include <array>
#include <atomic>

namespace ds_jit::python {

// The place in a source file that Intel's runtime asks for with each call.
struct OpenMp::Location {
  std::array<std::int32_t, 4> flags{0, 2, 0, 0};
  const char* text = ";ds_jit;parallel_for;0;0;;";
};

std::optional<OpenMp> OpenMp::find(const platform::Library& torch_cpu) {
  OpenMp found;
  found.gnu_parallel_ =
      torch_cpu.find<std::remove_pointer_t<decltype(gnu_parallel_)>>("GOMP_parallel");
  if (found.gnu_parallel_ != nullptr) return found;
  const auto intel = platform::Library::if_loaded(platform::library_file_name("libiomp5md"));
  if (!intel) return std::nullopt;
  intel->require("__kmpc_global_thread_num", found.intel_thread_id_);
  intel->require("__kmpc_push_num_threads", found.intel_set_threads_);
  intel->require("__kmpc_fork_call", found.intel_fork_);
  return found;
}

void OpenMp::parallel_for(int threads, std::int64_t count, std::int64_t grain,
                          runtime::Host::RangeFunction function, void* context) const {
  const std::int64_t shares = std::clamp<std::int64_t>(count / grain, 1, threads);
  const std::int64_t share = ((count - 1) / shares) + 1;
  // Shares are claimed rather than assigned, since the runtime may grant fewer threads.
  std::atomic<std::int64_t> next = 0;
  auto work = [&] {
    for (std::int64_t begin = 0; (begin = next.fetch_add(share)) < count;) {
      function(begin, std::min(begin + share, count), context);
    }
  };
  run_on_each(
      static_cast<int>(shares), [](void* closure) { (*static_cast<decltype(work)*>(closure))(); },
      &work);
}

void OpenMp::run_on_each(int threads, Region* region, void* closure) const {
  if (gnu_parallel_ != nullptr) {
    gnu_parallel_(region, closure, threads, 0);
    return;
  }
  static constexpr Location kHere;
  intel_set_threads_(&kHere, intel_thread_id_(&kHere), threads);
  intel_fork_(&kHere, 2, [](int*, int*, Region* run, void* with) { run(with); }, region, closure);
}

}  // namespace ds_jit::python

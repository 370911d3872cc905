#include "platform/openmp.h"

#include <algorithm>
#include <array>
#include <atomic>

namespace ds_jit::platform {

// The place in a source file that Intel's runtime asks for with each call.
struct OpenMp::Location {
  std::array<std::int32_t, 4> flags{0, 2, 0, 0};
  const char* text = ";ds_jit;parallel_for;0;0;;";
};

OpenMp::OpenMp(Library library) : library_(library) {
  library.require("omp_get_thread_num", thread_number_);
  library.require("omp_get_num_threads", team_size_);
}

std::optional<OpenMp> OpenMp::find(const Library& torch_cpu) {
  if (torch_cpu.find<void>("GOMP_parallel") != nullptr) {
    OpenMp found(torch_cpu);
    torch_cpu.require("GOMP_parallel", found.gnu_parallel_);
    return found;
  }
  const auto intel = Library::if_loaded(library_file_name("libiomp5md"));
  if (!intel) return std::nullopt;
  OpenMp found(*intel);
  intel->require("__kmpc_global_thread_num", found.intel_thread_id_);
  intel->require("__kmpc_push_num_threads", found.intel_set_threads_);
  intel->require("__kmpc_fork_call", found.intel_fork_);
  return found;
}

void OpenMp::parallel_for(int threads, std::int64_t count, std::int64_t grain,
                          RangeFunction function, void* context) const {
  const std::int64_t shares = std::clamp<std::int64_t>(count / grain, 1, threads);
  const std::int64_t share = ((count - 1) / shares) + 1;
  // Shares are claimed rather than assigned, since the runtime may grant fewer threads.
  std::atomic<std::int64_t> next = 0;
  run_on_each(static_cast<int>(shares), [&](int /*index*/, int /*size*/) {
    for (std::int64_t begin = 0; (begin = next.fetch_add(share)) < count;) {
      function(begin, std::min(begin + share, count), context);
    }
  });
}

void OpenMp::start_region(int threads, Region* region, void* closure) const {
  if (gnu_parallel_ != nullptr) {
    gnu_parallel_(region, closure, threads, 0);
    return;
  }
  static constexpr Location kHere;
  const int thread = intel_thread_id_(&kHere);
  if (threads > 0) intel_set_threads_(&kHere, thread, threads);
  intel_fork_(&kHere, 2, [](int*, int*, Region* run, void* with) { run(with); }, region, closure);
}

}  // namespace ds_jit::platform

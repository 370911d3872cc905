// Runs work on torch's threads, through the OpenMP runtime that torch loaded.
#pragma once

#include <cstdint>
#include <optional>

#include "platform/library.h"

namespace ds_jit::platform {

class OpenMp {
 public:
  using RangeFunction = void (*)(std::int64_t begin, std::int64_t end, void* context);

  static std::optional<OpenMp> find(const Library& torch_cpu);

  // It has the functions of <omp.h>.
  [[nodiscard]] const Library& library() const { return library_; }

  // Calls work(index, count) on each thread of a team, which may be smaller than is asked. With 0
  // threads, the runtime chooses.
  template <class Work>
  void run_on_each(int threads, const Work& work) const {
    auto take_part = [&] { work(thread_number_(), team_size_()); };
    start_region(
        threads, [](void* closure) { (*static_cast<decltype(take_part)*>(closure))(); },
        &take_part);
  }

  void parallel_for(int threads, std::int64_t count, std::int64_t grain, RangeFunction function,
                    void* context) const;

 private:
  struct Location;
  using Region = void(void* closure);
  using IntelRegion = void(int*, int*, Region*, void* closure);

  explicit OpenMp(Library library);

  void start_region(int threads, Region* region, void* closure) const;

  Library library_;
  int (*thread_number_)() = nullptr;
  int (*team_size_)() = nullptr;
  void (*gnu_parallel_)(Region*, void* closure, unsigned threads, unsigned flags) = nullptr;
  // Intel's runtime has GNU's entry points on Linux only.
  int (*intel_thread_id_)(const Location*) = nullptr;
  void (*intel_set_threads_)(const Location*, int thread_id, int threads) = nullptr;
  void (*intel_fork_)(const Location*, int arguments, IntelRegion*, ...) = nullptr;
};

}  // namespace ds_jit::platform

// Runs work on torch's threads before torch 2.10, through the OpenMP runtime that torch loaded.
#pragma once

#include <cstdint>
#include <optional>

#include "platform/library.h"
#include "runtime/launch/host.h"

namespace ds_jit::python {

class OpenMp {
 public:
  static std::optional<OpenMp> find(const platform::Library& torch_cpu);

  void parallel_for(int threads, std::int64_t count, std::int64_t grain,
                    runtime::Host::RangeFunction function, void* context) const;

 private:
  struct Location;
  using Region = void(void* closure);
  using IntelRegion = void(int*, int*, Region*, void* closure);

  void run_on_each(int threads, Region* region, void* closure) const;

  void (*gnu_parallel_)(Region*, void* closure, unsigned threads, unsigned flags) = nullptr;
  // Intel's runtime has GNU's entry points on Linux only.
  int (*intel_thread_id_)(const Location*) = nullptr;
  void (*intel_set_threads_)(const Location*, int thread_id, int threads) = nullptr;
  void (*intel_fork_)(const Location*, int arguments, IntelRegion*, ...) = nullptr;
};

}  // namespace ds_jit::python

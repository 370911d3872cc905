// Makes the kernels of a program share its __device__ variables, although each has its own copies.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <tuple>
#include <vector>

#include "runtime/launch/shared_variable.h"
#include "runtime/loader/function.h"

namespace ds_jit::runtime {

// Surrounds a launch with the copies that its variables need. A variable whose address cannot be
// found stays apart in each kernel, with one warning. The functions must outlive this object.
// Thread-safe.
class Handover {
 public:
  using Launch = std::function<void()>;
  // Gives a second module of the kernel that is being launched, or throws Error.
  using LoadSpare = std::function<const Function&()>;

  void run_on_cpu(const Function& function, const Launch& launch);
  void run_on_gpu(const Function& function, int gpu, void* stream, const Launch& launch,
                  const LoadSpare& load_spare);

 private:
  // One variable on one device.
  struct Variable {
    SharedOnCpu on_cpu;
    SharedOnGpu on_gpu;
    int users = 0;
    bool may_be_written = false;
    bool has_warned = false;
  };

  struct Use {
    std::string name;
    Variable* variable;
    VariableCopy copy;
  };

  const std::vector<Use>& uses_of(const Function& function, Device device);

  std::mutex mutex_;
  std::mutex cpu_mutex_;  // Held while a CPU kernel runs, which must not delay a launch on a GPU.
  std::map<std::tuple<Device, std::string, size_t>, Variable> variables_;  // By name and size.
  std::map<const Function*, std::vector<Use>> uses_;
};

}  // namespace ds_jit::runtime

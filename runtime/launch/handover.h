// Makes the kernels of a program share its __device__ variables, although each has its own copies.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "runtime/loader/function.h"

namespace ds_jit::runtime {

// Before a kernel runs, it is given what another has written since. A kernel that alone uses a
// variable, or shares one that nobody writes, costs no copy. Thread-safe.
class Handover {
 public:
  // Calls `launch`, which queues `function` or runs it. The function must outlive this object.
  // Throws Error, without launching, where a value could not be handed over.
  void run(const Function& function, std::string_view kernel, Device device, void* stream,
           const std::function<void()>& launch);

 private:
  struct Copy {
    const Function* function = nullptr;
    std::string symbol;

    [[nodiscard]] std::span<std::byte> bytes() const { return function->variable(symbol); }
  };

  // One variable on one device.
  struct State {
    Copy newest;                               // Has no function until a kernel has written.
    std::set<const Function*> up_to_date;      // Those whose copy equals the newest.
    std::map<const Function*, bool> in_graph;  // The captured kernels, and whether each writes.
    Copy last_on_cpu;
    std::string digest_before;  // Of that copy, from before its kernel ran.

    void note_write(const Copy& copy);
    [[nodiscard]] bool is_stale(const Copy& copy) const;
    void update(const Copy& copy, std::string_view kernel, Device device);
    void prepare_on_cpu(const Copy& copy, std::string_view kernel);
    void prepare_on_gpu(const Copy& copy, bool writes, std::string_view kernel, Device device,
                        bool is_captured);
  };

  std::mutex mutex_;
  std::map<std::pair<Device, std::string>, State> states_;
};

}  // namespace ds_jit::runtime

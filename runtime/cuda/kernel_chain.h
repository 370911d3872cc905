// Builds a CUDA graph of kernels that run one after another. It is built node by node, because
// capturing a stream fails if another thread happens to wait for the GPU.
#pragma once

#include "runtime/cuda/driver.h"

namespace ds_jit::runtime::cuda {

struct GraphApi;

// A kernel that was compiled for sm_90 or later may start before the one before it has ended, so it
// must execute `griddepcontrol.wait` before it touches what earlier kernels use. Not thread-safe.
class KernelChain {
 public:
  static constexpr int kLeastDriverMajor = 12;

  explicit KernelChain(int gpu);
  KernelChain(const KernelChain&) = delete;
  KernelChain& operator=(const KernelChain&) = delete;
  ~KernelChain();  // Launches that are still queued run to their end.

  [[nodiscard]] int gpu() const { return gpu_; }
  [[nodiscard]] bool can_start_early(const Module& module) const;

  // Copies the arguments. Nothing can be appended after the first launch.
  void append(Module& module, const Geometry& geometry, void** arguments);

  void launch(void* stream);

 private:
  const GraphApi& api_;
  int gpu_;
  void* graph_ = nullptr;
  void* last_node_ = nullptr;
  void* executable_ = nullptr;
};

}  // namespace ds_jit::runtime::cuda

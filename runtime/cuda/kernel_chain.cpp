#include "runtime/cuda/kernel_chain.h"

#include "platform/environment.h"
#include "runtime/cuda/driver_api.h"

namespace ds_jit::runtime::cuda {
namespace {

const GraphApi& graph_api() {
  static const GraphApi instance(platform::Library::open(platform::kCudaDriverName));
  return instance;
}

}  // namespace

KernelChain::KernelChain(int gpu) : api_(graph_api()), gpu_(gpu) {
  in_context(gpu_,
             [this] { check_status(api_.cuGraphCreate(&graph_, 0), "create a graph for", gpu_); });
}

KernelChain::~KernelChain() {
  if (executable_ != nullptr) api_.cuGraphExecDestroy(executable_);
  api_.cuGraphDestroy(graph_);
}

bool KernelChain::can_start_early(const Module& module) const {
  return api_.cuGraphAddDependencies_v2 != nullptr && module.can_start_early();
}

void KernelChain::append(Module& module, const Geometry& geometry, void** arguments) {
  const KernelNode kernel{.function = module.function_for_graph(),
                          .grid = geometry.grid,
                          .block = geometry.block,
                          .shared_bytes = geometry.shared_bytes,
                          .arguments = arguments};
  in_context(gpu_, [&] {
    const bool follows = last_node_ != nullptr;
    const bool overlaps = follows && can_start_early(module);
    void* node = nullptr;
    int status = api_.cuGraphAddKernelNode_v2(&node, graph_, &last_node_,
                                              follows && !overlaps ? 1 : 0, &kernel);
    if (status == 0 && overlaps) {
      const GraphEdge edge{.from_port = kProgrammaticPort, .type = kProgrammaticEdge};
      status = api_.cuGraphAddDependencies_v2(graph_, &last_node_, &node, &edge, 1);
    }
    check_status(status, "add a kernel to a graph for", gpu_);
    last_node_ = node;
  });
}

void KernelChain::launch(void* stream) {
  in_context(gpu_, [this, stream] {
    if (executable_ == nullptr) {
      check_status(api_.cuGraphInstantiateWithFlags(&executable_, graph_, 0), "prepare a graph for",
                   gpu_);
    }
    check_status(api_.cuGraphLaunch(executable_, stream), "launch a graph on", gpu_);
  });
}

}  // namespace ds_jit::runtime::cuda

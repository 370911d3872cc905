// Tells how long a CUDA graph that someone else captures can still be replayed.
#pragma once

#include <memory>

namespace ds_jit::runtime::cuda {

// For a stream that is being captured. The result expires soon after the graph and its executable
// forms have been destroyed, and their launches have ended.
std::weak_ptr<void> lifetime_of_captured_graph(int gpu, void* stream);

}  // namespace ds_jit::runtime::cuda

// Tells how long a CUDA graph that someone else captures can still be replayed.
#pragma once

#include <memory>

namespace ds_jit::runtime::cuda {

// The graph into which the stream is being captured holds the token. It drops it, on one of the
// driver's threads, once it and its executable forms are destroyed and their launches have ended.
void give_to_captured_graph(int gpu, void* stream, const std::shared_ptr<void>& token);

// The result expires when such a token is dropped.
std::weak_ptr<void> lifetime_of_captured_graph(int gpu, void* stream);

}  // namespace ds_jit::runtime::cuda

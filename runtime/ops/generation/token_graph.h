// Runs a stack on one token of each sequence, as one CUDA graph of five kernels for each layer, or
// seven for a large batch.
#pragma once

#include <span>

#include "runtime/cuda/kernel_chain.h"
#include "runtime/ops/generation/request.h"

namespace ds_jit::runtime::generation {

// It serves every position and every cache, for one batch size of up to kMaxRows. Its launches
// share its working memory, so they must all go to one stream.
class TokenGraph {
 public:
  // Among how many blocks a head's keys are best split. Any count gives the right result.
  static int splits_for(const Stack& stack, std::int64_t batch, std::int64_t slots);

  TokenGraph(Host& host, const Stack& stack, std::int64_t batch, int splits);

  // The request must have been checked.
  HiddenStates run(Host& host, const Request& request, const KvBuffer& cache);

 private:
  struct Extras {
    const Norm* norm = nullptr;
    Activation activation = Activation::kNone;
    Array residual;
  };

  void append_projection(Host& host, const Array& input, std::span<const Linear> linears,
                         const Array& output, const Extras& extras);
  // Whether the batch and the GPU suit the kernel that holds all of a matrix's weights.
  bool may_hold_matrices(Host& host) const;
  // Returns false if the matrix does not suit that kernel.
  bool append_held(Host& host, const Projection& projection, int layout);
  void append_norm(Host& host, const Array& input, const NormWeights& norm);
  void append_attention(Host& host, int layer);

  const Stack& stack_;
  std::int64_t batch_;
  cuda::Geometry attention_geometry_;
  Array state_;
  std::int64_t multiprocessors_;
  Array arrivals_, partials_;  // For each kernel in turn whose blocks share a result.
  Array layer_inputs_;         // One more than there are layers.
  Array qkv_, context_, attended_, normalized_, activated_;
  cuda::KernelChain chain_;
  bool holds_matrices_;
};

}  // namespace ds_jit::runtime::generation

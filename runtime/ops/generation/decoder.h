// Runs a decoder stack on the GPU, for ds_jit.inject.
#pragma once

#include <map>
#include <memory>
#include <tuple>

#include "base/error.h"
#include "runtime/ops/generation/token_graph.h"

namespace ds_jit::runtime::generation {

// A request that the kernels cannot take. Any other error of a call is a fault.
struct Refusal : ValueError {
  using ValueError::ValueError;
};

// It holds nothing of any sequence. Threads may share it if the host runs only one of them at a
// time, as Python does.
class Decoder {
 public:
  struct Result {
    HiddenStates states;
    KvBuffer cache;  // Its count of used slots is still that from before the call.
  };

  // Throws TypeError or ValueError for a stack that the kernels cannot take.
  Decoder(Host& host, Stack stack);

  // After a Refusal, nothing that the caller holds has changed.
  Result run(Host& host, Request request);

  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() = default;

 private:
  HiddenStates run_token(Host& host, const Request& request, const KvBuffer& cache);

  Stack stack_;
  // By stream, batch size and splits. A call takes its graph out, since another thread may run
  // meanwhile.
  std::multimap<std::tuple<void*, std::int64_t, int>, std::unique_ptr<TokenGraph>> idle_graphs_;
};

}  // namespace ds_jit::runtime::generation

// Sums a CPU tensor over the ranks of one machine, through shared memory.
#pragma once

#include <atomic>

#include "runtime/launch/host.h"
#include "runtime/op_support/shipped_kernel.h"
#include "runtime/ops/collectives/exchange.h"

namespace ds_jit::runtime::collectives {

extern const Op shm_comm_op;

// One rank's end of the all-reduce.
class Communicator : private Exchange {
 public:
  using Exchange::address;
  using Exchange::connect;
  using Exchange::Exchange;

  // Works in place, and gives every rank the same bits. A call that fails part of the way also
  // fails on the other ranks, and so do all later calls. `group` names a process group that has
  // every rank.
  void all_reduce(Host& host, const Tensor& tensor, const std::string& group);

 private:
  std::atomic_flag is_busy_;
};

}  // namespace ds_jit::runtime::collectives

// Checks the tensors that describe a ragged batch, and divides a batch into atoms.
#pragma once

#include <cstdint>

#include "kernels_src/ops/ragged/batch.h"
#include "runtime/op_support/operands.h"

namespace ds_jit::runtime::ragged {

// They are named as in DeepSpeed. A call that does not take the last ones leaves them out.
struct BatchTensors {
  Array batch_metadata;  // A BatchSize.
  Array seq_metadata;    // A Sequence in each row.
  Array tokens_to_seq;
  Array kv_ptrs;  // A PageTable for each sequence.
};

// Keeps contiguous forms of a batch's tensors alive, until a kernel has been launched on them.
class CheckedBatch {
 public:
  enum class Needs : std::uint8_t { kSize, kSequences, kEverything };

  // `rows` is the height of the call's lowest tensor of tokens. Only the GPU knows how many of
  // those are padding, for which `tokens_to_seq` needs no entry.
  CheckedBatch(const Operands& operands, const BatchTensors& given, Needs needs, int rows = 0);

  [[nodiscard]] ds_jit::ragged::Batch argument() const;

 private:
  BatchTensors tensors_;
  int most_tokens_ = 0;
};

// Returns how many rows of `atoms` it filled. All the tensors are on the CPU. An atom has at most
// `tokens_in_atom` tokens, unless there would then be too many atoms for the tensor.
std::int64_t build_atoms(Host& host, const Array& atoms, const BatchTensors& batch,
                         std::int64_t tokens_in_atom, std::int64_t page_size);

}  // namespace ds_jit::runtime::ragged

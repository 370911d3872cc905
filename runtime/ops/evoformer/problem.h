// Validates the tensors of an attention call, and lays its inputs out as the kernels need them.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "kernels_src/ops/evoformer/arguments.h"
#include "runtime/op_support/operands.h"
#include "runtime/ops/evoformer/attention.h"

namespace ds_jit::runtime::evoformer {

inline constexpr int kLeastArchitecture = 80;

// The kernels pad a head to the next of these sizes.
inline constexpr std::initializer_list<int> kHeadSizes = {16, 32, 64};

inline bool is_given(const Array& array) { return array && array.size() > 0; }

// Every check throws a TypeError or ValueError that names the argument.
class Problem {
 public:
  // Checks q, k, v and the biases.
  Problem(Host& host, const Attention& attention);

  [[nodiscard]] Extents mask_shape() const { return {batch, sequences, 1, 1, tokens}; }
  [[nodiscard]] Extents pair_shape() const { return {batch, 1, heads, tokens, tokens}; }
  [[nodiscard]] Extents lse_shape() const;
  [[nodiscard]] std::int64_t tiles() const;
  [[nodiscard]] int padded_head_size() const;

  // An empty `dtypes` requires that of q.
  void check_result(const Array& array, std::string_view name, const Extents& shape,
                    DTypes dtypes = {}) const;

  // These may launch copies, which live as long as the problem.
  [[nodiscard]] void* packed(const Array& array);
  [[nodiscard]] ds_jit::evoformer::Inputs inputs();

  const Operands operands;
  std::int64_t batch = 1;
  int sequences = 0, tokens = 0, heads = 0, head_size = 0;

 private:
  [[nodiscard]] const float* padded_mask_bias();
  [[nodiscard]] const void* padded_pair_bias(int stride);
  void* keep(const Array& array) { return copies_.emplace_back(array).data; }

  const Attention& attention_;
  std::vector<Array> copies_;
};

}  // namespace ds_jit::runtime::evoformer

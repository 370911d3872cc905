// Computes the layer norm or RMS norm of one row, for the norm kernel and the fused matrix product.
#pragma once

#include "kernels_src/common/rows.h"
#include "kernels_src/ops/inference/arguments.h"

namespace ds_jit::inference {

// For each packet, calls `emit` with its values before the norm, its values after it, and its
// column.
template <class T, int Lanes, class Emit>
__forceinline__ void normalize_row(const Normalization& norm, int64_t start, int width,
                                   const Emit& emit) {
  using Packet = gpu::Packet<T, Lanes>;
  struct Fetched {
    Packet input, residual;
  };
  const auto or_zeros = [](const void* data, int64_t index) {
    return data == nullptr ? Packet{} : Packet::at(data, index);
  };
  const auto fetch = [&](int column) {
    return Fetched{Packet::at(norm.input, start + column), or_zeros(norm.residual, start + column)};
  };
  const auto row = gpu::hold_row<Lanes>(width, fetch, [&](const Fetched& fetched, int column) {
    if (norm.residual == nullptr) return fetched.input;
    const Packet bias = or_zeros(norm.bias, column);
    return gpu::packet_of<T, Lanes>(
        [&](int i) { return fetched.input[i] + bias[i] + fetched.residual[i]; });
  });

  const float share = __frcp_rn(static_cast<float>(norm.matrix.columns));
  float mean = 0;
  if (norm.beta != nullptr) {
    row.each_value([&](float value) { mean += value; });
    mean = gpu::across_row(mean, gpu::Sum()) * share;
  }
  float squares = 0;
  row.each_value([&](float value) { squares += (value - mean) * (value - mean); });
  const float scale = rsqrtf((gpu::across_row(squares, gpu::Sum()) * share) + norm.epsilon);

  row.each([&](const Packet& values, int column) {
    const Packet gamma = Packet::at(norm.gamma, column);
    const Packet beta = or_zeros(norm.beta, column);
    const auto normed = [&](int i) { return ((values[i] - mean) * scale * gamma[i]) + beta[i]; };
    emit(values, gpu::packet_of<T, Lanes>(normed), column);
  });
}

}  // namespace ds_jit::inference

#include "kernels_src/common/rows.h"
#include "kernels_src/ops/inference/scores.h"

namespace ds_jit::inference {

using gpu::unrolled;

template <class T, int Lanes>
__forceinline__ void softmax_row(const Softmax& softmax) {
  using Packet = gpu::Packet<T, Lanes>;
  const int64_t start = gpu::this_row() * softmax.matrix.columns;
  const int64_t head = (softmax.first_row + gpu::this_row()) / softmax.queries;
  const int index =
      static_cast<int>(softmax.first_row + gpu::this_row() - (head * softmax.queries));
  const int position = softmax.queries == 1 ? softmax.keys - 1 : index;  // A lone one is the last.
  const Query<T> query(softmax.scoring, head / softmax.heads,
                       static_cast<int>(head % softmax.heads), index, position, softmax.keys);

  const auto fetch = [&](int column) {
    return column < query.end ? Packet::at(softmax.scores, start + column) : Packet{};
  };
  const auto prepare = [&](const Packet& raw, int column) {
    auto scores =
        gpu::packet_of<float, Lanes>([&](int i) { return raw[i] * softmax.scoring.scale; });
    unrolled<2>([&](int which) {
      if (query.biases[which] == nullptr) return;
      const T* bias = query.biases[which] + column;
      if (column + Lanes <= query.end && Packet::fits(bias)) {
        const Packet packet = Packet::at(bias, 0);
        unrolled<Lanes>([&](int i) { scores.lanes[i] += packet[i]; });
      } else {
        unrolled<Lanes>([&](int i) {
          if (column + i < query.end) scores.lanes[i] += bias[i];
        });
      }
    });
    return gpu::packet_of<float, Lanes>([&](int i) {
      return column + i >= query.first && column + i < query.end ? scores[i] : -INFINITY;
    });
  };
  const auto row = gpu::hold_row<Lanes>(gpu::this_width(softmax.matrix), fetch, prepare);

  float peak = -INFINITY;
  row.each_value([&](float score) { peak = fmaxf(peak, score); });
  peak = finite_peak(gpu::across_row(peak, gpu::Largest()));
  float total = 0;
  row.each_value([&](float score) { total += __expf(score - peak); });
  total = gpu::across_row(total, gpu::Sum());

  const float share = total == 0 ? 0 : __frcp_rn(total);
  row.each([&](const auto& scores, int column) {
    gpu::packet_of<T, Lanes>([&](int i) {
      return __expf(scores[i] - peak) * share;
    }).store_at(softmax.scores, start + column);
  });
}

template <class T>
__global__ void __launch_bounds__(gpu::kMaxRowThreads, 1) softmax(const Softmax softmax) {
  softmax.matrix.packed ? softmax_row<T, gpu::kLanesOf<T>>(softmax) : softmax_row<T, 1>(softmax);
}

}  // namespace ds_jit::inference

// The small kernels that run before a model's layers.
#include <ds_jit/detail/float16.h>

#include "kernels_src/common/words.h"
#include "kernels_src/ops/generation/arguments.h"

namespace ds_jit::generation {

__global__ void start_token(const TokenStart start) {
  const int64_t index = gpu::this_index();
  if (index == 0) *start.state_of_graph = start.state;
  if (index < start.arrival_count) start.arrivals[index] = 0;
  if (index < start.packets) {
    gpu::move_word(gpu::kPacketBytes, start.embeddings_of_graph, index, start.embeddings, index);
  }
}

template <class T>
__global__ void tabulate_angles(const RotaryAngles angles) {
  int64_t token = gpu::this_index();
  if (token >= angles.count) return;
  const int64_t pair = gpu::take(token, angles.pairs);
  float sine = 0;
  float cosine = 0;
  const float frequency = static_cast<const T*>(angles.frequencies)[pair];
  sincosf(static_cast<float>(angles.positions[token]) * frequency, &sine, &cosine);
  float* row = angles.table + (token * 2 * angles.pairs);
  row[pair] = cosine * angles.scale;
  row[angles.pairs + pair] = sine * angles.scale;
}

}  // namespace ds_jit::generation

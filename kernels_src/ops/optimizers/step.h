// Defines the settings that the host computes once for each optimizer step. Both the kernels and
// the host compile this file.
#pragma once

namespace ds_jit::optimizers {

struct Beta {
  float value;
  float complement;  // 1 - value, which loses four digits if it is worked out in float.
  float logarithm;   // Minus infinity without bias correction.
};

struct Step {
  float learning_rate;
  float learning_rate_decay;  // Adagrad's.
  float gradient_scale;
  float l2_penalty;       // Weight decay that is added to the gradient.
  float decoupled_decay;  // Weight decay that is applied to the weight directly.
  Beta beta1;
  Beta beta2;
  float first_correction;   // 1 / (1 - beta1^step), for a row without a counter.
  float second_correction;  // 1 / sqrt(1 - beta2^step), likewise.
  float epsilon;
  float epsilon_under_root;  // This and the next two are only for Lamb.
  float min_trust;
  float max_trust;

  // Values that only the device knows, so that the host need not wait for them. Each may be null.
  const float* current_learning_rate;
  const float* loss_scale;  // The gradients are divided by it, in place.
  const float* overflow;    // If it points to a value other than zero, the step is skipped.
};

// Lamb's kernel is launched three times on the same table, with kMoments, kTrust and kWeights. For
// short rows on a GPU, kTrustAndWeights replaces the last two, because an extra launch costs more
// than having each block compute its row's trust ratio.
enum class LambPass : unsigned char { kMoments, kTrust, kWeights, kTrustAndWeights };

struct SquaredNorms {
  float of_weights;
  float of_update;
};

struct LambLaunch {
  LambPass pass;
  SquaredNorms* norms;  // One for each share of a row; see kMaxShares.
  float* trust;         // One for each row.
};

// A float32 count of steps stops here, in torch too, since adding one no longer changes it.
constexpr float kLastCount = 1 << 24;

// Stochastic rounding needs a new count for each step. From kLastCount on, it therefore goes round
// the 2^23 floats that follow.
constexpr float next_count(float count, bool stochastic) {
  if (!stochastic || count < kLastCount) return count + 1;
  return count + 2 < 2 * kLastCount ? count + 2 : kLastCount;
}

// The step counters that one launch advances.
struct Counters {
  static constexpr int kCapacity = 496;
  float* addresses[kCapacity];
  bool stochastic;
};

}  // namespace ds_jit::optimizers

#include "runtime/ops/adam.h"

#include <cmath>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "kernels_src/optimizers/adam_step.h"
#include "runtime/ops/multi_tensor.h"

namespace ds_jit::runtime {
namespace {

using enum DType;
using enum optimizers::AdamColumn;

// The types are those of the weights and of the moments.
const KernelFamily& cpu_kernels() {
  static const KernelFamily family({.folder = "optimizers",
                                    .file = "adam_cpu.cpp",
                                    .function = "adam",
                                    .variants = {{kFloat32, kFloat32},
                                                 {kFloat16, kFloat32},
                                                 {kFloat16, kFloat16},
                                                 {kBFloat16, kFloat32},
                                                 {kBFloat16, kBFloat16}}});
  return family;
}

// The third type is that of a copy of the new weights.
const KernelFamily& copying_cpu_kernels() {
  static const KernelFamily family({.folder = "optimizers",
                                    .file = "adam_cpu.cpp",
                                    .function = "adam",
                                    .variants = {{kFloat32, kFloat32, kBFloat16}}});
  return family;
}

const KernelFamily& gpu_kernels() {
  static const KernelFamily family({.folder = "optimizers",
                                    .file = "adam_gpu.cu",
                                    .function = "adam",
                                    .variants = {{kFloat32}, {kFloat16}, {kBFloat16}}});
  return family;
}

void validate(const AdamOptions& options) {
  const auto require = [](bool holds, const char* name, auto value, const char* range) {
    if (!holds) fail<ValueError>("{} is {}; it must be {}", name, value, range);
  };
  const auto is_fraction = [](double value) { return value >= 0 && value < 1; };
  // A schedule may end a hair below zero, and DeepSpeed takes that.
  require(std::isfinite(options.learning_rate), "lr", options.learning_rate, "finite");
  require(is_fraction(options.beta1), "beta1", options.beta1, "at least 0 and below 1");
  require(is_fraction(options.beta2), "beta2", options.beta2, "at least 0 and below 1");
  require(options.epsilon >= 0, "eps", options.epsilon, "0 or more");
  require(std::isfinite(options.weight_decay), "weight_decay", options.weight_decay, "finite");
  require(options.step >= 1 || !options.bias_correction, "step", options.step,
          "1 or more for bias correction");
}

// In double precision: 1 - 0.999 loses four digits as a float.
optimizers::AdamStep step_constants(const AdamOptions& options) {
  const auto correction = [&](double beta) {
    return options.bias_correction ? 1 - std::pow(beta, options.step) : 1;
  };
  const auto rounded = [](double value) { return static_cast<float>(value); };
  const double decay = options.weight_decay;
  return {
      // ClosedBfloat16 relies on a NaN without payload.
      .gradient_scale = std::isnan(options.gradient_scale) ? NAN : rounded(options.gradient_scale),
      .l2_penalty = rounded(options.decoupled_decay ? 0 : decay),
      .weight_retained = rounded(options.decoupled_decay ? 1 - (options.learning_rate * decay) : 1),
      .beta1 = rounded(options.beta1),
      .one_minus_beta1 = rounded(1 - options.beta1),
      .beta2 = rounded(options.beta2),
      .one_minus_beta2 = rounded(1 - options.beta2),
      .root_correction = rounded(1 / std::sqrt(correction(options.beta2))),
      .epsilon = rounded(options.epsilon),
      .step_size = rounded(options.learning_rate / correction(options.beta1)),
  };
}

const Kernel& choose_kernel(const Rows& rows, bool with_copy) {
  rows.require_same_dtype(kGradient, kWeight);
  rows.require_same_dtype(kSecondMoment, kFirstMoment);
  const bool on_cpu = rows.device().is_cpu();
  std::vector types{rows.dtype(kWeight)};
  std::string roles = "params";
  if (on_cpu) {
    types.push_back(rows.dtype(kFirstMoment));
    roles += "/exp_avg";
  } else {
    rows.require_same_dtype(kFirstMoment, kWeight);
  }
  if (with_copy) {
    types.push_back(rows.dtype(kWeightCopy));
    roles += "/params_copy";
  }

  const KernelFamily& family = !on_cpu     ? gpu_kernels()
                               : with_copy ? copying_cpu_kernels()
                                           : cpu_kernels();
  if (const Kernel* kernel = family.find(types)) return *kernel;
  fail<TypeError>("{} is {}; on {}, Adam takes {}", roles,
                  join(types, "/", [](DType type) { return traits_of(type).name; }),
                  rows.device().name(), family.describe_variants());
}

}  // namespace

const Op& fused_adam_op() {
  static const Op op{.name = "fused_adam", .families = {&gpu_kernels(), &cpu_kernels()}};
  return op;
}

const Op& cpu_adam_op() {
  static const Op op{.name = "cpu_adam", .families = {&cpu_kernels(), &copying_cpu_kernels()}};
  return op;
}

void adam_step(Host& host, const AdamOptions& options, const AdamTensors& tensors) {
  validate(options);
  std::vector<Column> columns{{.name = "grads", .tensors = tensors.gradients, .written = false},
                              {.name = "params", .tensors = tensors.weights},
                              {.name = "exp_avg", .tensors = tensors.first_moments},
                              {.name = "exp_avg_sq", .tensors = tensors.second_moments}};
  const bool with_copy = !tensors.weight_copies.empty();
  if (with_copy) columns.push_back({.name = "params_copy", .tensors = tensors.weight_copies});
  const Rows rows(std::move(columns));
  if (rows.empty()) return;

  const Kernel& kernel = choose_kernel(rows, with_copy);
  const optimizers::AdamStep step = step_constants(options);
  with_copy ? rows.launch<5>(host, kernel, bytes_of(step))
            : rows.launch<4>(host, kernel, bytes_of(step));
}

}  // namespace ds_jit::runtime

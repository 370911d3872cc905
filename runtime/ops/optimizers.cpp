#include "runtime/ops/optimizers.h"

#include <string>
#include <utility>

namespace ds_jit::runtime {
namespace {

using enum DType;
using Variants = std::vector<std::vector<DType>>;

Variants one_type() { return {{kFloat32}, {kFloat16}, {kBFloat16}}; }
Variants same_types() {
  return {{kFloat32, kFloat32}, {kFloat16, kFloat16}, {kBFloat16, kBFloat16}};
}
Variants narrow_and_wide() { return {{kFloat16, kFloat32}, {kBFloat16, kFloat32}}; }

const KernelFamily* family(std::string file, std::string_view function, Variants variants) {
  return &KernelFamily::declare({"optimizers", std::move(file), function, std::move(variants)});
}

}  // namespace

const Optimizer& adam() {
  static const Optimizer optimizer{
      .name = "Adam",
      .moments = {"exp_avg", "exp_avg_sq"},
      .gpu = family("adam_gpu.cu", "adam", one_type()),
      .cpu = family("adam_cpu.cpp", "adam", same_types()),
      .cpu_mixed = family("adam_cpu.cpp", "adam", narrow_and_wide()),
      .cpu_copying = family("adam_cpu.cpp", "adam", {{kFloat32, kFloat32, kBFloat16}})};
  return optimizer;
}

const Optimizer& amsgrad() {
  static const Optimizer optimizer{.name = "Adam",
                                   .moments = {"exp_avg", "exp_avg_sq", "max_exp_avg_sq"},
                                   .gpu = family("adam_gpu.cu", "amsgrad", one_type()),
                                   .cpu = family("adam_cpu.cpp", "amsgrad", same_types())};
  return optimizer;
}

const Optimizer& undo_adam() {
  static const Optimizer optimizer{
      .name = "Adam's rollback",
      .moments = {"exp_avg", "exp_avg_sq"},
      .cpu = family("adam_cpu.cpp", "undo_adam", {{kFloat32, kFloat32}})};
  return optimizer;
}

const Optimizer& lion() {
  static const Optimizer optimizer{.name = "Lion",
                                   .moments = {"exp_avg"},
                                   .gpu = family("lion_gpu.cu", "lion", one_type()),
                                   .cpu = family("lion_cpu.cpp", "lion", same_types()),
                                   .cpu_mixed = family("lion_cpu.cpp", "lion", narrow_and_wide())};
  return optimizer;
}

const Optimizer& adagrad() {
  static const Optimizer optimizer{
      .name = "Adagrad",
      .moments = {"sum"},
      .gpu = family("adagrad_gpu.cu", "adagrad", one_type()),
      .cpu = family("adagrad_cpu.cpp", "adagrad", same_types()),
      .cpu_mixed = family("adagrad_cpu.cpp", "adagrad", narrow_and_wide())};
  return optimizer;
}

const Optimizer& lamb() {
  static const Optimizer optimizer{.name = "Lamb",
                                   .moments = {"exp_avg", "exp_avg_sq"},
                                   .gpu = family("lamb_gpu.cu", "lamb", same_types()),
                                   .cpu = family("lamb_cpu.cpp", "lamb", same_types()),
                                   .cpu_mixed = family("lamb_cpu.cpp", "lamb", narrow_and_wide()),
                                   .gpu_mixed = family("lamb_gpu.cu", "lamb", narrow_and_wide())};
  return optimizer;
}

const KernelFamily& step_counting_kernels() {
  static const KernelFamily* const kernels = family("counters_gpu.cu", "count_step", {{kFloat32}});
  return *kernels;
}

const Op& fused_adam_op() {
  static const Op op{{adam().gpu, adam().cpu, adam().cpu_mixed}};
  return op;
}

const Op& fused_lion_op() {
  static const Op op{{lion().gpu, lion().cpu, lion().cpu_mixed}};
  return op;
}

const Op& fused_lamb_op() {
  static const Op op{{lamb().gpu, lamb().gpu_mixed, lamb().cpu, lamb().cpu_mixed}};
  return op;
}

const Op& cpu_adam_op() {
  static const Op op{{adam().cpu, adam().cpu_mixed, adam().cpu_copying, undo_adam().cpu}};
  return op;
}

const Op& cpu_lion_op() {
  static const Op op{{lion().cpu, lion().cpu_mixed}};
  return op;
}

const Op& cpu_adagrad_op() {
  static const Op op{{adagrad().cpu, adagrad().cpu_mixed}};
  return op;
}

const Op& optim_op() {
  static const Op op{{adam().gpu, adam().cpu, amsgrad().gpu, amsgrad().cpu, lion().gpu, lion().cpu,
                      adagrad().gpu, adagrad().cpu, lamb().gpu, lamb().cpu,
                      &step_counting_kernels()}};
  return op;
}

}  // namespace ds_jit::runtime

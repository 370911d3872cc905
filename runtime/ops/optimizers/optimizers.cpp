#include "runtime/ops/optimizers/optimizers.h"

namespace ds_jit::runtime {
namespace {

using enum DType;

std::vector<TemplateArguments> same_types() {
  return {{kFloat32, kFloat32}, {kFloat16, kFloat16}, {kBFloat16, kBFloat16}};
}

std::vector<TemplateArguments> narrow_and_wide() {
  return {{kFloat16, kFloat32}, {kBFloat16, kFloat32}};
}

std::vector<ShippedKernel> stochastic(std::string_view function, std::string_view gpu_file,
                                      std::string_view cpu_file,
                                      TemplateArguments gpu_types = {kBFloat16}) {
  return {ShippedKernel({gpu_file, function, {std::move(gpu_types)}, {&optim_op}}),
          ShippedKernel({cpu_file, function, {{kBFloat16, kBFloat16}}, {&optim_op}})};
}

}  // namespace

const Op fused_adam_op{.name = "fused_adam"};
const Op fused_lion_op{.name = "fused_lion"};
const Op fused_lamb_op{.name = "fused_lamb"};
const Op cpu_adam_op{.name = "cpu_adam"};
const Op cpu_lion_op{.name = "cpu_lion"};
const Op cpu_adagrad_op{.name = "cpu_adagrad"};
const Op optim_op{.name = "optim"};

const Optimizer adam{
    .name = "Adam",
    .moments = {"exp_avg", "exp_avg_sq"},
    .kernels = {ShippedKernel({"ops/optimizers/adam_gpu.cu",
                               "optimizers::adam",
                               each_of(kFloatTypes),
                               {&fused_adam_op, &optim_op}}),
                ShippedKernel({"ops/optimizers/adam_cpu.cpp",
                               "optimizers::adam",
                               same_types(),
                               {&fused_adam_op, &cpu_adam_op, &optim_op}}),
                ShippedKernel({"ops/optimizers/adam_cpu.cpp",
                               "optimizers::adam",
                               narrow_and_wide(),
                               {&fused_adam_op, &cpu_adam_op}}),
                ShippedKernel({"ops/optimizers/adam_cpu.cpp",
                               "optimizers::adam",
                               {{kFloat32, kFloat32, kBFloat16}},
                               {&cpu_adam_op}})},
    .stochastic_kernels = stochastic("optimizers::stochastic_adam", "ops/optimizers/adam_gpu.cu",
                                     "ops/optimizers/adam_cpu.cpp")};

const Optimizer amsgrad{
    .name = "Adam",
    .moments = {"exp_avg", "exp_avg_sq", "max_exp_avg_sq"},
    .kernels = {ShippedKernel({"ops/optimizers/adam_gpu.cu",
                               "optimizers::amsgrad",
                               each_of(kFloatTypes),
                               {&optim_op}}),
                ShippedKernel({"ops/optimizers/adam_cpu.cpp",
                               "optimizers::amsgrad",
                               same_types(),
                               {&optim_op}})},
    .stochastic_kernels = stochastic("optimizers::stochastic_amsgrad", "ops/optimizers/adam_gpu.cu",
                                     "ops/optimizers/adam_cpu.cpp")};

const Optimizer undo_adam{.name = "Adam's rollback",
                          .moments = {"exp_avg", "exp_avg_sq"},
                          .kernels = {ShippedKernel({"ops/optimizers/adam_cpu.cpp",
                                                     "optimizers::undo_adam",
                                                     {{kFloat32, kFloat32}},
                                                     {&cpu_adam_op}})}};

const Optimizer lion{
    .name = "Lion",
    .moments = {"exp_avg"},
    .kernels = {ShippedKernel({"ops/optimizers/lion_gpu.cu",
                               "optimizers::lion",
                               each_of(kFloatTypes),
                               {&fused_lion_op, &optim_op}}),
                ShippedKernel({"ops/optimizers/lion_cpu.cpp",
                               "optimizers::lion",
                               same_types(),
                               {&fused_lion_op, &cpu_lion_op, &optim_op}}),
                ShippedKernel({"ops/optimizers/lion_cpu.cpp",
                               "optimizers::lion",
                               narrow_and_wide(),
                               {&fused_lion_op, &cpu_lion_op}})},
    .stochastic_kernels = stochastic("optimizers::stochastic_lion", "ops/optimizers/lion_gpu.cu",
                                     "ops/optimizers/lion_cpu.cpp")};

const Optimizer adagrad{.name = "Adagrad",
                        .moments = {"sum"},
                        .kernels = {ShippedKernel({"ops/optimizers/adagrad_gpu.cu",
                                                   "optimizers::adagrad",
                                                   each_of(kFloatTypes),
                                                   {&optim_op}}),
                                    ShippedKernel({"ops/optimizers/adagrad_cpu.cpp",
                                                   "optimizers::adagrad",
                                                   same_types(),
                                                   {&cpu_adagrad_op, &optim_op}}),
                                    ShippedKernel({"ops/optimizers/adagrad_cpu.cpp",
                                                   "optimizers::adagrad",
                                                   narrow_and_wide(),
                                                   {&cpu_adagrad_op}})},
                        .stochastic_kernels = stochastic("optimizers::stochastic_adagrad",
                                                         "ops/optimizers/adagrad_gpu.cu",
                                                         "ops/optimizers/adagrad_cpu.cpp")};

const Optimizer lamb{
    .name = "Lamb",
    .moments = {"exp_avg", "exp_avg_sq"},
    .needs_norms = true,
    .kernels = {ShippedKernel({"ops/optimizers/lamb_gpu.cu",
                               "optimizers::lamb",
                               same_types(),
                               {&fused_lamb_op, &optim_op}}),
                ShippedKernel({"ops/optimizers/lamb_gpu.cu",
                               "optimizers::lamb",
                               narrow_and_wide(),
                               {&fused_lamb_op}}),
                ShippedKernel({"ops/optimizers/lamb_cpu.cpp",
                               "optimizers::lamb",
                               same_types(),
                               {&fused_lamb_op, &optim_op}}),
                ShippedKernel({"ops/optimizers/lamb_cpu.cpp",
                               "optimizers::lamb",
                               narrow_and_wide(),
                               {&fused_lamb_op}})},
    .stochastic_kernels = stochastic("optimizers::stochastic_lamb", "ops/optimizers/lamb_gpu.cu",
                                     "ops/optimizers/lamb_cpu.cpp", {kBFloat16, kBFloat16})};

}  // namespace ds_jit::runtime

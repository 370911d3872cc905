#include "runtime/ops/optimizers/reflow.h"

#include <array>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "kernels_src/ops/optimizers/reflow_range.h"
#include "runtime/ops/optimizers/multi_tensor.h"

namespace ds_jit::runtime {
namespace {

constexpr std::string_view kReflowFile = "ops/optimizers/reflow_cpu.cpp";

ShippedKernel reflow_kernel(std::string_view function, const Op& op) {
  using enum DType;
  return ShippedKernel({.file = kReflowFile,
                        .function = function,
                        .variants = {{kFloat16, kFloat32},
                                     {kFloat16, kFloat16},
                                     {kBFloat16, kFloat32},
                                     {kBFloat16, kBFloat16}},
                        .ops = {&op}});
}

const ShippedKernel accumulate_kernel({.file = kReflowFile,
                                       .function = "optimizers::accumulate",
                                       .variants = each_of(kHalfTypes),
                                       .ops = {&reflow_cpu_adam_op}});

// `names` are those of the tensors that `types` come from.
const Kernel& choose_reflow_kernel(const ShippedKernel& kernel, const Rows& rows,
                                   const TemplateArguments& types, std::string_view names) {
  if (!rows.device().is_cpu()) {
    fail<ValueError>("{} is on {}; Reflow takes CPU tensors, so offload it", rows.name(0),
                     rows.device().name());
  }
  if (kernel.find(types) == nullptr) {
    fail<TypeError>("{} is {}; Reflow takes {}", names, describe(types),
                    join(kernel.declaration().variants, ", ",
                         [](const TemplateArguments& variant) { return describe(variant); }));
  }
  return kernel.on(rows.device(), types);
}

void* address_in(const Tensor& tensor, std::int64_t element) {
  return static_cast<std::byte*>(tensor.data) + (element * traits_of(tensor.dtype).size);
}

Indices tiles_of(const optimizers::ReflowRange& range) {
  return {.count = optimizers::pieces_in(range.length, optimizers::kReflowTileElements),
          .elements = range.length};
}

}  // namespace

const Op reflow_cpu_adam_op{.name = "reflow_cpu_adam"};
const Op reflow_cpu_lion_op{.name = "reflow_cpu_lion"};

const ReflowOptimizer reflow_adam{
    .rule = adam,
    .preview = reflow_kernel("optimizers::preview_adam", reflow_cpu_adam_op),
    .commit = reflow_kernel("optimizers::commit_adam", reflow_cpu_adam_op)};

const ReflowOptimizer reflow_lion{
    .rule = lion,
    .preview = reflow_kernel("optimizers::preview_lion", reflow_cpu_lion_op),
    .commit = reflow_kernel("optimizers::commit_lion", reflow_cpu_lion_op)};

ReflowStep::ReflowStep(Host& host, const ReflowOptimizer& optimizer,
                       const Hyperparameters& hyperparameters, ReflowTensors tensors)
    : host_(host), tensors_(std::move(tensors)), step_(hyperparameters.for_kernels()) {
  using optimizers::kFirstMoment;
  hyperparameters.validate();
  const auto& [gradients, weights, moments, preview] = tensors_;
  std::vector<Column> columns{{"grads", {&gradients, 1}}, {"params_fp32", {&weights, 1}}};
  for (size_t i = 0; i < optimizer.rule.moments.size(); ++i) {
    columns.push_back({optimizer.rule.moments[i], {&moments.at(i), 1}});
  }
  if (preview) columns.push_back({"half_params", {&*preview, 1}});
  const Rows rows(std::move(columns), {});
  rows.require_disjoint();

  if (weights.dtype != DType::kFloat32) {
    fail<TypeError>("params_fp32 is {}; pass the float32 master weights",
                    traits_of(weights.dtype).name);
  }
  rows.require_same_dtype(kFirstMoment + moments.size() - 1, kFirstMoment);
  if (preview) rows.require_same_dtype(rows.columns() - 1, optimizers::kGradient);
  kernel_ = &choose_reflow_kernel(preview ? optimizer.preview : optimizer.commit, rows,
                                  {gradients.dtype, moments[0].dtype}, "grads/exp_avg");
  kernel_->prepare(host, jit::Style::kPortable, rows.device());
}

void ReflowStep::run(std::int64_t start, std::int64_t length) const {
  const auto& [gradients, weights, moments, preview] = tensors_;
  const optimizers::ReflowRange range{
      .gradients = address_in(gradients, start),
      .weights = static_cast<float*>(address_in(weights, start)),
      .moments = {address_in(moments.front(), start), address_in(moments.back(), start)},
      .output = preview ? address_in(*preview, start) : nullptr,
      .length = length};
  const std::array<Argument, 2> arguments{bytes_of(range), bytes_of(step_)};
  kernel_->launch(host_, tiles_of(range), arguments);
  if (preview) return host_.mark_written({&preview->owner, 1});
  host_.mark_written({&weights.owner, 1});
  for (const Tensor& moment : moments) host_.mark_written({&moment.owner, 1});
}

void accumulate_gradients(Host& host, const Tensor& sums, const Tensor& terms) {
  const Rows rows({{"dst", {&sums, 1}}, {"src", {&terms, 1}}}, {});
  rows.require_disjoint();
  rows.require_same_dtype(1, 0);
  const optimizers::ReflowRange range{
      .gradients = terms.data, .output = sums.data, .length = sums.length};
  const std::array<Argument, 1> arguments{bytes_of(range)};
  choose_reflow_kernel(accumulate_kernel, rows, {sums.dtype}, "dst")
      .launch(host, tiles_of(range), arguments);
  host.mark_written({&sums.owner, 1});
}

}  // namespace ds_jit::runtime

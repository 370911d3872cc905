#include "python/bindings/ops/optimizers/optim_plan.h"

#include <pybind11/stl.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "base/error.h"
#include "python/bindings/torch/api.h"
#include "python/bindings/torch/bridge.h"
#include "python/bindings/torch/memory.h"

namespace ds_jit::python::optimizers {

using runtime::MemoryClaims;
using runtime::Tensor;

Plan::Plan(std::span<const Group> groups, py::handle state, py::handle loss_scale,
           py::handle overflow, py::handle optimizer)
    : groups_(groups),
      loss_scale_(loss_scale),
      overflow_(overflow),
      optimizer_(optimizer),
      reader_(groups, state),
      parameters_(reader_.read_all()) {}

void Plan::run(MemoryClaims::Order& order) {
  const MemoryClaims::Conflicts conflicts = claim_memory().conflicts(order);
  for (const auto& [first, second] : conflicts) {
    leave_unfused(parameters_[first]);
    leave_unfused(parameters_[second]);
  }
  if (detour_ || !conflicts.empty()) prepare_detour(!conflicts.empty());
  for (const Parameter& parameter : parameters_) {
    if (parameter.route != Route::kUnfused) add_to_batch(parameter);
  }
  std::vector<runtime::OptimizerStep> steps;
  steps.reserve(batches_.size());
  for (const Batch& batch : batches_) steps.push_back(step_for(batch));

  if (detour_) detour_.attr("step")();  // First, since torch may run out of memory.
  std::ranges::for_each(steps, &runtime::OptimizerStep::run);
  count_step();
  if (detour_) detour_.attr("write_back")();
}

MemoryClaims Plan::claim_memory() {
  using enum MemoryClaims::Access;
  using Spans = std::vector<std::pair<std::uintptr_t, std::uintptr_t>>;
  const auto to_gradients = loss_scale_.is_none() ? kRead : kWrite;
  MemoryClaims claims(parameters_.size(), parameters_.size() * (2 + kMostMoments));
  for (size_t index = 0; index < parameters_.size(); ++index) {
    const Parameter& parameter = parameters_[index];
    if (parameter.route == Route::kDirect) {
      const Tensor& weight = parameter.weight;
      const auto count = reinterpret_cast<std::uintptr_t>(parameter.count);
      claims.add(index, to_gradients, parameter.gradient.beside(weight));
      claims.add(index, kWrite, weight);
      claims.add(index, kWrite, count, count + sizeof(float));
      for (const Companion& moment : parameter.moments) {
        if (moment.owner != nullptr) claims.add(index, kWrite, moment.beside(weight));
      }
      continue;
    }
    const auto [of_gradient, of_others] =
        detour()
            .attr("examine")(parameter.group, parameter.place, py::handle(parameter.object))
            .cast<std::tuple<Spans, Spans>>();
    for (const auto& [begin, end] : of_gradient) claims.add(index, to_gradients, begin, end);
    for (const auto& [begin, end] : of_others) claims.add(index, kWrite, begin, end);
  }
  return claims;
}

void Plan::leave_unfused(Parameter& parameter) const {
  // A rank that went another way than the others would miss their sum of the norms.
  if (parameter.route != Route::kUnfused && parameter.is_shard &&
      groups_[parameter.group].optimizer->needs_norms) {
    fail<ValueError>(
        "the shard of {}, its grad or its state shares memory with another tensor of the step; "
        "list each parameter once, and give each tensor its own memory",
        name_in_group("params", parameter.group, parameter.place));
  }
  parameter.route = Route::kUnfused;
}

void Plan::prepare_detour(bool memory_is_shared) {
  py::list taken;
  for (const Parameter& parameter : parameters_) {
    if (parameter.route == Route::kDirect) continue;
    taken.append(py::make_tuple(parameter.group, parameter.place, parameter.number,
                                py::handle(parameter.object), parameter.route == Route::kArranged));
  }
  const py::list operands = detour().attr("prepare")(taken, memory_is_shared);
  size_t next = 0;
  for (Parameter& parameter : parameters_) {
    if (parameter.route == Route::kArranged) reader_.read_arranged(parameter, operands[next++]);
  }
}

void Plan::add_to_batch(const Parameter& parameter) {
  const Group& group = groups_[parameter.group];
  Batch& batch = batch_for(parameter);
  batch.places.push_back(parameter.place);
  if (group.stochastic_rounding && parameter.weight.dtype == DType::kBFloat16) {
    batch.rounding_numbers.push_back(parameter.number);
  }
  batch.weights.push_back(parameter.weight);
  batch.gradients.push_back(parameter.gradient.beside(parameter.weight));
  for (size_t i = 0; i < group.optimizer->moments.size(); ++i) {
    batch.moments[i].push_back(parameter.moments[i].beside(parameter.weight));
  }
  batch.counters.push_back(parameter.count);
}

Plan::Batch& Plan::batch_for(const Parameter& parameter) {
  const runtime::Optimizer& optimizer = *groups_[parameter.group].optimizer;
  PyObject* dtensor = parameter.is_shard ? parameter.object : nullptr;
  const bool sums_over_ranks = dtensor != nullptr && optimizer.needs_norms;
  for (Batch& batch : std::ranges::equal_range(batches_, parameter.group, {}, &Batch::group)) {
    const Tensor& first = batch.weights.front();
    if (first.device != parameter.weight.device || first.dtype != parameter.weight.dtype ||
        (batch.dtensor == nullptr) != (dtensor == nullptr)) {
      continue;
    }
    if (!sums_over_ranks) return batch;
    if (batch.places.size() < kMostRowsInSum && Distribution(batch.dtensor).is_that_of(dtensor))
      return batch;
  }
  Batch& batch = batches_.emplace_back(parameter.group, dtensor);
  const size_t most_rows =
      sums_over_ranks
          ? kMostRowsInSum
          : std::ranges::equal_range(parameters_, parameter.group, {}, &Parameter::group).size();
  batch.places.reserve(most_rows);
  batch.weights.reserve(most_rows);
  batch.gradients.reserve(most_rows);
  for (size_t i = 0; i < optimizer.moments.size(); ++i) batch.moments[i].reserve(most_rows);
  batch.counters.reserve(most_rows);
  return batch;
}

runtime::OptimizerStep Plan::step_for(const Batch& batch) {
  const Group& group = groups_[batch.group];
  const runtime::Device device = batch.weights.front().device;
  const runtime::StepTensors tensors{
      .gradients = batch.gradients,
      .weights = batch.weights,
      .moments = {batch.moments.begin(), batch.moments.end()},
      .counters = batch.counters,
      .learning_rate = float_on(device, group.learning_rate, "lr"),
      .loss_scale = float_on(device, loss_scale_, "grad_scale"),
      .overflow = float_on(device, overflow_, "found_inf"),
      .rounding_numbers = batch.rounding_numbers,
      .naming = [&batch](
                    std::string_view column,
                    size_t row) { return name_in_group(column, batch.group, batch.places[row]); },
      .trust_of_wholes = trust_of_wholes(batch),
      .known_to_be_disjoint = true};
  return {torch_host(), *group.optimizer, group.settings, tensors};
}

runtime::TrustOfWholes Plan::trust_of_wholes(const Batch& batch) {
  if (batch.dtensor == nullptr) return nullptr;
  return [this, &batch](const runtime::Array& norms, const std::vector<std::int64_t>& shares) {
    const py::handle trust = kept_.emplace_back(optimizer_.attr("_trust_of_wholes")(
        batch.group, py::handle(batch.dtensor), tensor_of(norms), shares));
    return static_cast<float*>(view_tensor(trust, {"the trust ratios"}).data);
  };
}

void Plan::count_step() {
  std::map<std::pair<runtime::Device, bool>, std::vector<float*>> counters;
  for (const Batch& batch : batches_) {
    auto& alike = counters[{batch.weights.front().device, !batch.rounding_numbers.empty()}];
    alike.insert(alike.end(), batch.counters.begin(), batch.counters.end());
  }
  for (const auto& [kind, addresses] : counters) {
    const auto [device, stochastic] = kind;
    runtime::advance_counters(torch_host(), device, addresses, stochastic,
                              float_on(device, overflow_, "found_inf"));
  }
  std::vector<void*> counts;
  counts.reserve(parameters_.size());
  for (const Parameter& parameter : parameters_) {
    if (parameter.route != Route::kUnfused) counts.push_back(parameter.count_owner);
  }
  torch_host().mark_written(counts);
}

const float* Plan::float_on(runtime::Device device, py::handle tensor, std::string_view name) {
  if (tensor.is_none()) return nullptr;
  Tensor view = view_tensor(tensor, {name});
  if (view.length != 1) fail<ValueError>("{} has {} elements; give one", name, view.length);
  if (view.device != device || view.dtype != DType::kFloat32) {
    const py::object float32 = TorchApi::get().module.attr("float32");
    view = view_tensor(kept_.emplace_back(tensor.attr("to")(device.name(), float32)), {name});
  }
  return static_cast<const float*>(view.data);
}

py::handle Plan::detour() {
  if (!detour_) detour_ = optimizer_.attr("_detour")(loss_scale_, overflow_);
  return detour_;
}

}  // namespace ds_jit::python::optimizers

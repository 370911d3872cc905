#include "python/bindings/ops/optimizers/optim_plan.h"

#include <pybind11/stl.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "python/bindings/torch/api.h"
#include "python/bindings/torch/bridge.h"
#include "python/bindings/torch/memory.h"

namespace ds_jit::python::optimizers {
namespace {

using runtime::Tensor;

std::string name_in_group(std::string_view column, size_t group) {
  const std::string role =
      column == "params" ? "" : format_text("the {} of ", column == "grads" ? "grad" : column);
  return format_text("{}param_groups[{}]['params']", role, group);
}

bool fit_one_kernel(const Tensor& weight, const Tensor& gradient) {
  return gradient.dtype == weight.dtype && gradient.length == weight.length &&
         gradient.device == weight.device && weight.layout.dense && !gradient.overlaps(weight);
}

bool is_rearranged(const Tensor& tensor, const Tensor& weight) {
  return tensor.length == weight.length &&
         (!tensor.layout.dense || tensor.layout.order != weight.layout.order);
}

}  // namespace

Plan::Names::Names(const runtime::Optimizer& optimizer, size_t group) {
  const auto add = [&](std::string_view key) {
    state.push_back(name_in_group(key, group));
    keys.push_back(py::reinterpret_steal<py::object>(interned(std::string(key).c_str())));
  };
  add("step");
  std::ranges::for_each(optimizer.moments, add);
}

Plan::Plan(std::span<const Group> groups, py::handle state, py::handle loss_scale,
           py::handle overflow, py::handle optimizer)
    : groups_(groups),
      state_(state),
      loss_scale_(loss_scale),
      overflow_(overflow),
      optimizer_(optimizer) {
  for (size_t group = 0; group < groups.size(); ++group) read_group(group);
}

void Plan::read_group(size_t group) {
  static const py::handle grad = interned("grad");
  names_.emplace_back(*groups_[group].optimizer, group);
  open_batches_.clear();
  PyObject* params = keep(py::tuple(groups_[group].params));
  // Each parameter adds its gradient, its state and that state's tensors.
  if (group == 0) kept_.reserve(PyTuple_GET_SIZE(params) * (3 + kMostMoments));
  for (Py_ssize_t place = 0; place < PyTuple_GET_SIZE(params); ++place) {
    PyObject* parameter = PyTuple_GET_ITEM(params, place);
    PyObject* gradient = keep(py::getattr(parameter, grad));
    PyObject* state = keep(py::reinterpret_borrow<py::object>(next_state_if_of(parameter)));
    if (gradient != Py_None) add_parameter(group, place, parameter, gradient, state);
  }
  earlier_parameters_ += PyTuple_GET_SIZE(params);
}

// Hashing a tensor is a call into Python, which is spared while the state is in the parameters'
// order.
PyObject* Plan::next_state_if_of(PyObject* parameter) {
  Py_ssize_t position = state_position_;
  PyObject* key = nullptr;
  PyObject* entry = nullptr;
  if (PyDict_Next(state_.ptr(), &position, &key, &entry) == 0 || key != parameter) return nullptr;
  state_position_ = position;
  return entry;
}

void Plan::add_parameter(size_t group, std::int64_t place, PyObject* parameter, PyObject* gradient,
                         PyObject* state) {
  const Names& names = names_[group];
  const bool is_shard = is_dtensor(parameter);
  if (groups_[group].unfused || is_shard != is_dtensor(gradient) ||
      (is_shard && is_partial_(parameter))) {
    return leave_unfused(group, place, parameter);
  }
  // Redistributing is collective, so this comes before anything on which ranks could differ.
  if (is_shard && !is_distributed_like(gradient, parameter))
    return ask_to_prepare(group, parameter);

  const std::optional<Tensor> viewed_weight = view_if_fusable(parameter, is_shard);
  const std::optional<Tensor> viewed_gradient = view_if_fusable(gradient, is_shard);
  if (!viewed_weight || !viewed_gradient) return leave_unfused(group, place, parameter);
  const Tensor& weight = *viewed_weight;
  const Tensor& gradient_view = *viewed_gradient;
  const bool stochastic = groups_[group].stochastic_rounding;
  // The check of torch's path refuses it.
  if (stochastic && weight.dtype == DType::kFloat16) return leave_unfused(group, place, parameter);
  if (!fit_one_kernel(weight, gradient_view)) {
    // A rank that went another way than the others would miss their sum of the norms.
    if (is_shard && groups_[group].optimizer->needs_norms && weight.dtype == gradient_view.dtype) {
      fail<ValueError>("the shard of {} has gaps, or does not match its grad's; clone both",
                       ArgumentName{name_in_group("params", group), place}.text());
    }
    return leave_unfused(group, place, parameter);
  }

  if (state == nullptr) state = PyDict_GetItem(state_.ptr(), parameter);
  std::array<PyObject*, 1 + kMostMoments> entries{};
  bool complete = state != nullptr && PyDict_Check(state) && !is_rearranged(gradient_view, weight);
  for (size_t i = 0; complete && i < names.keys.size(); ++i) {
    entries[i] =
        keep(py::reinterpret_borrow<py::object>(PyDict_GetItem(state, names.keys[i].ptr())));
    complete = entries[i] != nullptr;
    note(reinterpret_cast<std::uintptr_t>(entries[i]));
  }
  if (!complete) return ask_to_prepare(group, parameter);
  note(weight.length);
  note(static_cast<std::uint64_t>(is_shard));
  note(weight.layout.order);
  note((static_cast<std::uint64_t>(weight.device.index) << 8) |
       static_cast<unsigned>(weight.dtype));

  Batch& batch = batch_for(group, weight, is_shard ? parameter : nullptr);
  batch.places.push_back(place);
  if (stochastic && weight.dtype == DType::kBFloat16) {
    batch.rounding_numbers.push_back(static_cast<std::uint32_t>(earlier_parameters_ + place));
  }
  batch.weights.push_back(weight);
  batch.gradients.push_back(gradient_view);
  batch.state.insert(batch.state.end(), entries.begin(), entries.begin() + std::ssize(names.keys));
}

std::optional<Tensor> Plan::view_if_fusable(PyObject* tensor, bool is_shard) {
  PyObject* memory = is_shard ? keep(shard_of(tensor)) : tensor;
  // An empty wrapper would pass for a plain tensor, and only on some ranks.
  if (is_shard && !py::type::handle_of(memory).is(TorchApi::get().tensor_type)) return {};
  try {
    Tensor view;
    if (!plain_floats_.read(memory, view)) view = view_tensor(memory, {"a parameter"});
    if (view.dtype < DType::kFloat16 || view.dtype > DType::kFloat32) return {};
    view.owner = tensor;  // Autograd watches a DTensor's version, not its shard's.
    return view;
  } catch (const std::invalid_argument&) {  // It is complex or sparse, say, or on another device.
    return {};
  }
}

Plan::Batch& Plan::batch_for(size_t group, const Tensor& weight, PyObject* dtensor) {
  std::erase_if(open_batches_, [](Batch* batch) { return batch->places.size() == kRowsPerBatch; });
  for (Batch* batch : open_batches_) {
    const Tensor& first = batch->weights.front();
    if (first.device != weight.device || first.dtype != weight.dtype ||
        (batch->dtensor == nullptr) != (dtensor == nullptr)) {
      continue;
    }
    const bool sums_over_ranks = dtensor != nullptr && groups_[group].optimizer->needs_norms;
    if (!sums_over_ranks || is_distributed_like(dtensor, batch->dtensor)) return *batch;
  }
  Batch& batch = *open_batches_.emplace_back(&batches_.emplace_back(group, dtensor));
  batch.places.reserve(kRowsPerBatch);
  batch.weights.reserve(kRowsPerBatch);
  batch.gradients.reserve(kRowsPerBatch);
  batch.state.reserve(kRowsPerBatch * (1 + kMostMoments));
  return batch;
}

py::list Plan::run(bool state_was_checked) {
  if (!unfused_.empty()) optimizer_.attr("_check_unfused")(unfused_);
  const bool at_once = state_was_checked && unprepared_.empty() && unfused_.empty();
  std::vector<runtime::OptimizerStep> waiting;
  for (Batch& batch : batches_) {
    read_state(batch, state_was_checked);
    if (unprepared_.empty()) {
      at_once ? step_for(batch).run() : waiting.push_back(step_for(batch));
    } else if (at_once) {
      fail<ValueError>(
          "a tensor of the optimizer's state was moved or rearranged in place, and the step may be "
          "half done; assign a new tensor to the state instead");
    }
  }
  if (unprepared_.empty()) {
    // First, since torch can still refuse these, and the kernels have been checked.
    if (!unfused_.empty()) optimizer_.attr("_step_unfused")(unfused_);
    std::ranges::for_each(waiting, &runtime::OptimizerStep::run);
    count_step();
  }
  return unprepared_;
}

void Plan::count_step() {
  std::map<runtime::Device, std::vector<float*>> counters;
  for (const Batch& batch : batches_) {
    auto& on_device = counters[batch.weights.front().device];
    on_device.insert(on_device.end(), batch.counters.begin(), batch.counters.end());
  }
  for (const auto& [device, addresses] : counters) {
    runtime::advance_counters(torch_host(), device, addresses,
                              float_on(device, overflow_, "found_inf"));
  }
}

void Plan::read_state(Batch& batch, bool was_checked) {
  const Names& names = names_[batch.group];
  const size_t moments = names.keys.size() - 1;
  batch.counters.reserve(batch.places.size());
  for (size_t i = 0; i < moments; ++i) batch.moments[i].reserve(batch.places.size());

  for (size_t row = 0; row < batch.places.size(); ++row) {
    const Tensor& weight = batch.weights[row];
    const auto entries = std::span(batch.state).subspan(row * (1 + moments));
    const auto view = [&](size_t i) {
      const bool is_shard = batch.dtensor != nullptr && is_dtensor(entries[i]);
      PyObject* memory = is_shard ? keep(shard_of(entries[i])) : entries[i];
      Tensor tensor;
      if (!plain_floats_.read(memory, tensor)) {
        tensor = view_tensor(memory, {names.state[i], batch.places[row]});
      }
      return tensor;
    };
    const Tensor counter = is_tensor(entries[0]) ? view(0) : Tensor();
    bool fits =
        counter.dtype == DType::kFloat32 && counter.device == weight.device && counter.length == 1;
    batch.counters.push_back(static_cast<float*>(counter.data));
    for (size_t i = 0; i < moments; ++i) {
      fits &= !is_rearranged(batch.moments[i].emplace_back(view(1 + i)), weight);
      if (batch.dtensor != nullptr && !was_checked) {
        fits &= is_distributed_like(entries[1 + i], static_cast<PyObject*>(weight.owner));
      }
    }
    if (!fits) ask_to_prepare(batch.group, weight.owner);
  }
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
      .naming =
          [&batch](std::string_view column, size_t row) {
            return ArgumentName{name_in_group(column, batch.group), batch.places[row]}.text();
          },
      .trust_of_wholes = trust_of_wholes(batch)};
  return {torch_host(), *group.optimizer, group.settings, tensors};
}

runtime::TrustOfWholes Plan::trust_of_wholes(const Batch& batch) {
  if (batch.dtensor == nullptr) return nullptr;
  return [this, &batch](const runtime::Array& norms, const std::vector<std::int64_t>& shares) {
    PyObject* trust = keep(optimizer_.attr("_trust_of_wholes")(
        batch.group, py::handle(batch.dtensor), tensor_of(norms), shares));
    return static_cast<float*>(view_tensor(trust, {"the trust ratios"}).data);
  };
}

const float* Plan::float_on(runtime::Device device, py::handle tensor, std::string_view name) {
  if (tensor.is_none()) return nullptr;
  Tensor view = view_tensor(tensor, {name});
  if (view.length != 1) fail<ValueError>("{} has {} elements; give one", name, view.length);
  if (view.device != device || view.dtype != DType::kFloat32) {
    const py::object float32 = TorchApi::get().module.attr("float32");
    view = view_tensor(keep(tensor.attr("to")(device.name(), float32)), {name});
  }
  return static_cast<const float*>(view.data);
}

void Plan::ask_to_prepare(size_t group, void* parameter) {
  const py::handle object(static_cast<PyObject*>(parameter));
  unprepared_.append(py::make_tuple(group, object, groups_[group].optimizer->moments));
}

void Plan::leave_unfused(size_t group, std::int64_t place, PyObject* parameter) {
  unfused_.append(py::make_tuple(group, place, py::handle(parameter)));
}

}  // namespace ds_jit::python::optimizers

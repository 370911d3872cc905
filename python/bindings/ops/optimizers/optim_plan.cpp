#include "python/bindings/ops/optimizers/optim_plan.h"

#include <pybind11/stl.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "python/bindings/torch/api.h"
#include "python/bindings/torch/bridge.h"

namespace ds_jit::python::optimizers {
namespace {

using runtime::Tensor;

std::string name_in_group(std::string_view column, size_t group) {
  const std::string role =
      column == "params" ? "" : format_text("the {} of ", column == "grads" ? "grad" : column);
  return format_text("{}param_groups[{}]['params']", role, group);
}

void require_supported(const Tensor& weight, const Tensor& gradient, const ArgumentName& name) {
  if (weight.dtype < DType::kFloat16 || weight.dtype > DType::kFloat32) {
    fail<TypeError>("{} is {}; use float32, float16 or bfloat16, or torch's own optimizer",
                    name.text(), traits_of(weight.dtype).name);
  }
  if (gradient.dtype != weight.dtype) {
    fail<TypeError>("{} is {} and its grad is {}; give them the same dtype", name.text(),
                    traits_of(weight.dtype).name, traits_of(gradient.dtype).name);
  }
  if (gradient.length != weight.length || gradient.device != weight.device) {
    fail<ValueError>("{} and its grad differ in size or device; zero the grad", name.text());
  }
  if (!weight.layout.dense) {
    fail<ValueError>("{} has gaps or overlaps in memory; make it contiguous", name.text());
  }
  if (gradient.overlaps(weight)) {
    fail<ValueError>("{} and its grad share memory; clone the grad", name.text());
  }
}

bool is_rearranged(const Tensor& tensor, const Tensor& weight) {
  return tensor.length == weight.length &&
         (!tensor.layout.dense || tensor.layout.order != weight.layout.order);
}

}  // namespace

Plan::Names::Names(const runtime::Optimizer& optimizer, size_t group)
    : parameter(name_in_group("params", group)), gradient(name_in_group("grads", group)) {
  const auto add = [&](std::string_view key) {
    state.push_back(name_in_group(key, group));
    keys.push_back(py::reinterpret_steal<py::object>(interned(std::string(key).c_str())));
  };
  add("step");
  std::ranges::for_each(optimizer.moments, add);
}

Plan::Plan(std::span<const Group> groups, py::handle state, py::handle loss_scale,
           py::handle overflow)
    : groups_(groups), state_(state), loss_scale_(loss_scale), overflow_(overflow) {
  for (size_t group = 0; group < groups.size(); ++group) read_group(group);
}

void Plan::read_group(size_t group) {
  static const py::handle grad = interned("grad");
  names_.emplace_back(*groups_[group].optimizer, group);
  open_batches_.clear();
  PyObject* params = keep(py::tuple(groups_[group].params));
  for (Py_ssize_t place = 0; place < PyTuple_GET_SIZE(params); ++place) {
    PyObject* parameter = PyTuple_GET_ITEM(params, place);
    PyObject* gradient = keep(py::getattr(parameter, grad));
    PyObject* state = keep(py::reinterpret_borrow<py::object>(next_state_if_of(parameter)));
    if (gradient != Py_None) add_parameter(group, place, parameter, gradient, state);
  }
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
  const Tensor weight = view_tensor(parameter, {names.parameter, place});
  const Tensor gradient_view = view_tensor(gradient, {names.gradient, place});
  require_supported(weight, gradient_view, {names.parameter, place});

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
  note(weight.layout.order);
  note((static_cast<std::uint64_t>(weight.device.index) << 8) |
       static_cast<unsigned>(weight.dtype));

  Batch& batch = batch_for(group, weight);
  batch.places.push_back(place);
  batch.weights.push_back(weight);
  batch.gradients.push_back(gradient_view);
  batch.state.insert(batch.state.end(), entries.begin(), entries.begin() + std::ssize(names.keys));
}

Plan::Batch& Plan::batch_for(size_t group, const Tensor& weight) {
  std::erase_if(open_batches_, [](Batch* batch) { return batch->places.size() == kRowsPerBatch; });
  for (Batch* batch : open_batches_) {
    const Tensor& first = batch->weights.front();
    if (first.device == weight.device && first.dtype == weight.dtype) return *batch;
  }
  Batch& batch = *open_batches_.emplace_back(&batches_.emplace_back(group));
  batch.places.reserve(kRowsPerBatch);
  batch.weights.reserve(kRowsPerBatch);
  batch.gradients.reserve(kRowsPerBatch);
  batch.state.reserve(kRowsPerBatch * (1 + kMostMoments));
  return batch;
}

py::list Plan::run(bool state_was_checked) {
  const bool at_once = state_was_checked && unprepared_.empty();
  std::vector<runtime::OptimizerStep> waiting;
  for (Batch& batch : batches_) {
    read_state(batch);
    if (unprepared_.empty()) {
      at_once ? step_for(batch).run() : waiting.push_back(step_for(batch));
    } else if (at_once) {
      fail<ValueError>(
          "a tensor of the optimizer's state was moved or rearranged in place, and the step may be "
          "half done; assign a new tensor to the state instead");
    }
  }
  if (unprepared_.empty()) {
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

void Plan::read_state(Batch& batch) {
  const Names& names = names_[batch.group];
  const size_t moments = names.keys.size() - 1;
  batch.counters.reserve(batch.places.size());
  for (size_t i = 0; i < moments; ++i) batch.moments[i].reserve(batch.places.size());

  for (size_t row = 0; row < batch.places.size(); ++row) {
    const Tensor& weight = batch.weights[row];
    const auto entries = std::span(batch.state).subspan(row * (1 + moments));
    const auto view = [&](size_t i) {
      return view_tensor(entries[i], {names.state[i], batch.places[row]});
    };
    const Tensor counter = is_tensor(entries[0]) ? view(0) : Tensor();
    bool fits =
        counter.dtype == DType::kFloat32 && counter.device == weight.device && counter.length == 1;
    batch.counters.push_back(static_cast<float*>(counter.data));
    for (size_t i = 0; i < moments; ++i) {
      fits &= !is_rearranged(batch.moments[i].emplace_back(view(1 + i)), weight);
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
      .naming = [&batch](std::string_view column, size_t row) {
        return ArgumentName{name_in_group(column, batch.group), batch.places[row]}.text();
      }};
  return {torch_host(), *group.optimizer, group.settings, tensors};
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

}  // namespace ds_jit::python::optimizers

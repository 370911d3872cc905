#include "python/bindings/ops/optimizers/optim_parameters.h"

#include <algorithm>
#include <functional>

#include "base/error.h"
#include "python/bindings/torch/api.h"
#include "python/bindings/torch/bridge.h"

namespace ds_jit::python::optimizers {
namespace {

bool lines_up_with(const runtime::Tensor& tensor, const runtime::Tensor& weight) {
  return tensor.device == weight.device && tensor.length == weight.length && tensor.layout.dense &&
         tensor.layout.order == weight.layout.order;
}

// Returns false if a kernel could not count in it.
bool take_count(Parameter& parameter, const runtime::Tensor& count) {
  parameter.count = static_cast<float*>(count.data);
  parameter.count_owner = count.owner;
  return count.dtype == DType::kFloat32 && count.length == 1 &&
         count.device == parameter.weight.device;
}

}  // namespace

std::string name_in_group(std::string_view column, size_t group, std::int64_t place) {
  const std::string role =
      column == "params" ? "" : format_text("the {} of ", column == "grads" ? "grad" : column);
  return format_text("{}param_groups[{}]['params'][{}]", role, group, place);
}

std::vector<Parameter> ParameterReader::read_all() {
  size_t total = 0;
  for (const Group& group : groups_) total += py::len(keep(py::tuple(group.params)));
  // Each parameter adds its gradient, its state and that state's tensors.
  kept_.reserve(kept_.size() + (total * (3 + kMostMoments)));
  std::vector<Parameter> parameters;
  parameters.reserve(total);

  std::uint32_t number = 0;
  for (size_t group = 0; group < groups_.size(); ++group) {
    moment_keys_.clear();
    for (const std::string_view name : groups_[group].optimizer->moments) {
      moment_keys_.push_back(
          py::reinterpret_steal<py::object>(interned(std::string(name).c_str())));
    }
    const std::span params(PySequence_Fast_ITEMS(kept_[group].ptr()), py::len(kept_[group]));
    Window window;
    for (size_t place = 0; place < params.size(); ++place, ++number) {
      if (place % kWindow == 0) window = open_window(params.subspan(place));
      PyObject* object = params[place];
      const auto [gradient, state] = window[place % kWindow];
      if (gradient == Py_None) continue;
      Parameter& parameter =
          parameters.emplace_back(object, group, place, number, is_dtensor(object));
      parameter.route = read(parameter, gradient, state);
    }
  }
  return parameters;
}

ParameterReader::Window ParameterReader::open_window(std::span<PyObject* const> params) {
  static const py::handle grad = interned("grad");
  params = params.first(std::min(params.size(), kWindow));
  Window window{};
  std::array<PyObject*, kWindow * (2 + kMostMoments)> tensors{};
  size_t count = 0;
  plain_floats_.prefetch(params);
  for (size_t i = 0; i < params.size(); ++i) {
    window[i].gradient = tensors[count++] = keep(py::getattr(params[i], grad));
    window[i].state = keep(py::reinterpret_borrow<py::object>(next_state_if_of(params[i])));
  }
  for (const auto& [gradient, state] : window) {
    if (state == nullptr || !PyDict_Check(state)) continue;
    Py_ssize_t position = 0;
    while (count < tensors.size() && PyDict_Next(state, &position, nullptr, &tensors[count]) != 0)
      ++count;
  }
  plain_floats_.prefetch(std::span(tensors).first(count));
  return window;
}

// Hashing a tensor is a call into Python, which is spared while the state is in the parameters'
// order.
PyObject* ParameterReader::next_state_if_of(PyObject* parameter) {
  Py_ssize_t position = state_position_;
  PyObject* key = nullptr;
  PyObject* entry = nullptr;
  if (PyDict_Next(state_.ptr(), &position, &key, &entry) == 0 || key != parameter) return nullptr;
  state_position_ = position;
  return entry;
}

Route ParameterReader::read(Parameter& parameter, PyObject* gradient, PyObject* state) {
  const Group& group = groups_[parameter.group];
  if (group.unfused || parameter.is_shard != is_dtensor(gradient)) return Route::kUnfused;
  std::optional<Distribution> distribution;
  if (parameter.is_shard && is_partial_(distribution.emplace(parameter.object))) {
    return Route::kUnfused;
  }
  const runtime::Tensor& weight = parameter.weight;
  const Form of_weight = view_if_fusable(parameter.object, parameter.is_shard, parameter.weight);
  if (of_weight.memory == nullptr) return Route::kUnfused;
  runtime::Tensor view;
  const Form of_gradient = view_if_fusable(gradient, parameter.is_shard, view);
  if (of_gradient.memory == nullptr || view.dtype != weight.dtype) return Route::kUnfused;
  parameter.gradient = Companion::of(view);
  // The check of torch's path refuses it.
  if (group.stochastic_rounding && weight.dtype == DType::kFloat16) return Route::kUnfused;
  if (!weight.layout.dense) {
    if (!parameter.is_shard || !group.optimizer->needs_norms) return Route::kUnfused;
    // A rank that went another way than the others would miss their sum of the norms.
    fail<ValueError>("the shard of {} has gaps; clone it",
                     name_in_group("params", parameter.group, parameter.place));
  }
  const bool fits = lines_up_with(view, weight) && of_gradient.has_shape_of(of_weight) &&
                    (!distribution || distribution->is_that_of(gradient)) &&
                    read_state(parameter, of_weight, distribution, state);
  return fits ? Route::kDirect : Route::kArranged;
}

// Returns whether the state is complete, and fit for a kernel.
bool ParameterReader::read_state(Parameter& parameter, const Form& of_weight,
                                 std::optional<Distribution>& distribution, PyObject* state) {
  static const py::handle step = interned("step");
  const auto entry = [&](py::handle dict, py::handle key) {
    PyObject* found = PyDict_GetItemWithError(dict.ptr(), key.ptr());
    if (found == nullptr && PyErr_Occurred() != nullptr) throw py::error_already_set();
    return keep(py::reinterpret_borrow<py::object>(found));
  };
  if (state == nullptr) state = entry(state_, parameter.object);
  if (state == nullptr || !PyDict_Check(state)) return false;

  runtime::Tensor view;
  PyObject* count = entry(state, step);
  if (count == nullptr || view_if_fusable(count, false, view).memory == nullptr ||
      !take_count(parameter, view)) {
    return false;
  }
  for (size_t i = 0; i < moment_keys_.size(); ++i) {
    PyObject* moment = entry(state, moment_keys_[i]);
    if (moment == nullptr) return false;
    if (distribution && !(is_dtensor(moment) && distribution->is_that_of(moment))) {
      return false;
    }
    const Form form = view_if_fusable(moment, parameter.is_shard, view);
    if (form.memory == nullptr || !lines_up_with(view, parameter.weight) ||
        !form.has_shape_of(of_weight)) {
      return false;
    }
    parameter.moments[i] = Companion::of(view);
  }
  return true;
}

ParameterReader::Form ParameterReader::view_if_fusable(PyObject* tensor, bool is_shard,
                                                       runtime::Tensor& view) {
  Form form{.memory = is_shard ? keep(shard_of(tensor)) : tensor};
  // An empty wrapper would pass for a plain tensor, and only on some ranks.
  if (is_shard && !py::type::handle_of(form.memory).is(TorchApi::get().tensor_type)) return {};
  if (!plain_floats_.read(form.memory, view, form.shape)) {
    try {
      view = view_tensor(form.memory, {"a parameter"});
    } catch (const std::invalid_argument&) {  // It is complex or sparse, say, or on another device.
      return {};
    }
  }
  view.owner = tensor;  // Autograd watches a DTensor's version, not its shard's.
  if (view.dtype < DType::kFloat16 || view.dtype > DType::kFloat32) form.memory = nullptr;
  return form;
}

bool ParameterReader::Form::has_shape_of(const Form& other) const {
  // With a predicate, so that it does not call memcmp for a few numbers.
  if (shape && other.shape) return std::ranges::equal(*shape, *other.shape, std::equal_to());
  static const py::handle name = interned("shape");
  return py::getattr(memory, name).equal(py::getattr(other.memory, name));
}

void ParameterReader::read_arranged(Parameter& parameter, const py::list& operands) {
  const auto read_operand = [&](size_t index, std::string_view column) {
    const std::string name = name_in_group(column, parameter.group, parameter.place);
    PyObject* tensor = keep(operands[index]);
    runtime::Tensor view =
        view_tensor(is_dtensor(tensor) ? keep(shard_of(tensor)) : tensor, {name});
    view.owner = tensor;
    if (!(column == "step" ? take_count(parameter, view) : lines_up_with(view, parameter.weight))) {
      fail<ValueError>("{} does not line up with it in memory; make it anew", name);
    }
    return Companion::of(view);
  };
  parameter.gradient = read_operand(0, "grads");
  read_operand(1, "step");
  const auto& names = groups_[parameter.group].optimizer->moments;
  for (size_t i = 0; i < names.size(); ++i) parameter.moments[i] = read_operand(2 + i, names[i]);
}

}  // namespace ds_jit::python::optimizers

#include "python/bindings/ops/optimizers/optim_parameters.h"

#include <algorithm>

#include "base/error.h"
#include "python/bindings/torch/api.h"
#include "python/bindings/torch/bridge.h"

namespace ds_jit::python::optimizers {
namespace {

bool lines_up_with(const runtime::Tensor& tensor, const runtime::Tensor& weight) {
  return tensor.device == weight.device && tensor.layout.dense &&
         tensor.layout.order == weight.layout.order;
}

}  // namespace

std::string name_in_group(std::string_view column, size_t group, std::int64_t place) {
  const std::string role =
      column == "params" ? "" : format_text("the {} of ", column == "grads" ? "grad" : column);
  return format_text("{}param_groups[{}]['params'][{}]", role, group, place);
}

std::vector<Parameter> ParameterReader::read_all() {
  static const py::handle grad = interned("grad");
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
    PyObject* params = kept_[group].ptr();
    for (Py_ssize_t place = 0; place < PyTuple_GET_SIZE(params); ++place, ++number) {
      PyObject* object = PyTuple_GET_ITEM(params, place);
      PyObject* gradient = keep(py::getattr(object, grad));
      PyObject* state = keep(py::reinterpret_borrow<py::object>(next_state_if_of(object)));
      if (gradient == Py_None) continue;
      Parameter& parameter =
          parameters.emplace_back(object, group, place, number, is_dtensor(object));
      parameter.route = read(parameter, gradient, state);
    }
  }
  return parameters;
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
  Form form{.memory = parameter.object};
  PyObject* gradient_memory = gradient;
  if (parameter.is_shard) {
    if (is_partial_(form.distribution.emplace(parameter.object))) return Route::kUnfused;
    form.memory = keep(shard_of(parameter.object));
    gradient_memory = keep(shard_of(gradient));
  }
  const runtime::Tensor& weight = parameter.weight;
  if (!view_if_fusable(parameter.object, form.memory, parameter.weight) ||
      !view_if_fusable(gradient, gradient_memory, parameter.gradient) ||
      parameter.gradient.dtype != weight.dtype) {
    return Route::kUnfused;
  }
  // The check of torch's path refuses it.
  if (group.stochastic_rounding && weight.dtype == DType::kFloat16) return Route::kUnfused;
  if (!weight.layout.dense) {
    if (!parameter.is_shard || !group.optimizer->needs_norms) return Route::kUnfused;
    // A rank that went another way than the others would miss their sum of the norms.
    fail<ValueError>("the shard of {} has gaps; clone it",
                     name_in_group("params", parameter.group, parameter.place));
  }
  form.shape = plain_floats_.shape_of(form.memory);
  const bool fits = lines_up_with(parameter.gradient, weight) &&
                    has_form(gradient, gradient_memory, form) && read_state(parameter, form, state);
  return fits ? Route::kDirect : Route::kArranged;
}

// Returns whether the state is complete, and fit for a kernel.
bool ParameterReader::read_state(Parameter& parameter, const Form& form, PyObject* state) {
  static const py::handle step = interned("step");
  if (state == nullptr) {
    state =
        keep(py::reinterpret_borrow<py::object>(PyDict_GetItem(state_.ptr(), parameter.object)));
  }
  if (state == nullptr || !PyDict_Check(state)) return false;
  const auto entry = [&](py::handle key) {
    return keep(py::reinterpret_borrow<py::object>(PyDict_GetItem(state, key.ptr())));
  };

  PyObject* count = entry(step);
  if (count == nullptr || !view_if_fusable(count, count, parameter.count) ||
      parameter.count.dtype != DType::kFloat32 || parameter.count.length != 1 ||
      parameter.count.device != parameter.weight.device) {
    return false;
  }
  for (size_t i = 0; i < moment_keys_.size(); ++i) {
    PyObject* moment = entry(moment_keys_[i]);
    if (moment == nullptr || (parameter.is_shard && !is_dtensor(moment))) return false;
    PyObject* memory = parameter.is_shard ? keep(shard_of(moment)) : moment;
    if (!view_if_fusable(moment, memory, parameter.moments[i]) ||
        !lines_up_with(parameter.moments[i], parameter.weight) || !has_form(moment, memory, form)) {
      return false;
    }
  }
  return true;
}

// `memory` is the tensor itself, or its shard.
bool ParameterReader::view_if_fusable(PyObject* tensor, PyObject* memory,
                                      runtime::Tensor& view) const {
  // An empty wrapper would pass for a plain tensor, and only on some ranks.
  if (memory != tensor && !py::type::handle_of(memory).is(TorchApi::get().tensor_type))
    return false;
  if (!plain_floats_.read(memory, view)) {
    try {
      view = view_tensor(memory, {"a parameter"});
    } catch (const std::invalid_argument&) {  // It is complex or sparse, say, or on another device.
      return false;
    }
  }
  view.owner = tensor;  // Autograd watches a DTensor's version, not its shard's.
  return view.dtype >= DType::kFloat16 && view.dtype <= DType::kFloat32;
}

bool ParameterReader::has_form(PyObject* tensor, PyObject* memory, const Form& form) const {
  static const py::handle shape = interned("shape");
  if (form.distribution && !form.distribution->is_that_of(tensor)) return false;
  const auto own = plain_floats_.shape_of(memory);
  if (own && form.shape) return std::ranges::equal(*own, *form.shape);
  return py::getattr(memory, shape).equal(py::getattr(form.memory, shape));
}

void ParameterReader::read_arranged(Parameter& parameter, const py::list& operands) {
  const auto view = [&](size_t index, std::string_view column) {
    PyObject* tensor = keep(operands[index]);
    runtime::Tensor result = view_tensor(is_dtensor(tensor) ? keep(shard_of(tensor)) : tensor,
                                         {name_in_group(column, parameter.group, parameter.place)});
    result.owner = tensor;
    return result;
  };
  parameter.gradient = view(0, "grads");
  parameter.count = view(1, "step");
  const auto& names = groups_[parameter.group].optimizer->moments;
  for (size_t i = 0; i < names.size(); ++i) parameter.moments[i] = view(2 + i, names[i]);
}

}  // namespace ds_jit::python::optimizers

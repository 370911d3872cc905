// torch::autograd, on Python's.

#include <torch/csrc/autograd/custom_function.h>

#include "python_side.h"

namespace ds_jit::extension {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// What Python's context keeps for the backward pass.
struct Node {
  Node(PyObject* owner, const FunctionCall& call)
      : context(owner), name(call.name), backward(call.backward), is_tensor(call.is_tensor) {}

  // Gives a gradient for each tensor among the inputs.
  variable_list run_backward(const variable_list& given) {
    variable_list all = backward(&context, given);
    while (all.size() > is_tensor.size() && !all.back().defined()) all.pop_back();
    TORCH_CHECK(all.size() == is_tensor.size(), "function ", name,
                " returned an incorrect number of gradients (expected ", is_tensor.size(), ", got ",
                all.size(), ")")
    variable_list gradients;
    for (size_t index = 0; index < all.size(); ++index) {
      TORCH_CHECK(is_tensor[index] || !all[index].defined(), "function ", name,
                  " returned a gradient different that is defined at position ", index + 1,
                  ", but the corresponding forward input was not a Variable")
      if (is_tensor[index]) gradients.push_back(std::move(all[index]));
    }
    return gradients;
  }

  AutogradContext context;
  std::string_view name;
  decltype(FunctionCall::backward) backward;
  std::vector<bool> is_tensor;
};

variable_list forward(py::handle context, const py::capsule& erased) {
  const auto& call = *erased.get_pointer<const FunctionCall>();
  auto* node = new Node(context.ptr(), call);
  context.attr("node") = py::capsule(node, [](void* self) { delete static_cast<Node*>(self); });
  return call.forward(&node->context);
}

variable_list backward(const py::capsule& node, py::handle gradients) {
  return node.get_pointer<Node>()->run_backward(tensors_or_undefined(gradients));
}

// Autograd's threads run other functions of extensions meanwhile, so this takes no turn.
template <class... Arguments>
variable_list differentiate(const char* name, const Arguments&... arguments) {
  const py::gil_scoped_acquire gil;
  try {
    return tensors_or_undefined(python_side(name)(arguments...));
  } catch (const py::error_already_set& error) {
    throw_host_error(error.value().release().ptr());
  }
}

}  // namespace

variable_list FunctionCall::run() const {
  return in_torch([&] {
    static PyObject* passes = nullptr;  // The GIL guards it.
    if (passes == nullptr) {
      passes = py::make_tuple(py::cpp_function(extension::forward),
                              py::cpp_function(extension::backward))
                   .release()
                   .ptr();
    }
    return tensors_or_undefined(
        ask<py::object>("apply_function", name, py::handle(passes), py::capsule(this), inputs));
  });
}

}  // namespace ds_jit::extension

namespace torch::autograd {

using namespace ds_jit::extension;

void AutogradContext::tell(const char* method, const variable_list& tensors) {
  ask("tell_context", py::handle(context_), method, tensors);
}

void AutogradContext::set_materialize_grads(bool wanted) {
  member(py::handle(context_), "set_materialize_grads", wanted);
}

variable_list AutogradContext::get_saved_variables() const {
  return member<at::IValue>(py::handle(context_), "saved_tensors").toTensorVector();
}

bool AutogradContext::needs_input_grad(size_t index) const {
  return ask<bool>("needs_input_grad", py::handle(context_), index);
}

Variable make_variable(const at::Tensor& data, bool requires_grad) {
  return data.defined() ? impl::with_requires_grad(data.variable_data(), requires_grad)
                        : Variable();
}

void impl::bump_version(const Variable& tensor) { ask("increment_version", tensor); }

void backward(const variable_list& outputs, const variable_list& gradients,
              std::optional<bool> retain_graph, bool create_graph, const variable_list& inputs) {
  differentiate("backward", outputs, gradients, retain_graph, create_graph, inputs);
}

variable_list grad(const variable_list& outputs, const variable_list& inputs,
                   const variable_list& gradients, std::optional<bool> retain_graph,
                   bool create_graph, bool allow_unused) {
  return differentiate("grad", outputs, inputs, gradients, retain_graph, create_graph,
                       allow_unused);
}

}  // namespace torch::autograd

void at::Tensor::_backward(TensorList inputs, const std::optional<Tensor>& gradient,
                           std::optional<bool> retain_graph, bool create_graph) const {
  torch::autograd::backward({*this}, {gradient.value_or(Tensor())}, retain_graph, create_graph,
                            inputs.vec());
}

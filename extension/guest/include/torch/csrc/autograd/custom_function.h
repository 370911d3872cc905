// torch::autograd::Function, which runs as a torch.autograd.Function.
#pragma once

#include <torch/csrc/autograd/variable.h>

#include <unordered_map>

namespace torch::autograd {

class AutogradContext {
 public:
  explicit AutogradContext(PyObject* context) : context_(context) {}
  AutogradContext(const AutogradContext&) = delete;
  AutogradContext& operator=(const AutogradContext&) = delete;
  ~AutogradContext() = default;

  void save_for_backward(const variable_list& tensors) { tell("save_for_backward", tensors); }
  void mark_dirty(const variable_list& inputs) { tell("mark_dirty", inputs); }
  void mark_non_differentiable(const variable_list& outputs) {
    tell("mark_non_differentiable", outputs);
  }
  void set_materialize_grads(bool wanted);
  variable_list get_saved_variables() const;
  bool needs_input_grad(size_t index) const;  // It counts only the tensors among the inputs.

  std::unordered_map<std::string, at::IValue> saved_data;

 private:
  void tell(const char* method, const variable_list& tensors);

  PyObject* context_;  // It owns this.
};

}  // namespace torch::autograd

namespace ds_jit::extension {

// One application of a Function.
struct FunctionCall {
  using Context = torch::autograd::AutogradContext;
  using Tensors = torch::autograd::variable_list;

  template <class Argument>
  void add(const Argument& argument) {
    if constexpr (std::is_same_v<Argument, at::Tensor>) {
      is_tensor.push_back(true);
      inputs.push_back(argument);
    } else if constexpr (std::is_same_v<Argument, at::TensorList>) {
      for (const at::Tensor& each : argument) add(each);
    } else if constexpr (std::is_same_v<Argument, std::optional<at::Tensor>>) {
      argument && argument->defined() ? add(*argument) : add(std::nullopt);
    } else {
      is_tensor.push_back(false);
    }
  }

  Tensors run() const;

  std::string_view name;
  std::function<Tensors(Context*)> forward;
  Tensors (*backward)(Context*, Tensors);
  Tensors inputs;
  std::vector<bool> is_tensor;  // `backward` gives one gradient for each.
};

}  // namespace ds_jit::extension

namespace torch::autograd {

template <class Derived>
struct Function {
  template <class Self = Derived, class... Arguments>
  static auto apply(Arguments&&... arguments)
      -> decltype(Self::forward(nullptr, std::declval<Arguments>()...)) {
    using Result = decltype(Self::forward(nullptr, std::declval<Arguments>()...));
    constexpr bool kIsOne = std::is_same_v<Result, Variable>;
    static_assert(kIsOne || std::is_same_v<Result, variable_list>,
                  "forward must return a Tensor or a variable_list");

    ds_jit::extension::FunctionCall call;
    call.name = c10::util::get_fully_qualified_type_name<Derived>();
    call.forward = [&](AutogradContext* context) {
      return variable_list{Self::forward(context, std::forward<Arguments>(arguments)...)};
    };
    call.backward = [](AutogradContext* context, variable_list gradients) -> variable_list {
      return Self::backward(context, gradients);
    };
    (call.add(arguments), ...);
    if constexpr (kIsOne) {
      return call.run().at(0);
    } else {
      return call.run();
    }
  }
};

}  // namespace torch::autograd

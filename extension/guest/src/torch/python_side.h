// Calls the functions of the package ds_jit.cpp_extension._torch, from any thread.
#pragma once

#include <ds_jit/extension/host_calls.h>
#include <ds_jit/extension/imports.h>
#include <torch/csrc/utils/pybind.h>

namespace pybind11::detail {

template <>
struct type_caster<ds_jit::extension::Held> {
  PYBIND11_TYPE_CASTER(ds_jit::extension::Held, const_name("object"));

  bool load(handle source, bool /*convert*/) {
    value = ds_jit::extension::Held(source.ptr());
    return true;
  }
  static handle cast(const ds_jit::extension::Held& source, return_value_policy /*policy*/,
                     handle /*parent*/) {
    return Py_NewRef(source.get() != nullptr ? source.get() : Py_None);
  }
};

template <>
struct type_caster<c10::TensorImpl> {
  static constexpr auto name = const_name("torch.Tensor");
  static handle cast(const c10::TensorImpl& source, return_value_policy policy, handle parent);
};

}  // namespace pybind11::detail

namespace ds_jit::extension {

// Holds the GIL for a scope. Python or torch may drop it meanwhile, so if the extension had it
// before, this also keeps other threads out of all extensions.
class InTorch {
 public:
  InTorch() {
    TORCH_CHECK(!abi::ds_jit_python_has_ended(), "torch cannot be used once Python has ended")
    token_ = abi::ds_jit_enter_torch();
  }
  InTorch(const InTorch&) = delete;
  InTorch& operator=(const InTorch&) = delete;
  ~InTorch() { abi::ds_jit_leave_torch(token_); }

 private:
  void* token_;
};

// Runs `work` inside InTorch, and throws what Python raises as one of c10's errors.
template <class Work>
auto in_torch(const Work& work) {
  const InTorch inside;
  try {
    return work();
  } catch (const py::error_already_set& error) {
    throw_host_error(error.value().release().ptr());
  }
}

// Both need the GIL. The second runs the function with no __torch_function__, as C++ would.
py::object python_side(const char* name);
py::object call_plainly(const char* name, std::initializer_list<py::object> arguments);

template <class Result = void, class... Arguments>
Result ask(const char* name, const Arguments&... arguments) {
  return in_torch([&] {
    return call_plainly(name, {py::detail::object_or_cast(arguments)...}).template cast<Result>();
  });
}

// Reads an attribute, or calls it if it is a method.
template <class Result = void, class Owner, class... Arguments>
Result member(const Owner& owner, const char* name, const Arguments&... arguments) {
  return ask<Result>("member", owner, name, arguments...);
}

// None gives an undefined tensor.
at::Tensor tensor_or_undefined(py::handle object);
std::vector<at::Tensor> tensors_or_undefined(py::handle objects);

inline at::Tensor tensor_of(abi::TensorHandle owned) {
  return at::Tensor(c10::make_intrusive<c10::TensorImpl, c10::UndefinedTensorImpl>(owned));
}

}  // namespace ds_jit::extension

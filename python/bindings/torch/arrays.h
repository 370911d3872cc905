// Lets an op's function take and return a runtime::Array where Python has a tensor, or None.
#pragma once

#include "python/bindings/core/function.h"
#include "python/bindings/torch/bridge.h"
#include "python/bindings/torch/memory.h"

namespace ds_jit::python {

using runtime::Array;

template <>
struct ArgumentReader<Array> {
  static Array read(py::handle object, const ArgumentName& name) {
    return object.is_none() ? Array() : array_of(object, name);
  }
};

// Binds the function's first parameter to torch's Host.
template <class Result, class... Parameters>
auto on_torch(Result (*function)(runtime::Host&, Parameters...)) {
  return [function](Parameters... arguments) { return function(torch_host(), arguments...); };
}

}  // namespace ds_jit::python

template <>
struct pybind11::detail::type_caster<ds_jit::runtime::Array> {
  static constexpr auto name = const_name("torch.Tensor");

  static handle cast(const ds_jit::runtime::Array& array, return_value_policy /*policy*/,
                     handle /*parent*/) {
    return ds_jit::python::tensor_of(array).release();
  }
};

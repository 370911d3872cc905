#pragma once

#include <pybind11/stl.h>

#include "python/bindings/bindings.h"
#include "runtime/arrays/framework.h"

// Lets a binding take and return runtime::Array for a tensor, or for None.
namespace ds_jit::python {

using runtime::Array;

runtime::Framework& torch_framework();

// Throws as view_tensor does.
Array array_of(py::handle object);
py::object tensor_of(const Array& array);

// The function without its first parameter.
template <class Result, class... Parameters>
auto on_torch(Result (*function)(runtime::Framework&, Parameters...)) {
  return [function](Parameters... arguments) { return function(torch_framework(), arguments...); };
}

}  // namespace ds_jit::python

template <>
struct pybind11::detail::type_caster<ds_jit::runtime::Array> {
  PYBIND11_TYPE_CASTER(ds_jit::runtime::Array, const_name("torch.Tensor"));

  bool load(handle object, bool /*convert*/) {
    value = ds_jit::python::array_of(object);
    return true;
  }
  static handle cast(const ds_jit::runtime::Array& array, return_value_policy /*policy*/,
                     handle /*parent*/) {
    return ds_jit::python::tensor_of(array).release();
  }
};

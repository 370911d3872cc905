// pybind11's conversions of torch's types.
#pragma once

#include <ds_jit/extension/aten.h>
#include <ds_jit/extension/casters.h>
#include <pybind11/stl.h>

namespace py = pybind11;

namespace pybind11::detail {

template <class Type>
struct torch_caster {
  PYBIND11_TYPE_CASTER(Type, const_name<Type>());

  bool load(handle source, bool convert) {
    return ds_jit::extension::load(ds_jit::extension::handle(source.ptr()), convert, value);
  }
  static handle cast(const Type& source, return_value_policy /*policy*/, handle /*parent*/) {
    return ds_jit::extension::make_object(source).release();
  }
};

template <>
class type_caster<at::Tensor> : public torch_caster<at::Tensor> {};
template <>
class type_caster<at::Scalar> : public torch_caster<at::Scalar> {};
template <>
class type_caster<at::ScalarType> : public torch_caster<at::ScalarType> {};
template <>
class type_caster<at::Device> : public torch_caster<at::Device> {};
template <>
class type_caster<at::MemoryFormat> : public torch_caster<at::MemoryFormat> {};

template <class Item>
class type_caster<c10::ArrayRef<Item>> {
 public:
  PYBIND11_TYPE_CASTER(c10::ArrayRef<Item>, make_caster<std::vector<Item>>::name);

  bool load(handle source, bool convert) {
    return items_.load(source, convert) && (value = cast_op<std::vector<Item>&>(items_), true);
  }
  static handle cast(c10::ArrayRef<Item> items, return_value_policy policy, handle parent) {
    return list_of<Item>(items, policy, parent);
  }

 private:
  make_caster<std::vector<Item>> items_;
};

}  // namespace pybind11::detail

namespace torch {
template <class Function>
Function wrap_pybind_function(Function function) {
  return function;
}
}  // namespace torch

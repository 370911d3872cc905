// Converts torch's types from and to Python.
#pragma once

#include <ATen/core/ivalue.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

namespace py = pybind11;

PYBIND11_DECLARE_HOLDER_TYPE(Target, c10::intrusive_ptr<Target>, true)

namespace pybind11::detail {

// The rest of the arguments make the value that it holds until it has loaded one.
// NOLINTBEGIN(bugprone-macro-parentheses, readability-redundant-member-init)
#define DS_JIT_DETAIL_CASTER(Type, python_name, ...)                                    \
  template <>                                                                           \
  struct type_caster<Type> {                                                            \
    static constexpr auto name = const_name(python_name);                               \
    bool load(handle source, bool convert);                                             \
    static handle cast(const Type& source, return_value_policy policy, handle parent);  \
    static handle cast(const Type* source, return_value_policy policy, handle parent) { \
      return source != nullptr ? cast(*source, policy, parent) : none().release();      \
    }                                                                                   \
    template <class Parameter>                                                          \
    using cast_op_type = movable_cast_op_type<Parameter>;                               \
    operator Type*() { return &value; }                                                 \
    operator Type&() { return value; }                                                  \
    operator Type&&() && { return std::move(value); }                                   \
    Type value{__VA_ARGS__};                                                            \
  };
DS_JIT_DETAIL_CASTER(at::Tensor, "torch.Tensor")
DS_JIT_DETAIL_CASTER(at::Scalar, "Number")
DS_JIT_DETAIL_CASTER(at::SymInt, "int")
DS_JIT_DETAIL_CASTER(at::ScalarType, "torch.dtype")
DS_JIT_DETAIL_CASTER(at::Layout, "torch.layout")
DS_JIT_DETAIL_CASTER(at::MemoryFormat, "torch.memory_format")
DS_JIT_DETAIL_CASTER(at::Device, "torch.device", at::kCPU)
DS_JIT_DETAIL_CASTER(at::Stream, "torch.Stream", at::Stream::DEFAULT, at::kCPU)
DS_JIT_DETAIL_CASTER(at::Generator, "torch.Generator")
DS_JIT_DETAIL_CASTER(at::Storage, "torch.UntypedStorage")
DS_JIT_DETAIL_CASTER(at::IValue, "object")
#undef DS_JIT_DETAIL_CASTER
// NOLINTEND(bugprone-macro-parentheses, readability-redundant-member-init)

// Sizes come back as a tuple, and anything else as a list.
template <class Item>
struct type_caster<c10::ArrayRef<Item>> {
  PYBIND11_TYPE_CASTER(c10::ArrayRef<Item>, make_caster<std::vector<Item>>::name);

  bool load(handle source, bool convert) {
    return items_.load(source, convert) && (value = cast_op<std::vector<Item>&>(items_), true);
  }

  static handle cast(c10::ArrayRef<Item> source, return_value_policy /*policy*/,
                     handle /*parent*/) {
    list items;
    for (const Item& item : source) items.append(item);
    return std::is_same_v<Item, int64_t> ? tuple(items).release() : items.release();
  }

 private:
  make_caster<std::vector<Item>> items_;
};

template <class Real>
struct type_caster<c10::complex<Real>> {
  PYBIND11_TYPE_CASTER(c10::complex<Real>, const_name("complex"));

  bool load(handle source, bool convert) {
    make_caster<at::Scalar> number;
    return number.load(source, convert) &&
           (value = cast_op<at::Scalar&>(number).toComplexDouble(), true);
  }

  static handle cast(c10::complex<Real> source, return_value_policy /*policy*/, handle /*parent*/) {
    return PyComplex_FromDoubles(source.real(), source.imag());
  }
};

}  // namespace pybind11::detail

bool THPVariable_Check(PyObject* object);
PyObject* THPVariable_Wrap(const at::Tensor& tensor);
at::Tensor THPVariable_Unpack(PyObject* object);

namespace torch {

// Every function already turns torch's errors and warnings into Python's.
template <class Function>
Function wrap_pybind_function(Function function) {
  return function;
}

namespace python::detail {
at::Device py_object_to_device(py::handle object);
at::ScalarType py_object_to_dtype(py::handle object);
}  // namespace python::detail

}  // namespace torch

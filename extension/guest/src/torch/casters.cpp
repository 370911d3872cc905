// torch's types from and to Python, and the calls of its side there.

#include <algorithm>

#include "python_side.h"

namespace ds_jit::extension {

unsigned long epoch = 1;

Held::Held(PyObject* borrowed) : object_(borrowed) {
  if (object_ != nullptr) abi::ds_jit_retain(object_);
}

Held::~Held() {
  if (object_ != nullptr) abi::ds_jit_release(object_);
}

Scope::Scope(const char* maker, const char* argument)
    : manager_(ask<Held>("enter", maker, argument)) {}

// A destructor must not throw, and these managers cannot fail to exit.
Scope::~Scope() try { ask("leave", manager_); } catch (const c10::Error&) {
  return;
}

py::object python_side(const char* name) {
  static PyObject* package = nullptr;  // The GIL guards it.
  if (package == nullptr)
    package = py::module_::import("ds_jit.cpp_extension._torch").release().ptr();
  return py::handle(package).attr(name);
}

py::object call_plainly(const char* name, std::initializer_list<py::object> arguments) {
  py::tuple all(arguments.size());
  for (size_t index = 0; index < arguments.size(); ++index) all[index] = data(arguments)[index];
  return python_side("call_plainly")(python_side(name), all);
}

at::Tensor tensor_or_undefined(py::handle object) {
  return object.is_none() ? at::Tensor() : object.cast<at::Tensor>();
}

std::vector<at::Tensor> tensors_or_undefined(py::handle objects) {
  std::vector<at::Tensor> tensors;
  for (const py::handle each : objects) tensors.push_back(tensor_or_undefined(each));
  return tensors;
}

namespace {

// torch's objects for one of c10's enums, in its order.
struct Enumeration {
  py::tuple objects() {
    if (tuple == nullptr) tuple = python_side(name).release().ptr();
    return py::reinterpret_borrow<py::tuple>(tuple);
  }

  template <class Enum>
  bool load(py::handle source, Enum& value) {
    int number = 0;
    for (const py::handle each : objects()) {
      if (each.is(source) && !source.is_none()) return value = static_cast<Enum>(number), true;
      ++number;
    }
    return false;
  }

  template <class Enum>
  py::handle cast(Enum value) {
    const py::tuple all = objects();
    const auto number = static_cast<size_t>(value);
    TORCH_CHECK(number < all.size() && !all[number].is_none(), "the installed torch has no ", value)
    return py::object(all[number]).release();
  }

  const char* name;
  PyObject* tuple = nullptr;
};

constinit Enumeration dtypes{"DTYPES"}, layouts{"LAYOUTS"}, memory_formats{"MEMORY_FORMATS"};

bool is_a(py::handle object, const char* torchs_class) {
  return py::isinstance(object, python_side("torch").attr(torchs_class));
}

template <class Type, class Wanted>
bool load_as(py::handle source, bool convert, Wanted& value) {
  py::detail::make_caster<Type> caster;
  return caster.load(source, convert) && (value = Wanted(py::detail::cast_op<Type&>(caster)), true);
}

}  // namespace
}  // namespace ds_jit::extension

namespace pybind11::detail {

using namespace ds_jit;
using namespace ds_jit::extension;

#define DS_JIT_DETAIL_LOAD(Type) \
  bool type_caster<Type>::load(handle source, [[maybe_unused]] bool convert)
#define DS_JIT_DETAIL_CAST(Type) \
  handle type_caster<Type>::cast(const Type& source, return_value_policy, handle)

DS_JIT_DETAIL_LOAD(at::Tensor) {
  const abi::TensorHandle held = abi::ds_jit_hold_tensor(source.ptr());
  return held != nullptr && (value = tensor_of(held), true);
}
DS_JIT_DETAIL_CAST(at::Tensor) {
  return make_caster<c10::TensorImpl>::cast(*source.unsafeGetTensorImpl(), {}, {});
}
DS_JIT_DETAIL_CAST(c10::TensorImpl) {
  if (source.handle() == nullptr) return none().release();
  return take(abi::ds_jit_tensor_object(&source.handle()));
}

DS_JIT_DETAIL_LOAD(at::Scalar) {
  if (PyComplex_Check(source.ptr())) {
    value =
        c10::complex(PyComplex_RealAsDouble(source.ptr()), PyComplex_ImagAsDouble(source.ptr()));
    return true;
  }
  return load_as<bool>(source, false, value) || load_as<int64_t>(source, false, value) ||
         load_as<uint64_t>(source, false, value) || load_as<double>(source, convert, value);
}
DS_JIT_DETAIL_CAST(at::Scalar) {
  if (source.isComplex()) return pybind11::cast(source.toComplexDouble()).release();
  if (source.isFloatingPoint()) return PyFloat_FromDouble(source.toDouble());
  if (source.isBoolean()) return bool_(source.toBool()).release();
  return source.isUnsigned() ? int_(source.toUInt64()).release() : int_(source.toLong()).release();
}

DS_JIT_DETAIL_LOAD(at::SymInt) { return load_as<int64_t>(source, convert, value); }
DS_JIT_DETAIL_CAST(at::SymInt) { return int_(source.expect_int()).release(); }

DS_JIT_DETAIL_LOAD(at::ScalarType) { return dtypes.load(source, value); }
DS_JIT_DETAIL_CAST(at::ScalarType) { return dtypes.cast(source); }
DS_JIT_DETAIL_LOAD(at::Layout) { return layouts.load(source, value); }
DS_JIT_DETAIL_CAST(at::Layout) { return layouts.cast(source); }
DS_JIT_DETAIL_LOAD(at::MemoryFormat) { return memory_formats.load(source, value); }
DS_JIT_DETAIL_CAST(at::MemoryFormat) { return memory_formats.cast(source); }

DS_JIT_DETAIL_LOAD(at::Device) {
  return is_a(source, "device") && (value = at::Device(std::string(str(source))), true);
}
DS_JIT_DETAIL_CAST(at::Device) { return call_plainly("device_of", {str(source.str())}).release(); }

DS_JIT_DETAIL_LOAD(at::Generator) {
  if (!is_a(source, "Generator")) return false;
  const auto device = source.attr("device").cast<at::Device>();
  value = at::Generator(c10::GeneratorImpl::of(Held(source.ptr()), device));
  return true;
}
DS_JIT_DETAIL_CAST(at::Generator) { return Py_NewRef(source.defined() ? source.pyobj() : Py_None); }

DS_JIT_DETAIL_LOAD(at::Storage) {
  return is_a(source, "UntypedStorage") && (value = at::Storage(Held(source.ptr())), true);
}
DS_JIT_DETAIL_CAST(at::Storage) { return pybind11::cast(source.python()).release(); }

DS_JIT_DETAIL_LOAD(c10::Stream) {
  if (!is_a(source, "Stream")) return false;
  value = c10::Stream(c10::Stream::UNSAFE, source.attr("device").cast<at::Device>(),
                      python_side("handle_of_stream")(source).cast<int64_t>());
  return true;
}
DS_JIT_DETAIL_CAST(c10::Stream) {
  return python_side("stream_of")(source.id(), source.device_index()).release();
}

DS_JIT_DETAIL_LOAD(at::IValue) {
  if (source.is_none()) return value = {}, true;
  if (PyList_Check(source.ptr()) || PyTuple_Check(source.ptr())) {
    std::vector<at::IValue> items;
    return load_as<std::vector<at::IValue>>(source, convert, items) &&
           (value = {std::move(items), PyTuple_Check(source.ptr()) != 0}, true);
  }
  return load_as<at::Tensor>(source, false, value) || load_as<at::Scalar>(source, false, value) ||
         load_as<std::string>(source, false, value) ||
         load_as<at::ScalarType>(source, false, value) ||
         load_as<at::Device>(source, false, value) || load_as<at::Layout>(source, false, value) ||
         load_as<at::MemoryFormat>(source, false, value) ||
         load_as<at::Generator>(source, false, value) ||
         load_as<at::Scalar>(source, convert, value);
}
DS_JIT_DETAIL_CAST(at::IValue) {
  const auto convert = []<class Content>(const Content& content) -> object {
    if constexpr (std::is_same_v<Content, std::monostate>) {
      return none();
    } else if constexpr (std::is_same_v<Content, at::IValue::Items>) {
      const object items = object_or_cast(*content.values);
      return content.is_tuple ? tuple(items) : items;
    } else {
      return object_or_cast(content);
    }
  };
  return std::visit(convert, source.content()).release();
}

#undef DS_JIT_DETAIL_LOAD
#undef DS_JIT_DETAIL_CAST

}  // namespace pybind11::detail

bool THPVariable_Check(PyObject* object) { return ds_jit::extension::is_a(object, "Tensor"); }
PyObject* THPVariable_Wrap(const at::Tensor& tensor) { return py::cast(tensor).release().ptr(); }
at::Tensor THPVariable_Unpack(PyObject* object) { return py::handle(object).cast<at::Tensor>(); }

at::Device torch::python::detail::py_object_to_device(py::handle object) {
  at::Device device = at::kCPU;
  TORCH_CHECK_TYPE(ds_jit::extension::load_as<at::Device>(object, false, device), "Expected device")
  return device;
}

at::ScalarType torch::python::detail::py_object_to_dtype(py::handle object) {
  at::ScalarType type{};
  TORCH_CHECK_TYPE(ds_jit::extension::dtypes.load(object, type), "Expected dtype")
  return type;
}

// Reads torch tensors into runtime::Tensor.

#include <pybind11/stl.h>

#include <algorithm>

#include "base/error.h"
#include "python/bindings/torch/api.h"
#include "python/bindings/torch/bridge.h"
#include "python/bindings/torch/dlpack.h"
#include "python/bindings/torch/memory.h"
#include "python/bindings/torch/plain_floats.h"
#include "python/bindings/torch/tensor_shortcuts.h"

namespace ds_jit::python {
namespace {

using runtime::Tensor;

[[noreturn]] void refuse_without_memory(const ArgumentName& name) {
  fail<ValueError>(
      "{} has no memory that a kernel can use: it is a meta, fake, sparse, nested or "
      "wrapper tensor, or its storage was freed; pass an ordinary dense tensor",
      name.text());
}

Tensor read_through_dlpack(const TorchApi& torch, py::handle object, const ArgumentName& name,
                           DLTensor& view) {
  if (torch.exchange->dltensor_from_py_object_no_sync(object.ptr(), &view) != 0) {
    throw py::error_already_set();
  }
  return tensor_from(view, object, name);
}

DType dtype_of(const TorchApi& torch, py::handle dtype) {
  static std::array<PyObject*, static_cast<size_t>(DType::kComplex128) + 1> known{};
  if (const auto* found = std::ranges::find(known, dtype.ptr()); found != known.end()) {
    return static_cast<DType>(found - known.begin());
  }
  for (auto i = static_cast<size_t>(DType::kBool); i < known.size(); ++i) {
    const std::string name(traits_of(static_cast<DType>(i)).name);
    if (py::getattr(torch.module, name.c_str(), py::none()).is(dtype)) {
      known[i] = dtype.ptr();  // torch's dtype objects live for ever.
      return static_cast<DType>(i);
    }
  }
  return std::string(py::str(dtype)).starts_with("torch.float8") ? DType::kFloat8 : DType::kOther;
}

Tensor read_through_attributes(const TorchApi& torch, py::handle object, const ArgumentName& name) {
  static const py::handle data_ptr = interned("data_ptr");
  static const py::handle dtype = interned("dtype");
  static const py::handle is_cpu = interned("is_cpu");
  static const py::handle is_cuda = interned("is_cuda");
  static const py::handle get_device = interned("get_device");
  static const py::handle is_contiguous = interned("is_contiguous");
  static const py::handle numel = interned("numel");
  static const bool on_rocm = !torch.module.attr("version").attr("hip").is_none();

  Tensor tensor{.data = PyLong_AsVoidPtr(call_method(object, data_ptr).ptr()),
                .dtype = dtype_of(torch, py::getattr(object, dtype))};
  if (!py::getattr(object, is_cpu).cast<bool>()) {
    if (object.attr("is_meta").cast<bool>()) refuse_without_memory(name);
    if (on_rocm || !py::getattr(object, is_cuda).cast<bool>()) refuse_device(object, name);
    tensor.device.index = call_method(object, get_device).cast<int>();
  }
  if (call_method(object, is_contiguous).cast<bool>()) {
    tensor.length = call_method(object, numel).cast<std::int64_t>();
  } else {
    set_shape(tensor, object.attr("shape").cast<std::vector<std::int64_t>>(),
              object.attr("stride")().cast<std::vector<std::int64_t>>());
  }
  return tensor;
}

// A view into storage that is gone has its offset for an address. Real memory is rarely that low,
// so only a low address costs the question.
bool has_memory(py::handle object, const Tensor& tensor) {
  const auto address = reinterpret_cast<std::uintptr_t>(tensor.data);
  if (tensor.length == 0 || address >= std::uint64_t{1} << 40) return true;
  static const py::handle storage_offset = interned("storage_offset");
  return address !=
         PyLong_AsSize_t(call_method(object, storage_offset).ptr()) * traits_of(tensor.dtype).size;
}

// Fills `view` too, if torch has the C interface.
Tensor read_tensor(py::handle object, const ArgumentName& name, DLTensor& view) {
  require_tensor(object, name);
  const TorchApi& torch = TorchApi::get();
  Tensor tensor;
  try {
    tensor = torch.has_c_interface() ? read_through_dlpack(torch, object, name, view)
                                     : read_through_attributes(torch, object, name);
  } catch (const py::error_already_set& error) {
    if (!error.matches(PyExc_Exception)) throw;
    refuse_without_memory(name);
  }
  if (!has_memory(object, tensor)) refuse_without_memory(name);
  check_elements(tensor, object, name);
  tensor.owner = object.ptr();
  if (TensorShortcuts::get().is_negated(object.ptr())) {
    fail<ValueError>("{} is a lazily negated view; call resolve_neg() on it", name.text());
  }
  return tensor;
}

Tensor read_tensor_of_numbers(py::handle object, const ArgumentName& name, DLTensor& view) {
  const Tensor tensor = read_tensor(object, name, view);
  if (!is_number(tensor.dtype)) refuse_dtype(object, name);
  return tensor;
}

runtime::Axes axes_through_attributes(py::handle object) {
  return {runtime::Extents(object.attr("shape").cast<std::vector<std::int64_t>>()),
          runtime::Extents(object.attr("stride")().cast<std::vector<std::int64_t>>())};
}

runtime::Axes axes_of_owner(const void* owner) {
  const py::handle object(static_cast<PyObject*>(const_cast<void*>(owner)));
  const TorchApi& torch = TorchApi::get();
  if (!torch.has_c_interface()) return axes_through_attributes(object);
  DLTensor view{};
  read_through_dlpack(torch, object, {"a tensor"}, view);
  return axes_of(view);
}

}  // namespace

void require_tensor(py::handle object, const ArgumentName& name) {
  if (is_tensor(object)) return;
  fail<TypeError>("{} is a {}; pass a torch.Tensor", name.text(), type_name_of(object));
}

bool is_tensor(py::handle object) {
  auto* type = reinterpret_cast<PyTypeObject*>(TorchApi::get().tensor_type.ptr());
  return PyObject_TypeCheck(object.ptr(), type) != 0;
}

Tensor view_tensor(py::handle object, const ArgumentName& name) {
  Tensor plain;
  std::optional<PlainFloatReader::Shape> shape;
  if (PlainFloatReader::get().read(object.ptr(), plain, shape)) return plain;
  DLTensor unused{};
  return read_tensor_of_numbers(object, name, unused);
}

Tensor view_any_tensor(py::handle object, const ArgumentName& name) {
  DLTensor unused{};
  Tensor tensor = read_tensor(object, name, unused);
  if (is_complex(tensor.dtype) && object.attr("is_conj")().cast<bool>()) {
    fail<ValueError>("{} is a lazily conjugated view; call resolve_conj() on it", name.text());
  }
  tensor.axes = {axes_of_owner, object.ptr()};
  return tensor;
}

runtime::Array array_of(py::handle object, const ArgumentName& name) {
  DLTensor view{};
  const Tensor tensor = read_tensor_of_numbers(object, name, view);
  const auto [shape, strides] =
      TorchApi::get().has_c_interface() ? axes_of(view) : axes_through_attributes(object);
  return {static_cast<char*>(tensor.data),
          tensor.dtype,
          tensor.device,
          shape,
          strides,
          owner_of(py::reinterpret_borrow<py::object>(object))};
}

TensorList::TensorList(py::handle sequence, std::string_view name) {
  if (!py::isinstance<py::list>(sequence) && !py::isinstance<py::tuple>(sequence)) {
    fail<TypeError>("{} is a {}; pass a list of tensors", name, type_name_of(sequence));
  }
  objects = py::reinterpret_borrow<py::object>(sequence);
  views.reserve(objects.size());
  PlainFloatReader::get().prefetch({PySequence_Fast_ITEMS(objects.ptr()), objects.size()});
  for (const py::handle object : objects) {
    views.push_back(view_tensor(object, {.name = name, .index = std::ssize(views)}));
  }
}

}  // namespace ds_jit::python

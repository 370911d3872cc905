#include "python/bindings/torch/dlpack.h"

#include <array>
#include <bit>
#include <functional>
#include <numeric>

#include "base/error.h"

namespace ds_jit::python {
namespace {

using namespace py::literals;
using runtime::Tensor;
using Sizes = std::span<const std::int64_t>;

std::string attribute_text(py::handle object, const char* name) {
  return py::str(py::getattr(object, name, py::str(format_text("another {}", name))));
}

DType dtype_of(const DLDataType& type) {
  const auto by_width = [&](std::array<DType, 4> from_8_to_64_bits) {
    const int position = std::countr_zero(type.bits) - 3;
    const bool known = type.lanes == 1 && position >= 0 && position < 4;
    return known ? from_8_to_64_bits[position] : DType::kOther;
  };
  using enum DType;
  switch (type.code) {
    case kDLFloat:
      return by_width({kOther, kFloat16, kFloat32, kFloat64});
    case kDLBfloat:
      return kBFloat16;
    case kDLInt:
      return by_width({kInt8, kInt16, kInt32, kInt64});
    case kDLUInt:
      return by_width({kUInt8, kUInt16, kUInt32, kUInt64});
    case kDLBool:
      return kBool;
    case kDLComplex:
      return type.bits == 128 ? kComplex128 : by_width({kOther, kOther, kComplex32, kComplex64});
    default:
      return type.code >= kDLFloat8_e3m4 && type.bits == 8 && type.lanes == 1 ? kFloat8 : kOther;
  }
}

py::object export_capsule(py::handle object, const py::object& stream) {
  const py::object export_to = object.attr("__dlpack__");
  try {
    return export_to("stream"_a = stream,
                     "max_version"_a = py::make_tuple(DLPACK_MAJOR_VERSION, 0));
  } catch (const py::error_already_set& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    return export_to("stream"_a = stream);  // The protocol before 2023.
  }
}

// DLPack orders only the producer's earlier work. The driver takes this protocol's handles as they
// are.
void* own_stream_of(py::handle object) {
  const py::object described = py::getattr(object, "__cuda_array_interface__", py::none());
  const py::object stream = described.is_none() ? described : described.attr("get")("stream");
  return stream.is_none() ? nullptr : reinterpret_cast<void*>(stream.cast<std::uintptr_t>());
}

// `view` must outlive the result.
Tensor view_with_axes(const DLTensor& view, py::handle object, const ArgumentName& name) {
  Tensor tensor = tensor_from(view, object, name);
  tensor.axes = {[](const void* source) { return axes_of(*static_cast<const DLTensor*>(source)); },
                 &view};
  return tensor;
}

}  // namespace

void refuse_device(py::handle object, const ArgumentName& name) {
  fail<ValueError>("{} is on {}, and ds_jit runs on the CPU and on NVIDIA GPUs; move it there",
                   name.text(), attribute_text(object, "device"));
}

void refuse_dtype(py::handle object, const ArgumentName& name) {
  fail<TypeError>("{} is {}, which no kernel takes; convert it, or view it as another dtype",
                  name.text(), attribute_text(object, "dtype"));
}

runtime::Axes axes_of(const DLTensor& view) {
  const runtime::Extents shape(std::span(view.shape, view.ndim));
  if (view.strides == nullptr) return {shape, shape.row_major_strides()};
  return {shape, runtime::Extents(std::span(view.strides, view.ndim))};
}

void set_shape(Tensor& tensor, Sizes shape, Sizes strides) {
  tensor.length = std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
  if (!strides.empty()) tensor.layout = runtime::Layout::of(shape, strides);
}

Tensor tensor_from(const DLTensor& view, py::handle object, const ArgumentName& name) {
  Tensor tensor{.data = static_cast<char*>(view.data) + view.byte_offset,
                .dtype = dtype_of(view.dtype)};
  if (view.device.device_type == kDLCUDA || view.device.device_type == kDLCUDAManaged) {
    tensor.device.index = view.device.device_id;
  } else if (view.device.device_type != kDLCPU && view.device.device_type != kDLCUDAHost) {
    refuse_device(object, name);
  }
  const auto rank = static_cast<size_t>(view.ndim);
  set_shape(tensor, {view.shape, rank}, {view.strides, view.strides == nullptr ? 0 : rank});
  return tensor;
}

void check_elements(const Tensor& tensor, py::handle object, const ArgumentName& name) {
  if (tensor.dtype == DType::kOther) refuse_dtype(object, name);
  const int alignment = traits_of(tensor.dtype).size / (is_complex(tensor.dtype) ? 2 : 1);
  if ((reinterpret_cast<std::uintptr_t>(tensor.data) & (alignment - 1)) != 0) {
    fail<ValueError>("{} is not aligned for its dtype; clone it", name.text());
  }
}

ForeignArray::ForeignArray(py::handle object, const ArgumentName& name, runtime::Host& host,
                           std::optional<void*> stream) {
  const auto [kind, index] = object.attr("__dlpack_device__")().cast<std::pair<py::int_, int>>();
  py::object consumer = py::none();
  if (const int type = kind; type == kDLCUDA || type == kDLCUDAManaged) {
    const auto handle =
        reinterpret_cast<std::uintptr_t>(stream ? *stream : host.current_stream(index));
    consumer = py::int_(handle == 0 ? 1 : handle);  // The protocol's name for the default stream.
  }
  try {
    capsule = export_capsule(object, consumer);
  } catch (const py::error_already_set& error) {
    if (!error.matches(PyExc_BufferError)) throw;
    fail<TypeError>("{} cannot be shared ({}); pass a plain array of numbers", name.text(),
                    std::string(py::str(error.value())));
  }

  if (PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned") != 0) {
    const auto* managed = capsule.cast<py::capsule>().get_pointer<DLManagedTensorVersioned>();
    view = view_with_axes(managed->dl_tensor, object, name);
    // What is written to a copy would be lost.
    view.read_only =
        (managed->flags & (DLPACK_FLAG_BITMASK_READ_ONLY | DLPACK_FLAG_BITMASK_IS_COPIED)) != 0;
  } else if (PyCapsule_IsValid(capsule.ptr(), "dltensor") != 0) {
    view = view_with_axes(capsule.cast<py::capsule>().get_pointer<DLManagedTensor>()->dl_tensor,
                          object, name);
  } else {
    fail<TypeError>("{} gave no DLPack capsule; pass a tensor or an array", name.text());
  }
  check_elements(view, object, name);
  if (!view.device.is_cpu()) view.own_stream = own_stream_of(object);
}

}  // namespace ds_jit::python

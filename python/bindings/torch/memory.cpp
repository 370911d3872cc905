#include "python/bindings/torch/memory.h"

#include <array>

#include "python/bindings/torch/api.h"
#include "python/bindings/torch/bridge.h"
#include "runtime/cuda/driver.h"

namespace ds_jit::python {
namespace {

py::tuple tuple_of(const runtime::Extents& extents) {
  py::tuple numbers(extents.rank());
  for (int axis = 0; axis < extents.rank(); ++axis) {
    PyTuple_SET_ITEM(numbers.ptr(), axis, py::int_(extents[axis]).release().ptr());
  }
  return numbers;
}

// torch.empty, with its arguments made beforehand. DLPack's allocator is no substitute: torch does
// not know its tensors' memory for its own, so it cannot resize them or record a stream for them.
class EmptyFunction {
 public:
  py::object operator()(const runtime::Extents& shape, DType dtype, runtime::Device device) {
    py::object& type = dtypes_.at(static_cast<size_t>(dtype));
    if (!type) type = torch_.attr(py::str(traits_of(dtype).name));
    py::object& place = devices_.at(device.index + 1);
    if (!place) place = torch_.attr("device")(device.name());
    const py::tuple sizes = tuple_of(shape);
    const std::array arguments{sizes.ptr(), type.ptr(), place.ptr()};
    return result_of(PyObject_Vectorcall(empty_.ptr(), arguments.data(), 1, keywords_.ptr()));
  }

 private:
  py::module_ torch_ = TorchApi::get().module;
  // Not the attribute torch.empty, which DeepSpeed's zero.Init replaces to change the dtype.
  py::object empty_ = torch_.attr("_C").attr("_VariableFunctions").attr("empty");
  py::tuple keywords_ = py::make_tuple(interned("dtype"), interned("device"));
  std::array<py::object, static_cast<size_t>(DType::kFloat64) + 1> dtypes_;
  std::array<py::object, 1 + runtime::cuda::kMaxGpus> devices_;
};

}  // namespace

runtime::Array new_array(const runtime::Extents& shape, DType dtype, runtime::Device device) {
  static EmptyFunction* empty = nullptr;
  py::object tensor = made_once(empty, [] { return EmptyFunction(); })(shape, dtype, device);
  auto* data = static_cast<char*>(view_tensor(tensor, {"a new tensor"}).data);
  return {data, dtype, device, shape, shape.row_major_strides(), owner_of(std::move(tensor))};
}

runtime::Array clone_array(const runtime::Array& array) {
  const py::object source = tensor_of(array).attr("detach")();
  runtime::Array copy = new_array(array.shape, array.dtype, array.device);
  tensor_of(copy).attr("copy_")(source);
  return copy;
}

py::object tensor_of(const runtime::Array& array) {
  static const py::handle as_strided = interned("as_strided");
  static const py::handle storage_offset = interned("storage_offset");
  if (!array) return py::none();
  auto owner = py::reinterpret_borrow<py::object>(static_cast<PyObject*>(array.owner.get()));
  if (!array.is_view) return owner;
  const auto offset = call_method(owner, storage_offset).cast<std::int64_t>() + array.offset;
  return owner.attr(as_strided)(tuple_of(array.shape), tuple_of(array.strides), offset);
}

}  // namespace ds_jit::python

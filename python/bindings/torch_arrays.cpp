#include "python/bindings/torch_arrays.h"

#include "python/bindings/torch_api.h"
#include "python/bindings/torch_bridge.h"
#include "runtime/arrays/cublas.h"

namespace ds_jit::python {
namespace {

using runtime::Device;
using runtime::Extents;

// Arrays come and go with the GIL held.
std::shared_ptr<void> hold(py::object object) {
  return {object.release().ptr(), [](void* held) { Py_DECREF(held); }};
}

py::tuple tuple_of(const Extents& extents) {
  py::tuple numbers(extents.rank());
  for (int axis = 0; axis < extents.rank(); ++axis) numbers[axis] = extents[axis];
  return numbers;
}

// torch's own cuBLAS. A build of torch for the CPU lacks what this looks up.
class TorchBlas {
 public:
  void multiply(const Array& left, const Array& right, float scale, const Array& output) const {
    const OnDevice current(*this, output.device.index);
    // torch has pointed the handle at its current stream, and given it a workspace.
    cublas_.multiply(PyLong_AsVoidPtr(handle_().ptr()), left, right, scale, output);
  }

 private:
  class OnDevice {
   public:
    OnDevice(const TorchBlas& blas, int gpu)
        : set_(blas.set_device_),
          before_(blas.get_device_()),
          changed_(before_.cast<int>() != gpu) {
      if (changed_) set_(gpu);
    }
    OnDevice(const OnDevice&) = delete;
    OnDevice& operator=(const OnDevice&) = delete;
    ~OnDevice() {
      if (changed_) Py_XDECREF(PyObject_CallOneArg(set_.ptr(), before_.ptr()));
    }

   private:
    py::handle set_;
    py::object before_;
    bool changed_;
  };

  py::module_ torch_ = TorchApi::get().module;
  // What torch.cuda wraps. A GPU tensor shows that CUDA has started, which is all that it adds.
  py::object get_device_ = torch_.attr("_C").attr("_cuda_getDevice");
  py::object set_device_ = torch_.attr("cuda").attr("set_device");
  py::object handle_ = torch_.attr("_C").attr("_cuda_getCurrentBlasHandle");
  runtime::Cublas cublas_{std::stoi(torch_.attr("version").attr("cuda").cast<std::string>())};
};

class TorchFramework final : public runtime::Framework {
 public:
  runtime::Host& host() override { return torch_host(); }

  Array empty(const Extents& shape, DType dtype, Device device) override {
    void* data = nullptr;
    py::object tensor = new_tensor(shape.all(), dtype, device, &data);
    return {static_cast<char*>(data), dtype, device, shape, shape.row_major_strides(),
            hold(std::move(tensor))};
  }

  Array clone(const Array& array) override {
    const py::object source = tensor_of(array).attr("detach")();
    Array copy = empty(array.shape, array.dtype, array.device);
    tensor_of(copy).attr("copy_")(source);
    return copy;
  }

  void multiply(const Array& left, const Array& right, float scale, const Array& output) override {
    made_once(blas_, [] { return TorchBlas(); }).multiply(left, right, scale, output);
  }

  RandomDraw draw_random(Device device) override {
    constexpr std::uint64_t kSmallestStep = 4;
    const py::object generator =
        TorchApi::get().module.attr("cuda").attr("default_generators")[py::int_(device.index)];
    const auto offset = generator.attr("get_offset")().cast<std::uint64_t>();
    generator.attr("set_offset")(offset + kSmallestStep);
    // Another key, so that no counter repeats one of torch's own.
    return {.seed = ~generator.attr("initial_seed")().cast<std::uint64_t>(), .call = offset};
  }

 private:
  TorchBlas* blas_ = nullptr;
};

}  // namespace

runtime::Framework& torch_framework() {
  static TorchFramework framework;
  return framework;
}

Array array_of(py::handle object) {
  if (object.is_none()) return {};
  const runtime::Tensor tensor = view_tensor(object, {"an argument"});
  Array array{static_cast<char*>(tensor.data), tensor.dtype, tensor.device};
  array.owner = hold(py::reinterpret_borrow<py::object>(object));

  DLTensor view{};
  const DLPackExchangeAPI* exchange = TorchApi::get().exchange;
  if (exchange != nullptr && exchange->dltensor_from_py_object_no_sync(object.ptr(), &view) == 0) {
    const auto rank = static_cast<size_t>(view.ndim);
    array.shape = Extents(std::span(view.shape, rank));
    array.strides = Extents(std::span(view.strides, rank));
  } else {
    array.shape = Extents(object.attr("shape").cast<std::vector<std::int64_t>>());
    array.strides = Extents(object.attr("stride")().cast<std::vector<std::int64_t>>());
  }
  return array;
}

py::object tensor_of(const Array& array) {
  static const py::handle as_strided = interned("as_strided");
  static const py::handle storage_offset = interned("storage_offset");
  if (!array) return py::none();
  auto owner = py::reinterpret_borrow<py::object>(static_cast<PyObject*>(array.owner.get()));
  if (!array.is_view) return owner;
  const auto offset = call_method(owner, storage_offset).cast<std::int64_t>() + array.offset;
  return owner.attr(as_strided)(tuple_of(array.shape), tuple_of(array.strides), offset);
}

}  // namespace ds_jit::python

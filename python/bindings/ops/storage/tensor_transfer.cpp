#include "python/bindings/ops/storage/tensor_transfer.h"

#include <pybind11/stl.h>

#include "python/bindings/ops/storage/host_memory.h"
#include "python/bindings/torch/api.h"
#include "python/bindings/torch/bridge.h"
#include "python/bindings/torch/memory.h"
#include "runtime/cuda/driver.h"

namespace ds_jit::python::storage {
namespace {

bool is_true(py::handle tensor, const char* method) { return tensor.attr(method)().cast<bool>(); }

// Whether its memory holds just its values, in order.
bool is_plain(py::handle tensor) {
  return is_true(tensor, "is_contiguous") && !is_true(tensor, "is_conj") &&
         !is_true(tensor, "is_neg");
}

// The addresses that a tensor's elements lie between.
ByteRange range_of(py::handle tensor) {
  const auto begin = tensor.attr("data_ptr")().cast<std::uintptr_t>();
  const auto shape = tensor.attr("shape").cast<std::vector<std::uintptr_t>>();
  const auto strides = tensor.attr("stride")().cast<std::vector<std::uintptr_t>>();
  std::uintptr_t elements = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0) return {begin, begin};
    elements += (shape[axis] - 1) * strides[axis];
  }
  return ByteRange::from(begin, elements * tensor.attr("element_size")().cast<std::uintptr_t>());
}

ByteRange storage_range_of(py::handle tensor) {
  const py::object storage = tensor.attr("untyped_storage")();
  const auto begin = storage.attr("data_ptr")().cast<std::uintptr_t>();
  return ByteRange::from(begin, storage.attr("nbytes")().cast<std::uintptr_t>());
}

bool has_its_memory(py::handle tensor) {
  const ByteRange elements = range_of(tensor);
  return elements.begin == elements.end || elements.end <= storage_range_of(tensor).end;
}

// The device of a tensor that has memory. Its dtype need not be one that kernels know.
runtime::Device device_of(py::handle tensor) {
  const bool is_on_gpu = tensor.attr("is_cuda").cast<bool>();
  if (!is_on_gpu && !tensor.attr("is_cpu").cast<bool>()) {
    fail<ValueError>("buffer is on {}; pass a tensor on the CPU or on an NVIDIA GPU",
                     std::string(py::str(tensor.attr("device"))));
  }
  if (!tensor.attr("layout").is(TorchApi::get().module.attr("strided")) ||
      !has_its_memory(tensor)) {
    fail<ValueError>("buffer is sparse, or its storage was freed; pass an ordinary dense tensor");
  }
  return {is_on_gpu ? tensor.attr("get_device")().cast<int>() : runtime::Device::kCpu};
}

// Reading into a parameter only gives it a new value, but a result would keep its old history.
bool has_history(py::handle tensor) {
  if (!torch_host().is_recording_gradient_of(std::array<void*, 1>{tensor.ptr()})) return false;
  const py::object base = tensor.attr("_base");
  return !(base.is_none() ? tensor : py::handle(base)).attr("grad_fn").is_none();
}

py::object detached(py::handle tensor, Direction direction) {
  require_tensor(tensor, {"buffer"});
  if (direction == Direction::kRead && has_history(tensor)) {
    fail<ValueError>(
        "buffer was computed from a tensor that requires grad, and autograd cannot see a read into "
        "it; read into a new tensor, or under torch.no_grad()");
  }
  return tensor.attr("detach")();
}

}  // namespace

TensorTransfer::TensorTransfer(py::handle tensor, Direction direction, bool in_background,
                               CuFile* cufile)
    : tensor_(detached(tensor, direction)),
      direction_(direction),
      device_(device_of(tensor_)),
      cufile_(device_.is_cpu() ? nullptr : cufile),
      range_(range_of(tensor_)),
      is_indirect_(!is_plain(tensor_)) {
  if (is_indirect_ || !in_background || memory_cannot_move()) return;
  // cuFile has no buffers of ours to take a snapshot in.
  (reads() || cufile_ != nullptr ? is_indirect_ : takes_snapshot_) = true;
}

bool TensorTransfer::memory_cannot_move() const {
  if (cufile_ != nullptr) {
    return cufile_->is_registered(
        {reinterpret_cast<char*>(range_.begin), range_.end - range_.begin});
  }
  if (!is_pinned(tensor_)) return false;
  // torch cannot be asked before 2.3. What `pin_memory()` gives is not resizable in any release.
  const py::object resizable =
      py::getattr(tensor_.attr("untyped_storage")(), "resizable", py::none());
  return resizable.is_none() || !resizable().cast<bool>();
}

bool TensorTransfer::must_follow(const TensorTransfer& earlier) const {
  return (is_indirect_ || earlier.is_indirect_) && (reads() || earlier.reads()) &&
         range_.overlaps(earlier.range_);
}

runtime::storage::Transfer TensorTransfer::begin(const std::filesystem::path& path,
                                                 std::uint64_t offset) {
  const auto size = tensor_.attr("nbytes").cast<std::int64_t>();
  if (!is_indirect_) {
    bytes_ = bytes_of_tensor(tensor_, {"buffer"});
  } else if (!reads()) {
    bytes_ = bytes_of_tensor(is_plain(tensor_) ? tensor_.attr("clone")() : tensor_, {"buffer"});
  } else if (cufile_ != nullptr) {
    bytes_ = tensor_of(new_array({size}, DType::kUInt8, device_));
  } else {
    bytes_ = new_page_aligned_bytes(size);
  }
  const runtime::Tensor view = view_tensor(bytes_, {"buffer"});

  runtime::Host& host = torch_host();
  if (reads()) host.mark_written(std::array<void*, 1>{tensor_.ptr()});
  if (!view.device.is_cpu()) {
    void* stream = host.current_stream(view.device.index);
    host.run_slow([&] { runtime::cuda::wait_for(view.device.index, stream); });
  }
  return {.direction = direction_,
          .path = path,
          .offset = offset,
          .memory = memory_of(view),
          .device = view.device,
          .snapshot = takes_snapshot_,
          .cufile = cufile_};
}

void TensorTransfer::complete() const {
  if (!is_indirect_ && !takes_snapshot_) require_memory_unmoved();
  if (!reads()) return;
  if (is_indirect_) fill_tensor();
  // Once more, since autograd may have saved the tensor while the read was in flight.
  torch_host().mark_written(std::array<void*, 1>{tensor_.ptr()});
}

const py::object& TensorTransfer::bytes() const {
  if (!is_indirect_) require_memory_unmoved();
  return bytes_;
}

void TensorTransfer::require_memory_unmoved() const {
  if (range_of(tensor_).begin == range_.begin && has_its_memory(tensor_)) return;
  fail<Error>("its tensor was resized or moved meanwhile; leave a buffer alone until wait()");
}

void TensorTransfer::fill_tensor() const {
  if (range_.begin == range_.end) return;
  if (!has_its_memory(tensor_)) {
    fail<Error>("its tensor's storage was shrunk meanwhile; leave a buffer alone until wait()");
  }
  // torch lets an inference tensor be written only in inference mode.
  const PythonContext mode(
      TorchApi::get().module.attr("inference_mode")(is_true(tensor_, "is_inference")));
  tensor_.attr("copy_")(bytes_.attr("view")(tensor_.attr("dtype")).attr("view_as")(tensor_));
  if (device_.is_cpu()) return;
  runtime::Host& host = torch_host();
  void* stream = host.current_stream(device_.index);
  host.run_slow([&] { runtime::cuda::wait_for(device_.index, stream); });
}

}  // namespace ds_jit::python::storage

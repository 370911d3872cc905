#include "python/bindings/ops/file_handle.h"

#include <pybind11/stl/filesystem.h>

#include <exception>
#include <utility>

#include "python/bindings/ops/host_memory.h"
#include "python/bindings/torch_api.h"
#include "python/bindings/torch_bridge.h"

namespace ds_jit::python {
namespace {

std::filesystem::path path_of(py::handle file) {
  if (!py::isinstance<py::int_>(file)) {
    return py::module_::import("os").attr("fspath")(file).cast<std::filesystem::path>();
  }
  try {
    const py::object native = py::module_::import("ds_jit._installation").attr("native_handle");
    return platform::path_of_open_file(native(file).cast<std::intptr_t>());
  } catch (const std::system_error& error) {
    fail<ValueError>("{} is no open file ({}); pass a path, or a descriptor from os.open",
                     file.cast<std::int64_t>(), error.what());
  }
}

}  // namespace

int FileHandle::submit(const Request& request, bool in_background) {
  if (request.offset < 0) fail<ValueError>("file_offset is {}; give 0 or more", request.offset);
  Pending started = start(request, path_of(request.file), in_background);
  pending_.push_back(std::move(started));
  return in_background ? 0 : wait();
}

FileHandle::Pending FileHandle::start(const Request& request, const std::filesystem::path& path,
                                      bool in_background) {
  const bool reads = request.direction == Direction::kRead;
  Pending pending{.bytes = bytes_of_tensor(request.tensor), .validate = request.validate};
  const runtime::Tensor bytes = view_tensor(pending.bytes, {"buffer"});
  const bool is_copy =
      bytes.length > 0 && bytes.begin() != request.tensor.attr("data_ptr")().cast<std::uintptr_t>();
  if (reads && is_copy) pending.strided = request.tensor.attr("detach")();

  const bool on_gpu = !bytes.device.is_cpu();
  runtime::storage::Transfer transfer{
      .direction = request.direction,
      .path = path,
      .offset = static_cast<std::uint64_t>(request.offset),
      .memory = memory_of(bytes),
      .device = bytes.device,
      // DeepSpeed's own op copies what is not pinned, and its callers may rely on that.
      .snapshot = !reads && in_background && !is_copy &&
                  (on_gpu ? cufile_ == nullptr : !is_pinned(pending.bytes)),
      .cufile = on_gpu ? cufile_ : nullptr};
  runtime::Host& host = torch_host();
  void* stream = on_gpu ? host.current_stream(bytes.device.index) : nullptr;
  host.run_slow([&] {
    if (on_gpu) runtime::cuda::wait_for(bytes.device.index, stream);
    pending.job = queue_.submit(std::move(transfer));
  });
  return pending;
}

void FileHandle::finish(const Pending& pending) {
  torch_host().run_slow([&] { queue_.wait_for(*pending.job); });
  const runtime::storage::Transfer& transfer = pending.job->transfer;
  if (pending.strided) {
    const py::object values = pending.bytes.attr("view")(pending.strided.attr("dtype"));
    pending.strided.attr("copy_")(values.attr("view_as")(pending.strided));
  }
  if (!pending.validate) return;

  const py::object again = TorchApi::get().module.attr("empty_like")(pending.bytes);
  const Request reread{Direction::kRead, again, {}, static_cast<std::int64_t>(transfer.offset)};
  const Pending started = start(reread, transfer.path, false);
  torch_host().run_slow([&] { queue_.wait_for(*started.job); });
  if (!again.attr("equal")(pending.bytes).cast<bool>()) {
    throw Error(transfer.describe(Error("the file and the tensor differ afterwards")));
  }
}

int FileHandle::wait() {
  const std::vector<Pending> waited = std::exchange(pending_, {});
  std::exception_ptr first_failure;
  for (const Pending& pending : waited) {
    try {
      finish(pending);
    } catch (...) {
      if (!first_failure) first_failure = std::current_exception();
    }
  }
  if (first_failure) std::rethrow_exception(first_failure);
  return static_cast<int>(waited.size());
}

}  // namespace ds_jit::python

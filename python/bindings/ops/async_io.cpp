// The async_io and gds ops, with the union of every DeepSpeed release's arguments.

#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <map>
#include <optional>

#include "python/bindings/ops.h"
#include "python/bindings/ops/file_handle.h"
#include "python/bindings/ops/host_memory.h"
#include "python/bindings/torch_api.h"
#include "python/bindings/torch_bridge.h"

namespace ds_jit::python {
namespace {

using namespace py::literals;
using Count = std::int64_t;
using runtime::storage::CuFile;
using runtime::storage::Direction;

CuFile& cufile() {
  static CuFile* instance = nullptr;
  if (instance == nullptr) {
    const py::object library = py::module_::import("ds_jit._installation").attr("cufile_library")();
    instance = new CuFile(library.cast<std::filesystem::path>());
  }
  return *instance;
}

class GdsHandle : public FileHandle {
 public:
  explicit GdsHandle(const Settings& settings) : FileHandle(settings, &cufile()) {}

  // Transfers work without this, so it is no error if cuFile declines.
  static bool pin(py::handle tensor) {
    const py::object bytes = bytes_of_tensor(tensor);
    const runtime::Tensor view = on_gpu(bytes);
    if (cufile().register_memory(view.device.index, memory_of(view))) pinned()[view.data] = bytes;
    return true;
  }

  static bool unpin(py::handle tensor) {
    const runtime::Tensor view = on_gpu(bytes_of_tensor(tensor));
    cufile().deregister_memory(view.device.index, memory_of(view).data());
    pinned().erase(view.data);
    return true;
  }

  static py::object new_pinned(Count count, py::handle example) {
    py::object tensor = TorchApi::get().module.attr("empty")(
        count, "dtype"_a = example.attr("dtype"), "device"_a = "cuda");
    pin(tensor);
    return tensor;
  }

 private:
  static runtime::Tensor on_gpu(py::handle bytes) {
    const runtime::Tensor view = view_tensor(bytes, {"tensor"});
    if (view.device.is_cpu()) fail<ValueError>("tensor is on the CPU; pin one that is on a GPU");
    return view;
  }

  // Keeps registered memory from going back to torch.
  static std::map<void*, py::object>& pinned() {
    static auto* const tensors = new std::map<void*, py::object>;
    return *tensors;
  }
};

template <class Handle>
void define_transfers(py::class_<Handle>& handle, const std::string& verb, Direction direction) {
  handle.def(
      verb.c_str(),
      [=](Handle& self, py::handle buffer, py::handle file, bool validate, Count offset) {
        self.submit({direction, buffer, file, offset, validate}, false);
        return 0;
      },
      "buffer"_a, "filename"_a, "validate"_a, "file_offset"_a = 0);
  handle.def(("p" + verb).c_str(),
             [=](Handle& self, py::handle buffer, py::handle file, bool validate, bool background,
                 Count offset) {
               return self.submit({direction, buffer, file, offset, validate}, background);
             },
             "buffer"_a, "filename"_a, "validate"_a, "async"_a, "file_offset"_a = 0);
  for (const bool background : {false, true}) {
    const auto submit = [=](Handle& self, py::handle buffer, py::handle file, Count offset) {
      return self.submit({direction, buffer, file, offset}, background);
    };
    for (const char* file : {"filename", "fd"}) {
      handle.def(((background ? "async_p" : "sync_p") + verb).c_str(), submit, "buffer"_a,
                 py::arg(file), "file_offset"_a = 0);
    }
  }
}

template <class Handle>
py::class_<Handle> define_handle(py::module_& op, const char* name) {
  constexpr Count kSectorBytes = 512;
  py::class_<Handle> handle(op, name, py::module_local());
  handle.def(py::init([](Count block_bytes, Count depth, bool single_submit, bool overlap_events,
                         Count threads, std::optional<Count> threads_by_older_name) {
               return std::make_unique<Handle>(FileHandle::Settings{
                   {block_bytes, depth, threads_by_older_name.value_or(threads)},
                   single_submit,
                   overlap_events});
             }),
             "block_size"_a = 1 << 20, "queue_depth"_a = 128, "single_submit"_a = false,
             "overlap_events"_a = false, "intra_op_parallelism"_a = 1, py::kw_only(),
             "num_threads"_a = py::none());
  handle.def("get_block_size",
             [](const Handle& self) { return self.settings().queue.block_bytes; });
  handle.def("get_queue_depth", [](const Handle& self) { return self.settings().queue.depth; });
  handle.def("get_single_submit", [](const Handle& self) { return self.settings().single_submit; });
  handle.def("get_overlap_events",
             [](const Handle& self) { return self.settings().overlap_events; });
  for (const char* getter : {"get_intra_op_parallelism", "get_thread_count"}) {
    handle.def(getter, [](const Handle& self) { return self.settings().queue.threads; });
  }
  // DeepSpeed pads to this, and so its files have the same layout with either op.
  handle.def("get_alignment",
             [](const Handle& self) { return kSectorBytes * self.settings().queue.threads; });
  handle.def("wait", [](Handle& self) { return self.wait(); });
  define_transfers(handle, "read", Direction::kRead);
  define_transfers(handle, "write", Direction::kWrite);
  define_locked_tensors(handle);
  return handle;
}

const OpBinding async_io_binding("async_io", [](py::module_& op) {
  define_handle<FileHandle>(op, "aio_handle");
  for (const auto& [name, direction] :
       {std::pair<const char*, Direction>{"aio_read", Direction::kRead},
        {"aio_write", Direction::kWrite}}) {
    op.def(name, [direction](py::handle buffer, py::handle file, Count block_bytes, Count depth,
                             bool single_submit, bool overlap_events, bool validate) {
      FileHandle({{block_bytes, depth, 1}, single_submit, overlap_events})
          .submit({direction, buffer, file, 0, validate}, false);
      return 0;
    });
  }
  op.def("deepspeed_memcpy", [](py::handle destination, py::handle source) {
    destination.attr("detach")().attr("copy_")(source.attr("view_as")(destination));
    return 0;
  });
});

const OpBinding gds_binding("gds", [](py::module_& op) {
  define_handle<GdsHandle>(op, "gds_handle")
      .def_static("new_pinned_device_tensor", GdsHandle::new_pinned, "num_elem"_a,
                  "example_tensor"_a)
      .def_static("free_pinned_device_tensor", GdsHandle::unpin, "tensor"_a)
      .def_static("pin_device_tensor", GdsHandle::pin, "tensor"_a)
      .def_static("unpin_device_tensor", GdsHandle::unpin, "tensor"_a);
});

}  // namespace
}  // namespace ds_jit::python

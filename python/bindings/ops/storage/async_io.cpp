// The async_io and gds ops, with the union of every DeepSpeed release's arguments.

#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <map>

#include "python/bindings/core/op_binding.h"
#include "python/bindings/core/threads.h"
#include "python/bindings/ops/storage/file_handle.h"
#include "python/bindings/ops/storage/host_memory.h"
#include "python/bindings/torch/api.h"
#include "python/bindings/torch/bridge.h"

namespace ds_jit::python::storage {
namespace {

using namespace py::literals;
using Count = std::int64_t;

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
    const py::object bytes = bytes_of_tensor(tensor, {"tensor"});
    const runtime::Tensor view = on_gpu(bytes);
    if (cufile().register_memory(view.device.index, memory_of(view))) pinned()[view.data] = bytes;
    return true;
  }

  static bool unpin(py::handle tensor) {
    const runtime::Tensor view = on_gpu(bytes_of_tensor(tensor, {"tensor"}));
    cufile().deregister_memory(view.device.index, memory_of(view).data());
    pinned().erase(view.data);
    return true;
  }

  static py::object new_pinned(Count count, py::handle example) {
    require_tensor(example, {"example_tensor"});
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
void define_transfers(py::handle handle, std::string_view verb, Direction direction) {
  define(handle, format_text("{}(self, buffer, filename, validate, file_offset=0)", verb),
         [=](Handle& self, py::handle buffer, py::handle file, bool validate, Count offset) {
           self.submit({direction, buffer, file, offset, validate}, false);
           return 0;
         });
  define(handle, format_text("p{}(self, buffer, filename, validate, async, file_offset=0)", verb),
         [=](Handle& self, py::handle buffer, py::handle file, bool validate, bool background,
             Count offset) {
           return self.submit({direction, buffer, file, offset, validate}, background);
         });
  for (const bool background : {false, true}) {
    const auto submit = [=](Handle& self, py::handle buffer, py::handle file, Count offset) {
      return self.submit({direction, buffer, file, offset}, background);
    };
    for (const char* file : {"filename", "fd"}) {
      define(handle,
             format_text("{}_p{}(self, buffer, {}, file_offset=0)", background ? "async" : "sync",
                         verb, file),
             submit);
    }
  }
}

FileHandle::Settings settings_from(py::handle block_size, py::handle queue_depth,
                                   py::handle single_submit, py::handle overlap_events,
                                   py::handle parallelism, py::handle num_threads) {
  return {{read_argument<Count>(block_size, {"block_size"}),
           read_argument<Count>(queue_depth, {"queue_depth"}),
           num_threads.is_none() ? read_argument<Count>(parallelism, {"intra_op_parallelism"})
                                 : read_argument<Count>(num_threads, {"num_threads"})},
          read_argument<bool>(single_submit, {"single_submit"}),
          read_argument<bool>(overlap_events, {"overlap_events"})};
}

template <class Handle>
py::class_<Handle> define_handle(py::module_& op, const char* name) {
  constexpr Count kSectorBytes = 512;
  py::class_<Handle> handle(op, name, py::module_local());
  handle.def(py::init([](py::handle block_size, py::handle depth, py::handle single_submit,
                         py::handle overlap_events, py::handle threads, py::handle by_older_name) {
               const ActiveCall call;
               return std::make_unique<Handle>(settings_from(
                   block_size, depth, single_submit, overlap_events, threads, by_older_name));
             }),
             "block_size"_a = 1 << 20, "queue_depth"_a = 128, "single_submit"_a = false,
             "overlap_events"_a = false, "intra_op_parallelism"_a = 1, py::kw_only(),
             "num_threads"_a = py::none());
  define(handle, "get_block_size(self)",
         [](Handle& self) { return self.settings().queue.block_bytes; });
  define(handle, "get_queue_depth(self)", [](Handle& self) { return self.settings().queue.depth; });
  define(handle, "get_single_submit(self)",
         [](Handle& self) { return self.settings().single_submit; });
  define(handle, "get_overlap_events(self)",
         [](Handle& self) { return self.settings().overlap_events; });
  for (const char* getter : {"get_intra_op_parallelism(self)", "get_thread_count(self)"}) {
    define(handle, getter, [](Handle& self) { return self.settings().queue.threads; });
  }
  // DeepSpeed pads to this, and so its files have the same layout with either op.
  define(handle, "get_alignment(self)",
         [](Handle& self) { return kSectorBytes * self.settings().queue.threads; });
  define(handle, "wait(self)", [](Handle& self) { return self.wait(); });
  define_transfers<Handle>(handle, "read", Direction::kRead);
  define_transfers<Handle>(handle, "write", Direction::kWrite);
  define_locked_tensors(handle);
  return handle;
}

void define_transfer_without_handle(py::module_& op, std::string_view name, Direction direction) {
  define(op,
         format_text("{}(buffer, filename, block_size, queue_depth, single_submit, overlap_events, "
                     "validate, /)",
                     name),
         [direction](py::handle buffer, py::handle file, Count block_bytes, Count depth,
                     bool single_submit, bool overlap_events, bool validate) {
           FileHandle({{block_bytes, depth, 1}, single_submit, overlap_events})
               .submit({direction, buffer, file, 0, validate}, false);
           return 0;
         });
}

const runtime::Op async_io_op{.name = "async_io"};
const runtime::Op gds_op{.name = "gds"};

const OpBinding async_io_binding(async_io_op, [](py::module_& op) {
  define_handle<FileHandle>(op, "aio_handle");
  define_transfer_without_handle(op, "aio_read", Direction::kRead);
  define_transfer_without_handle(op, "aio_write", Direction::kWrite);
  define(op, "deepspeed_memcpy(dest, src, /)", [](py::handle destination, py::handle source) {
    require_tensor(destination, {"dest"});
    require_tensor(source, {"src"});
    destination.attr("detach")().attr("copy_")(source.attr("view_as")(destination));
    return 0;
  });
});

const OpBinding gds_binding(gds_op, [](py::module_& op) {
  const py::object handle = define_handle<GdsHandle>(op, "gds_handle");
  define(handle, "new_pinned_device_tensor(num_elem, example_tensor)", GdsHandle::new_pinned);
  define(handle, "free_pinned_device_tensor(tensor)", GdsHandle::unpin);
  define(handle, "pin_device_tensor(tensor)", GdsHandle::pin);
  define(handle, "unpin_device_tensor(tensor)", GdsHandle::unpin);
});

}  // namespace
}  // namespace ds_jit::python::storage

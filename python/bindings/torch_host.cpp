// runtime::Host on torch's streams and threads.

#include <optional>

#include "base/error.h"
#include "platform/library.h"
#include "python/bindings/openmp.h"
#include "python/bindings/torch_api.h"
#include "python/bindings/torch_bridge.h"

namespace ds_jit::python {
namespace {

class TorchHost final : public runtime::Host {
 public:
  TorchHost()
      : increment_version_(torch_.module.attr("_C").attr("_increment_version")),
        thread_count_(torch_.module.attr("get_num_threads")) {
    const auto library = platform::Library::if_loaded(platform::library_file_name("torch_cpu"));
    if (!library) return;
    if (torch_.has_c_interface())
      torch_parallel_ = library->find<TorchParallel>("torch_parallel_for");
    if (torch_parallel_ == nullptr) openmp_ = OpenMp::find(*library);
  }

  runtime::Loader& loader() override { return python::loader(); }

  int current_gpu() override {
    const py::object cuda = torch_.module.attr("cuda");
    if (!cuda.attr("is_available")().cast<bool>()) {
      fail<UnavailableError>(
          "kernel[grid, block] needs a GPU and torch sees none; `ds-jit report` "
          "says why");
    }
    return cuda.attr("current_device")().cast<int>();
  }

  void* current_stream(int gpu) override {
    if (!torch_.has_c_interface()) {
      return PyLong_AsVoidPtr(
          torch_.module.attr("_C").attr("_cuda_getCurrentRawStream")(gpu).ptr());
    }
    void* stream = nullptr;
    if (torch_.exchange->current_work_stream(kDLCUDA, gpu, &stream) != 0) {
      throw py::error_already_set();
    }
    return stream;
  }

  void parallel_for(std::int64_t count, std::int64_t grain, RangeFunction function,
                    void* context) override {
    if (torch_parallel_ != nullptr) {
      if (torch_parallel_(0, count, grain, function, context) != 0) {
        fail<Error>("torch could not start its threads; try torch.set_num_threads(1)");
      }
    } else if (openmp_) {
      openmp_->parallel_for(threads_, count, grain, function, context);
    } else {
      function(0, count, context);
    }
  }

  void mark_written(std::span<void* const> owners) override {
    if (owners.empty()) return;
    const py::tuple tensors(owners.size());
    for (size_t i = 0; i < owners.size(); ++i) {
      tensors[i] = py::handle(static_cast<PyObject*>(owners[i]));
    }
    if (torch_.version >= std::pair(2, 5)) {
      increment_version_(tensors);
      return;
    }
    for (const py::handle tensor : tensors) {
      if (!tensor.attr("is_inference")().cast<bool>()) increment_version_(tensor);
    }
  }

  void run_slow(const std::function<void()>& work) override {
    // Asked here, while the GIL is held: OpenMP's own count ignores set_num_threads in new threads.
    if (torch_parallel_ == nullptr) threads_ = thread_count_().cast<int>();
    const py::gil_scoped_release released;
    work();
  }

 private:
  using TorchParallel = int(std::int64_t, std::int64_t, std::int64_t, RangeFunction, void*);

  const TorchApi& torch_ = TorchApi::get();
  py::object increment_version_;
  py::object thread_count_;
  TorchParallel* torch_parallel_ = nullptr;
  std::optional<OpenMp> openmp_;
  static inline thread_local int threads_ = 1;
};

}  // namespace

runtime::Host& torch_host() {
  static TorchHost* instance = nullptr;
  return made_once(instance, [] { return TorchHost(); });
}

}  // namespace ds_jit::python

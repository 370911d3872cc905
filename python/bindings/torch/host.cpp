// runtime::Host on torch's streams and threads.

#include <algorithm>
#include <optional>
#include <system_error>
#include <thread>
#include <vector>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/text.h"
#include "platform/environment.h"
#include "platform/library.h"
#include "platform/log.h"
#include "platform/openmp.h"
#include "platform/process.h"
#include "python/bindings/core/module_parts.h"
#include "python/bindings/core/threads.h"
#include "python/bindings/torch/api.h"
#include "python/bindings/torch/bridge.h"
#include "python/bindings/torch/cublas_handle.h"
#include "python/bindings/torch/memory.h"
#include "python/bindings/torch/tensor_shortcuts.h"
#include "runtime/cuda/driver.h"

namespace ds_jit::python {
namespace {

std::int64_t allowed_threads() {
  const auto asked = parse_number<unsigned>(platform::setting("OMP_NUM_THREADS"));
  return std::max(asked.value_or(std::thread::hardware_concurrency()), 1U);
}

// For the arrays of other libraries, in a program that has not imported torch.
class BareHost : public runtime::Host {
 public:
  runtime::Loader& loader() override { return python::loader(); }
  int current_gpu() override { return 0; }
  void* current_stream(int /*gpu*/) override { return nullptr; }
  void mark_written(std::span<void* const> /*owners*/) override {}
  bool is_recording_gradient_of(std::span<void* const> /*owners*/) override { return false; }

  // Only the ops call the next four, which raise without torch.
  runtime::Array empty(const runtime::Extents& shape, DType dtype,
                       runtime::Device device) override {
    return new_array(shape, dtype, device);
  }
  runtime::Array clone(const runtime::Array& array) override { return clone_array(array); }
  void with_cublas(int gpu, const std::function<void(const Cublas&)>& work) override {
    with_torch_cublas(gpu, work);
  }
  RandomDraw draw_random(runtime::Device device) override {
    if (runtime::cuda::is_being_captured(current_stream(device.index))) {
      // Only torch's own kernels can follow its generator through the replays.
      runtime::Array seed = new_array({1}, DType::kInt64, device);
      tensor_of(seed).attr("random_")();
      return {.replayed_seed = std::move(seed)};
    }
    constexpr std::uint64_t kSmallestStep = 4;
    const py::object generator =
        TorchApi::get().module.attr("cuda").attr("default_generators")[py::int_(device.index)];
    const auto offset = generator.attr("get_offset")().cast<std::uint64_t>();
    generator.attr("set_offset")(offset + kSmallestStep);
    // Another key, so that no counter repeats one of torch's own.
    return {.seed = ~generator.attr("initial_seed")().cast<std::uint64_t>(), .call = offset};
  }

  // There is no pool to borrow, so a large launch starts threads of its own.
  void parallel_for(std::int64_t count, std::int64_t grain, RangeFunction function,
                    void* context) override {
    constexpr std::int64_t kPiecesWorthAThread = 8;
    const std::int64_t threads =
        std::clamp<std::int64_t>(count / grain / kPiecesWorthAThread, 1, allowed_threads());
    const std::int64_t share = ceil_divide(count, threads);
    std::vector<std::jthread> helpers;
    std::int64_t begin = 0;
    try {
      for (; begin + share < count; begin += share) {
        helpers.emplace_back(function, begin, begin + share, context);
      }
    } catch (const std::system_error& error) {
      log::debug(error.what());  // This thread does the rest.
    }
    function(begin, count, context);
  }

  void run_slow(const std::function<void()>& work) override { without_gil(work); }
};

class TorchHost final : public BareHost {
 public:
  TorchHost() : thread_count_(torch_.module.attr("get_num_threads")) {
    const auto library = platform::Library::if_loaded(platform::library_file_name("torch_cpu"));
    if (!library) return;
    if (torch_.has_c_interface())
      torch_parallel_ = library->find<TorchParallel>("torch_parallel_for");
    if (torch_parallel_ == nullptr) openmp_ = platform::OpenMp::find(*library);
  }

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
    if (!has_cuda_) return nullptr;  // The arrays are another library's.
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
    const auto run = [=, this, threads = threads_] {
      return on_torch_threads(threads, count, grain, function, context);
    };
    bool ran = false;
    if (!platform::is_forked()) {
      ran = run();
    } else if (count / grain >= kPiecesWorthNewThreads) {
      // OpenMP would wait for ever for the parent's pool. A new thread gets a pool of its own.
      std::thread([&] { ran = run(); }).join();
    }
    if (!ran) function(0, count, context);
  }

  void mark_written(std::span<void* const> owners) override { shortcuts_.bump_versions(owners); }

  bool is_recording_gradient_of(std::span<void* const> owners) override {
    static const py::handle requires_grad = interned("requires_grad");
    const auto requires_one = [](void* tensor) {
      return py::getattr(static_cast<PyObject*>(tensor), requires_grad).ptr() == Py_True;
    };
    return std::ranges::any_of(owners, requires_one) && is_grad_enabled_().ptr() == Py_True;
  }

  void run_slow(const std::function<void()>& work) override {
    // Asked here, while the GIL is held: OpenMP's own count ignores set_num_threads in new threads.
    if (torch_parallel_ == nullptr) threads_ = thread_count_().cast<int>();
    BareHost::run_slow(work);
  }

 private:
  static constexpr std::int64_t kPiecesWorthNewThreads = 64;

  using TorchParallel = int(std::int64_t, std::int64_t, std::int64_t, RangeFunction, void*);

  // False if there is no way to them.
  bool on_torch_threads(int threads, std::int64_t count, std::int64_t grain, RangeFunction function,
                        void* context) const {
    if (torch_parallel_ != nullptr) return torch_parallel_(0, count, grain, function, context) == 0;
    if (openmp_) openmp_->parallel_for(threads, count, grain, function, context);
    return openmp_.has_value();
  }

  const TorchApi& torch_ = TorchApi::get();
  const bool has_cuda_ = !torch_.module.attr("version").attr("cuda").is_none();
  const TensorShortcuts& shortcuts_ = TensorShortcuts::get();
  py::object thread_count_;
  py::object is_grad_enabled_ = torch_.module.attr("is_grad_enabled");
  TorchParallel* torch_parallel_ = nullptr;
  std::optional<platform::OpenMp> openmp_;
  static inline thread_local int threads_ = 1;
};

}  // namespace

runtime::Host& torch_host() {
  static BareHost bare;
  if (!TorchApi::is_imported()) return bare;
  static TorchHost* instance = nullptr;
  return made_once(instance, [] { return TorchHost(); });
}

}  // namespace ds_jit::python

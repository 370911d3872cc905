// A Host for Reflow's workers, which DeepSpeed pins to cores of their own and moves between calls.
// A launch takes one thread for each core of the calling thread, whatever torch's own count is:
// launchers often set that to 1. Everything else is torch's.
#pragma once

#include "platform/openmp.h"
#include "python/bindings/torch/bridge.h"

namespace ds_jit::python::optimizers {

class PinnedHost final : public runtime::Host {
 public:
  // Zero or less means no limit. Call it with the GIL held.
  explicit PinnedHost(int most_threads);

  void parallel_for(std::int64_t count, std::int64_t grain, RangeFunction function,
                    void* context) override;

  runtime::Loader& loader() override { return torch_.loader(); }
  int current_gpu() override { return torch_.current_gpu(); }
  void* current_stream(int gpu) override { return torch_.current_stream(gpu); }
  void run_slow(const std::function<void()>& work) override { torch_.run_slow(work); }
  runtime::Array empty(const runtime::Extents& shape, DType dtype,
                       runtime::Device device) override {
    return torch_.empty(shape, dtype, device);
  }
  runtime::Array clone(const runtime::Array& array) override { return torch_.clone(array); }
  void with_cublas(int gpu, const std::function<void(const Cublas&)>& work) override {
    torch_.with_cublas(gpu, work);
  }
  RandomDraw draw_random(runtime::Device device) override { return torch_.draw_random(device); }
  void mark_written(std::span<void* const> owners) override { torch_.mark_written(owners); }
  bool is_recording_gradient_of(std::span<void* const> owners) override {
    return torch_.is_recording_gradient_of(owners);
  }

 private:
  const std::optional<platform::OpenMp>& openmp_;  // Finding it imports torch, so it comes first.
  runtime::Host& torch_ = torch_host();
  int most_threads_;
};

}  // namespace ds_jit::python::optimizers

// The one interface through which launches and ops reach the framework that owns the tensors. The
// torch bridge implements it, and the tests have a fake.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "runtime/launch/array.h"
#include "runtime/loader/loader.h"

namespace ds_jit::runtime {

class Host {
 public:
  using RangeFunction = void (*)(std::int64_t begin, std::int64_t end, void* context);

  struct Cublas {
    int cuda_major;  // Identifies the cuBLAS library that the framework has loaded.
    void* handle;    // Already set to the current stream.
  };

  struct RandomDraw {
    std::uint64_t seed;
    std::uint64_t call;
    // Replaces both while a CUDA graph is being captured: one int64, which each replay draws anew.
    Array replayed_seed;
  };

  virtual ~Host() = default;

  virtual Loader& loader() = 0;

  virtual int current_gpu() = 0;
  virtual void* current_stream(int gpu) = 0;

  // Covers [0, count) on the framework's threads, in pieces of about `grain` or more.
  virtual void parallel_for(std::int64_t count, std::int64_t grain, RangeFunction function,
                            void* context) = 0;

  // Runs slow work while letting the framework's other threads run; for torch, it releases the GIL.
  // `work` may use only parallel_for and the loader.
  virtual void run_slow(const std::function<void()>& work) = 0;

  // These return ordinary tensors of the framework, contiguous and aligned. Such a tensor may be
  // dropped as soon as the launches that use it are queued on the current stream.
  virtual Array empty(const Extents& shape, DType dtype, Device device) = 0;
  virtual Array clone(const Array& array) = 0;
  Array empty(const Extents& shape, const Array& like) {
    return empty(shape, like.dtype, like.device);
  }

  // Lends the framework's cuBLAS handle for matrix products, with that GPU current.
  virtual void with_cublas(int gpu, const std::function<void(const Cublas&)>& work) = 0;

  // Advances the framework's random generator for the device, so that seeding the framework also
  // seeds the ops.
  virtual RandomDraw draw_random(Device device) = 0;

  // These two take the `owner` members of tensors or arrays. mark_written tells autograd that they
  // have changed. is_recording_gradient_of says whether changing them now, unseen by autograd,
  // would make a gradient wrong.
  virtual void mark_written(std::span<void* const> owners) = 0;
  virtual bool is_recording_gradient_of(std::span<void* const> owners) = 0;
};

}  // namespace ds_jit::runtime

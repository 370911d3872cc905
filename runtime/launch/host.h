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
    int cuda_major;  // Says which library the framework has loaded.
    void* handle;    // Already set to the current stream.
  };

  struct RandomDraw {
    std::uint64_t seed;
    std::uint64_t call;
  };

  virtual ~Host() = default;

  virtual Loader& loader() = 0;

  virtual int current_gpu() = 0;
  virtual void* current_stream(int gpu) = 0;

  // Covers [0, count) on the framework's threads, in pieces of about `grain` or more.
  virtual void parallel_for(std::int64_t count, std::int64_t grain, RangeFunction function,
                            void* context) = 0;

  // Runs something slow while the host's other threads go on. Within it, only parallel_for and
  // the loader may be used.
  virtual void run_slow(const std::function<void()>& work) = 0;

  // These give ordinary tensors of the framework's, contiguous and aligned. One may be dropped as
  // soon as the launches that use it are queued on the current stream.
  virtual Array empty(const Extents& shape, DType dtype, Device device) = 0;
  virtual Array clone(const Array& array) = 0;
  Array empty(const Extents& shape, const Array& like) {
    return empty(shape, like.dtype, like.device);
  }

  // Lends the framework's cuBLAS handle for matrix products, with that GPU current.
  virtual void with_cublas(int gpu, const std::function<void(const Cublas&)>& work) = 0;

  // Advances the device's own generator, so that seeding that seeds the ops too.
  virtual RandomDraw draw_random(Device device) = 0;

  // These two take the `owner` of tensors or arrays. The first tells autograd that they have
  // changed. The second says whether changing them now, behind autograd's back, would spoil a
  // gradient.
  virtual void mark_written(std::span<void* const> owners) = 0;
  virtual bool is_recording_gradient_of(std::span<void* const> owners) = 0;

  // Throws if the user has turned warnings into errors.
  virtual void warn(const std::string& message) = 0;
};

}  // namespace ds_jit::runtime

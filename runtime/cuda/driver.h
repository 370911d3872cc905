// Wraps the CUDA driver, which is loaded at first use. Each function works from any thread. It runs
// in the GPU's primary context, which torch also uses, and restores the thread's current context
// afterwards.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "jit/target.h"

namespace ds_jit::runtime::cuda {

inline constexpr int kMaxGpus = 64;

// From this architecture on, a kernel can start before the one before it has ended.
inline constexpr int kFirstToOverlap = 90;

struct Geometry {
  std::array<unsigned, 3> grid{1, 1, 1};
  std::array<unsigned, 3> block{1, 1, 1};
  unsigned shared_bytes = 0;
};

// Does not initialise the driver, so a child forked afterwards can still use CUDA. Throws
// UnavailableError if there is no driver.
jit::CudaVersion driver_version();

jit::Machine machine_of(int gpu);

int multiprocessors_of(int gpu);

// Throws Error unless the driver's status is 0: "cannot <action> cuda:0 (<the driver's words>)".
void check_status(int status, std::string_view action, int gpu);

// Returns one Machine for each GPU architecture in this computer, or none if there is no working
// driver.
std::vector<jit::Machine> distinct_machines();

bool is_being_captured(void* stream);

// Runs `work` with the GPU's context current, for calls into libraries that use the thread's
// context.
void in_context(int gpu, const std::function<void()>& work);

void wait_for(int gpu, void* stream);
void wait_for_all_streams(int gpu);

// Makes the later work of `follower` wait for what has been queued on `leader`.
void order_streams(int gpu, void* leader, void* follower);

// Copies between the host and a GPU in either direction, and waits for the copy to finish.
void copy(int gpu, void* to, const void* from, size_t bytes);
void queue_copy(int gpu, std::span<std::byte> to, std::span<const std::byte> from, void* stream);

// A cubin or PTX on one GPU.
class Image {
 public:
  using Addresses = std::map<std::string, void*, std::less<>>;  // By symbol.

  // The variables in `elsewhere` are those of other images, which must outlive this one. Throws
  // CompileError if the driver refuses the binary, and Error if it fails for another reason.
  Image(int gpu, const std::string& binary, const Addresses& elsewhere = {});
  Image(const Image&) = delete;
  Image& operator=(const Image&) = delete;
  ~Image();  // Unloads it, which waits for the GPU.

  [[nodiscard]] int gpu() const { return gpu_; }

  // The driver's handle of a kernel. Null if there is none.
  [[nodiscard]] void* function(const std::string& symbol) const;

  // Where a __device__ or __constant__ variable is on the GPU. Empty if there is none. The driver
  // refuses to look up one that is elsewhere.
  [[nodiscard]] std::span<std::byte> variable(const std::string& symbol) const;

 private:
  int gpu_;
  void* module_ = nullptr;
};

// One kernel of an image.
class Module {
 public:
  // Throws CompileError if the image lacks the kernel. A `cooperative` kernel has all of its blocks
  // on the GPU at once, so they can wait for each other.
  Module(std::shared_ptr<const Image> image, const std::string& symbol, bool cooperative);

  [[nodiscard]] const Image& image() const { return *image_; }

  void launch(const Geometry& geometry, void* stream, void** arguments,
              bool may_start_early = false);

  [[nodiscard]] bool can_start_early() const;

  // A kernel must stay loaded for as long as a CUDA graph that captured it exists.
  [[nodiscard]] bool is_in_a_graph() const { return is_kept_ || graphs_token_.use_count() > 1; }

  // Returns the driver's handle of the kernel, and keeps the module loaded from now on.
  void* function_for_graph();

  // Once the stream is done, reads a __device__ variable and zeroes it. Does nothing if the stream
  // is being captured, or the compiler dropped the variable.
  void take_variable(const char* name, std::span<std::byte> value, void* stream) const;

  // These take a CUfunction_attribute.
  [[nodiscard]] int attribute(int which) const;
  void set_attribute(int which, int value);

  [[nodiscard]] int blocks_per_multiprocessor(int threads, size_t shared_bytes) const;

 private:
  int grant_shared_bytes(unsigned bytes);  // Gives the driver's status.

  std::shared_ptr<const Image> image_;
  int gpu_;
  bool cooperative_;
  void* function_;
  std::mutex granting_;
  std::atomic<unsigned> shared_bytes_granted_ = 0;
  std::atomic<bool> is_kept_ = false;
  const std::shared_ptr<void> graphs_token_ = std::make_shared<char>();  // Each graph has a copy.
};

}  // namespace ds_jit::runtime::cuda

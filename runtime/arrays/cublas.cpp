#include "runtime/arrays/cublas.h"

#include <limits>

#include "runtime/arrays/operands.h"
#include "runtime/cuda_driver.h"

namespace ds_jit::runtime {
namespace {

// From library_types.h and cublas_api.h.
constexpr int kFloat32 = 0;
constexpr int kFloat16 = 2;
constexpr int kBFloat16 = 14;
constexpr int kComputeFloat32 = 68;
constexpr int kComputeTf32 = 77;
constexpr int kAnyAlgorithm = -1;
constexpr int kFirstTf32Architecture = 80;

int extent(std::int64_t value) {
  return require_between(value, "a matrix's size", 0, std::numeric_limits<int>::max());
}

// cuBLAS reads a row-major matrix as its transpose.
struct Operand {
  explicit Operand(const Array& array)
      : by_columns(array.strides[-1] != 1 ||
                   (array.shape[-2] > 1 && array.strides[-2] == 1 && array.shape[-1] > 1)),
        pitch(extent(by_columns ? std::max(array.strides[-1], array.shape[-2])
                                : std::max(array.strides[-2], array.shape[-1]))) {}

  bool by_columns;
  int pitch;
};

bool has_tf32(int gpu) {
  static std::array<std::atomic<int>, cuda::kMaxGpus> architectures;
  if (architectures.at(gpu) == 0) architectures.at(gpu) = cuda::machine_of(gpu).target.level;
  return architectures.at(gpu) >= kFirstTf32Architecture;
}

}  // namespace

Cublas::Cublas(int cuda_major) {
  const std::string name = platform::cuda_library_file_name("cublas", cuda_major);
  const auto library = platform::Library::if_loaded(name);
  if (!library) {
    fail<UnavailableError>("torch has not loaded {}; install one of torch's own CUDA builds", name);
  }
  library->require("cublasGemmEx", multiply_one_);
  library->require("cublasGemmStridedBatchedEx", multiply_stack_);
}

void Cublas::multiply(void* handle, const Array& left, const Array& right, float scale,
                      const Array& output) const {
  if (output.size() == 0) return;
  const int type = output.dtype == DType::kFloat32   ? kFloat32
                   : output.dtype == DType::kFloat16 ? kFloat16
                                                     : kBFloat16;
  const bool tf32 = type == kFloat32 && has_tf32(output.device.index);
  const Operand a(right);
  const Operand b(left);
  const Operand c(output);
  const float zero = 0;
  const int compute = tf32 ? kComputeTf32 : kComputeFloat32;
  const auto call = [&](auto* function, auto... operands) {
    return function(handle, a.by_columns ? 1 : 0, b.by_columns ? 1 : 0, extent(output.shape[-1]),
                    extent(output.shape[-2]), extent(left.shape[-1]), &scale, operands..., compute,
                    kAnyAlgorithm);
  };
  const int status = output.rank() == 2
                         ? call(multiply_one_, right.data, type, a.pitch, left.data, type, b.pitch,
                                &zero, output.data, type, c.pitch)
                         : call(multiply_stack_, right.data, type, a.pitch, right.strides[0],
                                left.data, type, b.pitch, left.strides[0], &zero, output.data, type,
                                c.pitch, output.strides[0], extent(output.shape[0]));
  if (status != 0) {
    fail<Error>(
        "cuBLAS failed with status {} to multiply {} by {} in {} on {}; check that the GPU has "
        "that dtype and free memory",
        status, left.shape.text(), right.shape.text(), traits_of(output.dtype).name,
        output.device.name());
  }
}

}  // namespace ds_jit::runtime

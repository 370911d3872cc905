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
      : by_columns(array.strides[-1] != 1 || (array.shape[-2] > 1 && array.strides[-2] == 1 &&
                                              array.shape[-1] > 1)),
        pitch(extent(by_columns ? std::max(array.strides[-1], array.shape[-2])
                                : std::max(array.strides[-2], array.shape[-1]))),
        stride(array.rank() > 2 ? array.strides[0] : 0) {}

  bool by_columns;
  int pitch;
  std::int64_t stride;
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
  library->require("cublasGemmStridedBatchedEx", multiply_);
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
  const int status = multiply_(
      handle, a.by_columns ? 1 : 0, b.by_columns ? 1 : 0, extent(output.shape[-1]),
      extent(output.shape[-2]), extent(left.shape[-1]), &scale, right.data, type, a.pitch, a.stride,
      left.data, type, b.pitch, b.stride, &zero, output.data, type, c.pitch, c.stride,
      output.rank() > 2 ? extent(output.shape[0]) : 1, tf32 ? kComputeTf32 : kComputeFloat32,
      kAnyAlgorithm);
  if (status != 0) {
    fail<Error>(
        "cuBLAS failed with status {} to multiply {} by {} in {} on {}; check that the GPU has "
        "that dtype and free memory",
        status, left.shape.text(), right.shape.text(), traits_of(output.dtype).name,
        output.device.name());
  }
}

}  // namespace ds_jit::runtime

#include "runtime/op_support/cublas.h"

#include <limits>

#include "runtime/cuda/driver.h"
#include "runtime/op_support/cublas_api.h"
#include "runtime/op_support/operands.h"

namespace ds_jit::runtime {
namespace {

constexpr int kFirstTf32Architecture = 80;
constexpr int kHopper = 90;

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

  [[nodiscard]] int operation() const {
    return by_columns ? cublas::kTransposed : cublas::kAsStored;
  }

  bool by_columns;
  int pitch;
};

cublas::Api load_cublas(int cuda_major) {
  const std::string name = platform::cuda_library_file_name("cublas", cuda_major);
  const auto library = platform::Library::if_loaded(name);
  if (!library) {
    fail<UnavailableError>("torch has not loaded {}; install one of torch's own CUDA builds", name);
  }
  return cublas::Api(*library);
}

// From torch 2.16 the handle comes with no workspace. cuBLAS would then allocate one inside a graph
// that is being captured, behind the back of torch's allocator, and again for every graph.
class WorkspaceForCapture {
 public:
  WorkspaceForCapture(Host& host, const cublas::Api& api, void* handle, Device device,
                      int architecture)
      : api_(api), handle_(handle), stream_(host.current_stream(device.index)) {
    if (!cuda::is_being_captured(stream_)) return;
    const std::int64_t bytes = architecture >= kHopper ? 32 << 20 : 4 << 20;  // As cuBLAS advises.
    memory_ = host.empty({bytes}, DType::kUInt8, device);
    api_.cublasSetWorkspace_v2(handle_, memory_.data, bytes);
  }
  WorkspaceForCapture(const WorkspaceForCapture&) = delete;
  WorkspaceForCapture& operator=(const WorkspaceForCapture&) = delete;
  ~WorkspaceForCapture() {
    if (memory_) api_.cublasSetStream_v2(handle_, stream_);  // That restores the default workspace.
  }

 private:
  const cublas::Api& api_;
  void* handle_;
  void* stream_;
  Array memory_;
};

struct Product {
  const Array& left;
  const Array& right;
  float scale;
  const Array& output;
  bool allows_tf32;

  // Gives cuBLAS's status.
  int run(Host& host, const Host::Cublas& given) const {
    static const cublas::Api api = load_cublas(given.cuda_major);
    const int architecture = cuda::machine_of(output.device.index).target.level;
    const WorkspaceForCapture workspace(host, api, given.handle, output.device, architecture);

    const int type = output.dtype == DType::kFloat32   ? cublas::kFloat32
                     : output.dtype == DType::kFloat16 ? cublas::kFloat16
                                                       : cublas::kBFloat16;
    const bool tf32 =
        allows_tf32 && type == cublas::kFloat32 && architecture >= kFirstTf32Architecture;
    const Operand a(right);
    const Operand b(left);
    const Operand c(output);
    const float zero = 0;
    const auto call = [&](auto* function, auto... operands) {
      return function(given.handle, a.operation(), b.operation(), extent(output.shape[-1]),
                      extent(output.shape[-2]), extent(left.shape[-1]), &scale, operands...,
                      tf32 ? cublas::kComputeTf32 : cublas::kComputeFloat32, cublas::kAnyAlgorithm);
    };
    return output.rank() == 2
               ? call(api.cublasGemmEx, right.data, type, a.pitch, left.data, type, b.pitch, &zero,
                      output.data, type, c.pitch)
               : call(api.cublasGemmStridedBatchedEx, right.data, type, a.pitch, right.strides[0],
                      left.data, type, b.pitch, left.strides[0], &zero, output.data, type, c.pitch,
                      output.strides[0], extent(output.shape[0]));
  }
};

}  // namespace

void multiply(Host& host, const Array& left, const Array& right, float scale, const Array& output,
              Tf32 tf32) {
  if (output.size() == 0) return;
  const Product product{left, right, scale, output, tf32 == Tf32::kAllowed};
  host.with_cublas(output.device.index, [&host, &product](const Host::Cublas& cublas) {
    const int status = product.run(host, cublas);
    if (status == 0) return;
    fail<Error>(
        "cuBLAS failed with status {} to multiply {} by {} in {} on {}; check that the GPU "
        "supports that dtype and has free memory",
        status, product.left.shape.text(), product.right.shape.text(),
        traits_of(product.output.dtype).name, product.output.device.name());
  });
}

}  // namespace ds_jit::runtime

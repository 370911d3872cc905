// Our declarations of the driver, NVRTC, cuBLAS and cuFile, against NVIDIA's own headers.

#if !__has_include(<crt/host_defines.h>) || !__has_include(<cublas_v2.h>)
#error \
    "NVIDIA's headers are missing; install the `test` group of pyproject.toml, and configure again"
#endif

#include <cuComplex.h>
#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cufile.h>
#include <doctest/doctest.h>
#include <driver_types.h>
#include <library_types.h>
#include <nvrtc.h>

// Read as C, since for C++ it overloads the exported products with inline ones. What it includes
// has been read above.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wbuiltin-macro-redefined"
#pragma push_macro("__cplusplus")
#undef __cplusplus
#include <cublas_v2.h>
#pragma pop_macro("__cplusplus")
#pragma GCC diagnostic pop

#include <fstream>
#include <set>
#include <string>

#include "jit/nvrtc_api.h"
#include "runtime/cuda/driver_api.h"
#include "runtime/op_support/cublas_api.h"
#include "runtime/ops/storage/cufile_api.h"
#include "tests/nvidia_headers/same_kind.h"

#define EXPANDED_TEXT(name) #name

// A header that renames a function with a macro has a newer version of it than the one we load.
#define CHECK_FUNCTION(name, ...)                                      \
  CHECK_MESSAGE((is_same_kind<__VA_ARGS__, decltype(name)>()), #name); \
  CHECK(std::string(#name) == EXPANDED_TEXT(name));

#define CHECK_CONSTANT(ours, theirs) \
  compared.insert(#ours);            \
  CHECK((ours) == (theirs))

#define CHECK_MEMBER(Ours, ours, Theirs, theirs)           \
  CHECK(offsetof(Ours, ours) == offsetof(Theirs, theirs)); \
  CHECK(sizeof(Ours::ours) == sizeof(Theirs::theirs))

namespace ds_jit::testing {
namespace {

struct Constants {
  // So that a new constant fails the test until it is compared too.
  void check_that_all_are_compared(const std::string& header) const {
    std::ifstream file(REPOSITORY "/" + header);
    REQUIRE(file.is_open());
    std::set<std::string> declared;
    for (std::string line; std::getline(file, line);) {
      if (!line.starts_with("inline constexpr ")) continue;
      line.resize(line.find(" ="));
      declared.insert(line.substr(line.rfind(' ') + 1));
    }
    CHECK(declared.size() == compared.size());
    for (const std::string& name : declared) CHECK_MESSAGE(compared.contains(name), name);
  }

  std::set<std::string> compared;
};

TEST_CASE_FIXTURE(Constants, "the driver's declarations are NVIDIA's") {
  using namespace runtime::cuda;
  DS_JIT_DRIVER_FUNCTIONS(CHECK_FUNCTION)
  DS_JIT_LAUNCH_FUNCTIONS(CHECK_FUNCTION)
  DS_JIT_GRAPH_FUNCTIONS(CHECK_FUNCTION)
  DS_JIT_GRAPH_EDGE_FUNCTIONS(CHECK_FUNCTION)
  DS_JIT_USER_OBJECT_FUNCTIONS(CHECK_FUNCTION)
  CHECK(offsetof(KernelNode, function) == offsetof(CUDA_KERNEL_NODE_PARAMS, func));
  CHECK(offsetof(KernelNode, grid) == offsetof(CUDA_KERNEL_NODE_PARAMS, gridDimX));
  CHECK(offsetof(KernelNode, block) == offsetof(CUDA_KERNEL_NODE_PARAMS, blockDimX));
  CHECK_MEMBER(KernelNode, shared_bytes, CUDA_KERNEL_NODE_PARAMS, sharedMemBytes);
  CHECK(offsetof(KernelNode, arguments) == offsetof(CUDA_KERNEL_NODE_PARAMS, kernelParams));
  CHECK_MEMBER(GraphEdge, from_port, CUgraphEdgeData, from_port);
  CHECK_MEMBER(GraphEdge, type, CUgraphEdgeData, type);
  CHECK(offsetof(LaunchConfig, grid) == offsetof(CUlaunchConfig, gridDimX));
  CHECK(offsetof(LaunchConfig, block) == offsetof(CUlaunchConfig, blockDimX));
  CHECK_MEMBER(LaunchConfig, shared_bytes, CUlaunchConfig, sharedMemBytes);
  CHECK(offsetof(LaunchConfig, stream) == offsetof(CUlaunchConfig, hStream));
  CHECK(offsetof(LaunchConfig, attributes) == offsetof(CUlaunchConfig, attrs));
  CHECK_MEMBER(LaunchConfig, attribute_count, CUlaunchConfig, numAttrs);
  CHECK_MEMBER(LaunchAttribute, id, CUlaunchAttribute, id);
  CHECK_MEMBER(LaunchAttribute, value, CUlaunchAttribute, value);
  CHECK_CONSTANT(kProgrammaticSerialization, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
  CHECK_CONSTANT(kProgrammaticPort, CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC);
  CHECK_CONSTANT(kProgrammaticEdge, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC);
  CHECK_CONSTANT(kMaxThreads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  CHECK_CONSTANT(kPtxVersion, CU_FUNC_ATTRIBUTE_PTX_VERSION);
  CHECK_CONSTANT(kMultiprocessorCount, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  CHECK_CONSTANT(kInvalidValue, CUDA_ERROR_INVALID_VALUE);
  CHECK_CONSTANT(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY);
  CHECK_CONSTANT(kNotInitialized, CUDA_ERROR_NOT_INITIALIZED);
  CHECK_CONSTANT(kInvalidImage, CUDA_ERROR_INVALID_IMAGE);
  CHECK_CONSTANT(kNoBinaryForGpu, CUDA_ERROR_NO_BINARY_FOR_GPU);
  CHECK_CONSTANT(kInvalidPtx, CUDA_ERROR_INVALID_PTX);
  CHECK_CONSTANT(kUnsupportedPtxVersion, CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
  CHECK_CONSTANT(kInvalidSource, CUDA_ERROR_INVALID_SOURCE);
  CHECK_CONSTANT(kNotFound, CUDA_ERROR_NOT_FOUND);
  CHECK_CONSTANT(kOutOfResources, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
  CHECK_CONSTANT(kCooperativeLaunchTooLarge, CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
  CHECK_CONSTANT(kComputeCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  CHECK_CONSTANT(kComputeCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  CHECK_CONSTANT(kMaxDynamicSharedBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  CHECK_CONSTANT(kNoDestructorSync, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  CHECK_CONSTANT(kMoveObject, CU_GRAPH_USER_OBJECT_MOVE);
  CHECK_CONSTANT(kCaptureIsActive, CU_STREAM_CAPTURE_STATUS_ACTIVE);
  CHECK_CONSTANT(kRelaxedCapture, CU_STREAM_CAPTURE_MODE_RELAXED);
  CHECK_CONSTANT(kGlobalSymbolNames, CU_JIT_GLOBAL_SYMBOL_NAMES);
  CHECK_CONSTANT(kGlobalSymbolAddresses, CU_JIT_GLOBAL_SYMBOL_ADDRESSES);
  CHECK_CONSTANT(kGlobalSymbolCount, CU_JIT_GLOBAL_SYMBOL_COUNT);
  CHECK_CONSTANT(kPtxInput, CU_JIT_INPUT_PTX);
  CHECK_CONSTANT(kUntimedEvent, CU_EVENT_DISABLE_TIMING);
  CHECK_CONSTANT(kLegacyStream, reinterpret_cast<std::uintptr_t>(CU_STREAM_LEGACY));
  CHECK_CONSTANT(kPerThreadStream, reinterpret_cast<std::uintptr_t>(CU_STREAM_PER_THREAD));
  check_that_all_are_compared("runtime/cuda/driver_api.h");
}

TEST_CASE_FIXTURE(Constants, "NVRTC's declarations are NVIDIA's") {
  DS_JIT_NVRTC_FUNCTIONS(CHECK_FUNCTION)
  check_that_all_are_compared("jit/nvrtc_api.h");
}

TEST_CASE_FIXTURE(Constants, "cuBLAS's declarations are NVIDIA's") {
  using namespace runtime::cublas;
  DS_JIT_CUBLAS_FUNCTIONS(CHECK_FUNCTION)
  CHECK_CONSTANT(kFloat32, CUDA_R_32F);
  CHECK_CONSTANT(kFloat16, CUDA_R_16F);
  CHECK_CONSTANT(kBFloat16, CUDA_R_16BF);
  CHECK_CONSTANT(kComputeFloat32, CUBLAS_COMPUTE_32F);
  CHECK_CONSTANT(kComputeTf32, CUBLAS_COMPUTE_32F_FAST_TF32);
  CHECK_CONSTANT(kAsStored, CUBLAS_OP_N);
  CHECK_CONSTANT(kTransposed, CUBLAS_OP_T);
  CHECK_CONSTANT(kAnyAlgorithm, CUBLAS_GEMM_DEFAULT);
  check_that_all_are_compared("runtime/op_support/cublas_api.h");
}

TEST_CASE_FIXTURE(Constants, "cuFile's declarations are NVIDIA's") {
  using namespace runtime::storage::cufile;
  DS_JIT_CUFILE_FUNCTIONS(CHECK_FUNCTION)
  CHECK_MEMBER(Status, error, CUfileError_t, err);
  CHECK_MEMBER(Status, cuda_error, CUfileError_t, cu_err);
  CHECK_MEMBER(FileDescription, type, CUfileDescr_t, type);
  CHECK_MEMBER(FileDescription, handle, CUfileDescr_t, handle);
  CHECK(offsetof(FileDescription, operations) == offsetof(CUfileDescr_t, fs_ops));
  CHECK_CONSTANT(kLinuxDescriptor, CU_FILE_HANDLE_TYPE_OPAQUE_FD);
  check_that_all_are_compared("runtime/ops/storage/cufile_api.h");
}

template <class Ours>
constexpr bool kIsGetGlobal = is_same_kind<Ours, decltype(cuModuleGetGlobal_v2)>();

TEST_CASE("each kind of mistake in a prototype is caught") {
  using Address = std::uintptr_t;
  CHECK(kIsGetGlobal<int(Address*, size_t*, void*, const char*)>);
  CHECK_FALSE(kIsGetGlobal<int(Address*, size_t*, void*)>);
  CHECK_FALSE(kIsGetGlobal<int(Address*, size_t*, void*, const char*, int)>);
  CHECK_FALSE(kIsGetGlobal<long long(Address*, size_t*, void*, const char*)>);
  CHECK_FALSE(kIsGetGlobal<float(Address*, size_t*, void*, const char*)>);
  CHECK_FALSE(kIsGetGlobal<int(Address, size_t*, void*, const char*)>);
  CHECK_FALSE(kIsGetGlobal<int(void*, size_t*, void*, const char*)>);
  CHECK_FALSE(kIsGetGlobal<int(Address*, unsigned*, void*, const char*)>);
  CHECK_FALSE(kIsGetGlobal<int(Address*, long long*, void*, const char*)>);
  CHECK_FALSE(kIsGetGlobal<int(Address*, size_t*, void**, const char*)>);
  CHECK_FALSE(kIsGetGlobal<int(Address*, size_t*, void*, char*)>);
}

}  // namespace
}  // namespace ds_jit::testing

// Declares the CUDA driver functions and constants that ds_jit uses, so that building needs no CUDA
// toolkit.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "platform/library.h"

// Each returns 0 on success. A `void*` is a context, a module, a link, a function, a stream or an
// event, and a `std::uintptr_t` is an address on the GPU.
// clang-format off
#define DS_JIT_DRIVER_FUNCTIONS(apply)                                                      \
  apply(cuInit, int(unsigned))                                                              \
  apply(cuDriverGetVersion, int(int*))                                                      \
  apply(cuGetErrorName, int(int, const char**))                                             \
  apply(cuGetErrorString, int(int, const char**))                                           \
  apply(cuDeviceGet, int(int*, int))                                                        \
  apply(cuDeviceGetAttribute, int(int*, int, int))                                          \
  apply(cuDevicePrimaryCtxRetain, int(void**, int))                                         \
  apply(cuCtxGetCurrent, int(void**))                                                       \
  apply(cuCtxPushCurrent_v2, int(void*))                                                    \
  apply(cuCtxPopCurrent_v2, int(void**))                                                    \
  apply(cuCtxSynchronize, int())                                                            \
  apply(cuThreadExchangeStreamCaptureMode, int(int*))                                       \
  apply(cuModuleLoadData, int(void**, const void*))                                         \
  apply(cuModuleLoadDataEx, int(void**, const void*, unsigned, int*, void**))               \
  apply(cuLinkCreate_v2, int(unsigned, int*, void**, void**))                               \
  apply(cuLinkAddData_v2, int(void*, int, void*, size_t, const char*, unsigned, int*,       \
                              void**))                                                      \
  apply(cuLinkComplete, int(void*, void**, size_t*))                                        \
  apply(cuLinkDestroy, int(void*))                                                          \
  apply(cuModuleGetFunction, int(void**, void*, const char*))                               \
  apply(cuModuleGetGlobal_v2, int(std::uintptr_t*, size_t*, void*, const char*))            \
  apply(cuModuleUnload, int(void*))                                                         \
  apply(cuMemcpyDtoHAsync_v2, int(void*, std::uintptr_t, size_t, void*))                    \
  apply(cuMemcpyAsync, int(std::uintptr_t, std::uintptr_t, size_t, void*))                  \
  apply(cuMemsetD8Async, int(std::uintptr_t, unsigned char, size_t, void*))                 \
  apply(cuStreamIsCapturing, int(void*, int*))                                              \
  apply(cuStreamSynchronize, int(void*))                                                    \
  apply(cuStreamWaitEvent, int(void*, void*, unsigned))                                     \
  apply(cuEventCreate, int(void**, unsigned))                                               \
  apply(cuEventRecord, int(void*, void*))                                                   \
  apply(cuEventDestroy_v2, int(void*))                                                      \
  apply(cuFuncGetAttribute, int(int*, int, void*))                                          \
  apply(cuOccupancyMaxActiveBlocksPerMultiprocessor, int(int*, void*, int, size_t))         \
  apply(cuFuncSetAttribute, int(void*, int, int))                                           \
  apply(cuLaunchCooperativeKernel, int(void*, unsigned, unsigned, unsigned, unsigned,       \
                                       unsigned, unsigned, unsigned, void*, void**))        \
  apply(cuLaunchKernel, int(void*, unsigned, unsigned, unsigned, unsigned, unsigned,        \
                            unsigned, unsigned, void*, void**, void**))

// This needs the driver for CUDA 11.8, as sm_90 does.
#define DS_JIT_LAUNCH_FUNCTIONS(apply)                                                      \
  apply(cuLaunchKernelEx, int(const LaunchConfig*, void*, void**, void**))

// These need the driver for CUDA 12.0. A `void*` may also be a graph or one of its nodes.
#define DS_JIT_GRAPH_FUNCTIONS(apply)                                                       \
  apply(cuGraphCreate, int(void**, unsigned))                                               \
  apply(cuGraphAddKernelNode_v2, int(void**, void*, void* const*, size_t,                   \
                                     const KernelNode*))                                    \
  apply(cuGraphInstantiateWithFlags, int(void**, void*, unsigned long long))                \
  apply(cuGraphLaunch, int(void*, void*))                                                   \
  apply(cuGraphExecDestroy, int(void*))                                                     \
  apply(cuGraphDestroy, int(void*))

// This needs the driver for CUDA 12.3.
#define DS_JIT_GRAPH_EDGE_FUNCTIONS(apply)                                                  \
  apply(cuGraphAddDependencies_v2, int(void*, void* const*, void* const*, const GraphEdge*, \
                                       size_t))

// These need the driver for CUDA 11.3.
#define DS_JIT_USER_OBJECT_FUNCTIONS(apply)                                                 \
  apply(cuUserObjectCreate, int(void**, void*, void (*)(void*), unsigned, unsigned))        \
  apply(cuGraphRetainUserObject, int(void*, void*, unsigned, unsigned))

// So does this. CUDA 13's header declares only a later form, which older drivers lack.
#define DS_JIT_CAPTURE_FUNCTIONS(apply)                                                     \
  apply(cuStreamGetCaptureInfo_v2, int(void*, int*, std::uint64_t*, void**, void* const**,  \
                                       size_t*))
// clang-format on

namespace ds_jit::runtime::cuda {

// CUlaunchAttribute
struct LaunchAttribute {
  int id;
  alignas(8) std::array<int, 16> value;
};

// CUlaunchConfig
struct LaunchConfig {
  std::array<unsigned, 3> grid, block;
  unsigned shared_bytes;
  void* stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

// CUDA_KERNEL_NODE_PARAMS_v2
struct KernelNode {
  void* function;
  std::array<unsigned, 3> grid, block;
  unsigned shared_bytes;
  void** arguments;
  void** extra;
  void* kernel;
  void* context;
};

// CUgraphEdgeData
struct GraphEdge {
  unsigned char from_port, to_port, type;
  std::array<unsigned char, 5> reserved;
};

struct GraphApi {
  explicit GraphApi(const platform::Library& library)
      : cuGraphAddDependencies_v2(
            library.find<std::remove_pointer_t<decltype(cuGraphAddDependencies_v2)>>(
                "cuGraphAddDependencies_v2")){DS_JIT_GRAPH_FUNCTIONS(DS_JIT_REQUIRE_FUNCTION)}

        DS_JIT_GRAPH_FUNCTIONS(DS_JIT_DECLARE_FUNCTION)
            DS_JIT_GRAPH_EDGE_FUNCTIONS(DS_JIT_DECLARE_FUNCTION)
};

// clang-format off
struct LaunchApi {
  explicit LaunchApi(const platform::Library& library) {
    DS_JIT_LAUNCH_FUNCTIONS(DS_JIT_REQUIRE_FUNCTION)
  }

  DS_JIT_LAUNCH_FUNCTIONS(DS_JIT_DECLARE_FUNCTION)
};

struct CaptureApi {
  explicit CaptureApi(const platform::Library& library) {
    DS_JIT_USER_OBJECT_FUNCTIONS(DS_JIT_REQUIRE_FUNCTION)
    DS_JIT_CAPTURE_FUNCTIONS(DS_JIT_REQUIRE_FUNCTION)
  }

  DS_JIT_USER_OBJECT_FUNCTIONS(DS_JIT_DECLARE_FUNCTION)
  DS_JIT_CAPTURE_FUNCTIONS(DS_JIT_DECLARE_FUNCTION)
};
// clang-format on

struct DriverApi {
  explicit DriverApi(const platform::Library& library){
      DS_JIT_DRIVER_FUNCTIONS(DS_JIT_REQUIRE_FUNCTION)}

  DS_JIT_DRIVER_FUNCTIONS(DS_JIT_DECLARE_FUNCTION)
};

// CUresult
inline constexpr int kInvalidValue = 1;
inline constexpr int kOutOfMemory = 2;
inline constexpr int kNotInitialized = 3;
inline constexpr int kInvalidImage = 200;
inline constexpr int kNoBinaryForGpu = 209;
inline constexpr int kInvalidPtx = 218;
inline constexpr int kUnsupportedPtxVersion = 222;
inline constexpr int kInvalidSource = 300;
inline constexpr int kNotFound = 500;
inline constexpr int kOutOfResources = 701;
inline constexpr int kCooperativeLaunchTooLarge = 720;

// CUdevice_attribute
inline constexpr int kMultiprocessorCount = 16;
inline constexpr int kComputeCapabilityMajor = 75;
inline constexpr int kComputeCapabilityMinor = 76;

// CUfunction_attribute
inline constexpr int kMaxThreads = 0;
inline constexpr int kPtxVersion = 5;
inline constexpr int kMaxDynamicSharedBytes = 8;

// CUjit_option
inline constexpr int kGlobalSymbolNames = 17;
inline constexpr int kGlobalSymbolAddresses = 18;
inline constexpr int kGlobalSymbolCount = 19;

inline constexpr int kPtxInput = 1;                    // CUjitInputType
inline constexpr unsigned kUntimedEvent = 2;           // CU_EVENT_DISABLE_TIMING
inline constexpr int kProgrammaticSerialization = 6;   // CUlaunchAttributeID
inline constexpr int kProgrammaticPort = 1;            // CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC
inline constexpr int kProgrammaticEdge = 1;            // CUgraphDependencyType
inline constexpr int kNoDestructorSync = 1;            // CUuserObject_flags
inline constexpr int kMoveObject = 1;                  // CUuserObjectRetain_flags
inline constexpr int kCaptureIsActive = 1;             // CUstreamCaptureStatus
inline constexpr int kRelaxedCapture = 2;              // CUstreamCaptureMode
inline constexpr std::uintptr_t kLegacyStream = 1;     // CU_STREAM_LEGACY
inline constexpr std::uintptr_t kPerThreadStream = 2;  // CU_STREAM_PER_THREAD

}  // namespace ds_jit::runtime::cuda

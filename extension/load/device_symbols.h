// Gives an extension's kernels and variables to CUDA's runtime, each when it is first used.
//
// The runtime knows a symbol by an address on the host. GPUs of different architectures need
// different modules, so the first gets the extension's own address, and each other a stand-in.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "extension/abi.h"
#include "extension/compile/device_code.h"
#include "extension/load/cuda_libraries.h"

namespace ds_jit::extension {

// Never destroyed, like the extension. Thread-safe.
class DeviceSymbols {
 public:
  explicit DeviceSymbols(DeviceCode code) : code_(std::move(code)) {}

  [[nodiscard]] const DeviceCode& code() const { return code_; }

  void add(const abi::DeviceSymbol& registered);

  // The address to give the runtime for this GPU. One that is no extension's symbol stays as it is.
  // The first gives null where the second has yet to fetch a module.
  static const void* find(const void* host_address, int gpu);
  static const void* load(const CudaRuntime& runtime, const void* host_address, int gpu);

 private:
  struct Symbol {
    DeviceSymbols& file;
    abi::DeviceSymbol registered;
    std::map<std::string, const void*> addresses;  // By the name of a GPU's architecture.
    std::map<int, const void*> by_gpu;
  };
  struct Registry;

  void hand_over(const CudaRuntime& runtime, const cache::Entry& module,
                 const std::string& gpu_name);

  DeviceCode code_;
  std::map<std::string, Symbol*, std::less<>> by_name_;
};

}  // namespace ds_jit::extension

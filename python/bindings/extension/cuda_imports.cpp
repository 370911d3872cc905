// The imports through which an extension reaches its kernels and CUDA's libraries.

#include "extension/load/extension.h"
#include "python/bindings/core/threads.h"
#include "python/bindings/extension/environment.h"
#include "python/bindings/extension/imports.h"
#include "python/bindings/extension/turn.h"
#include "python/bindings/extension/values.h"
#include "python/bindings/torch/bridge.h"

namespace ds_jit::python::extension {
namespace {

using ds_jit::extension::CudaRuntime;
using ds_jit::extension::DeviceSymbols;

const CudaRuntime& cuda_runtime() { return CudaRuntime::get(extension_environment()); }

// The status is the same for the runtime and for the driver.
int answer_that_cuda_has_ended() { return 4; }

}  // namespace

void register_symbol(const DeviceSymbol* symbol) {
  ds_jit::extension::Extension::register_symbol(*symbol);
}

// A bridge has found the runtime's function first. If there is no GPU, that function says why.
Result translate_symbol(const void** address) {
  const CudaRuntime& runtime = *CudaRuntime::if_loaded();
  int gpu = 0;
  if (*address == nullptr || runtime.cudaGetDevice(&gpu) != 0) return {};
  if (const void* known = DeviceSymbols::find(*address, gpu)) {
    *address = known;
    return {};
  }
  const TurnIfGilHeld turn;
  return for_result([&] {
    const ActiveCall call;
    without_gil([&] { *address = DeviceSymbols::load(runtime, *address, gpu); });
  });
}

Result find_cuda_function(const char* name, CudaFunction* function) {
  function->follows_windows_convention = platform::kIsWindows;
  const auto find = [&] {
    function->address = ds_jit::extension::find_cuda_function(extension_environment(), name);
  };
  const TurnIfGilHeld turn;
  if (!is_after_python) return for_result(find);
  try {
    find();
  } catch (const UnavailableError&) {
    function->address = reinterpret_cast<void*>(answer_that_cuda_has_ended);
  }
  return {};
}

Result launch_error(int status) {
  return for_result([&] {
    cuda_runtime().cudaGetLastError();
    fail<Error>("CUDA error: {}. A launch failed, and the extension did not check it.",
                cuda_runtime().cudaGetErrorString(status));
  });
}

}  // namespace ds_jit::python::extension

#include "extension/load/cuda_libraries.h"

#include <atomic>
#include <cctype>

#include "base/error.h"
#include "base/text.h"
#include "platform/environment.h"

namespace ds_jit::extension {
namespace {

std::atomic<const CudaRuntime*> loaded_runtime = nullptr;

void* find_in_driver(const std::string& name) try {
  void* function = platform::Library::open(platform::kCudaDriverName).find<void>(name.c_str());
  if (function == nullptr) throw UnavailableError("this one lacks it");
  return function;
} catch (const UnavailableError& error) {
  fail<UnavailableError>("the extension calls {} of NVIDIA's driver ({}); install a recent driver",
                         name, error.what());
}

}  // namespace

CudaRuntime::CudaRuntime(const std::filesystem::path& path)
    : library(platform::Library::open(path)) {
  DS_JIT_CUDA_RUNTIME_FUNCTIONS(DS_JIT_REQUIRE_FUNCTION)
}

const CudaRuntime* CudaRuntime::if_loaded() { return loaded_runtime; }

const CudaRuntime& CudaRuntime::get(const Environment& environment) {
  if (const CudaRuntime* loaded = if_loaded()) return *loaded;
  const CudaFiles files = environment.cuda_files();
  if (files.runtime.empty()) throw UnavailableError(files.why_incomplete);
  // Another thread may have had the GIL meanwhile.
  if (if_loaded() == nullptr) loaded_runtime = new CudaRuntime(files.runtime);
  return *if_loaded();
}

void CudaRuntime::check(int status) const {
  if (status == 0) return;
  cudaGetLastError();
  fail<Error>("CUDA error: {}", cudaGetErrorString(status));
}

jit::Machine CudaRuntime::machine_of(int gpu) const {
  constexpr int kMajorAttribute = 75, kMinorAttribute = 76;
  int major = 0, minor = 0, driver = 0;
  check(cudaDeviceGetAttribute(&major, kMajorAttribute, gpu));
  check(cudaDeviceGetAttribute(&minor, kMinorAttribute, gpu));
  check(cudaDriverGetVersion(&driver));
  return {.target = {.kind = jit::Target::Kind::kCubin, .level = (major * 10) + minor},
          .driver = {.major = driver / 1000, .minor = driver % 1000 / 10}};
}

void* find_cuda_function(const Environment& environment, const std::string& name) {
  if (std::isupper(static_cast<unsigned char>(name.at(2))) != 0) return find_in_driver(name);
  if (name.starts_with("cuda")) {
    if (void* function = CudaRuntime::get(environment).library.find<void>(name.c_str())) {
      return function;
    }
    fail<UnavailableError>(
        "the extension calls {}, which the installed nvidia-cuda-runtime-cu12 lacks; upgrade that "
        "package, and torch if it holds it back",
        name);
  }
  for (const auto& path : environment.libraries_for(name)) {
    if (void* function = platform::Library::open(path).find<void>(name.c_str())) return function;
  }
  fail<UnavailableError>(
      "the extension calls {}, which none of torch's libraries has; install one of torch's own "
      "CUDA "
      "builds",
      name);
}

}  // namespace ds_jit::extension

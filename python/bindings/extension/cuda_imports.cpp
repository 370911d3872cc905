// The imports through which an extension reaches its kernels and torch's CUDA libraries.

#include <unordered_map>
#include <utility>

#include "platform/library.h"
#include "python/bindings/extension/imports.h"
#include "python/bindings/extension/values.h"
#include "python/bindings/torch/api.h"
#include "python/bindings/torch/bridge.h"
#include "runtime/extension/extension.h"

namespace ds_jit::python::extension {
namespace {

using runtime::extension::DeviceCode;

runtime::cuda::Module& module_of(const void* kernel, int gpu) {
  DeviceCode::Symbol& symbol = DeviceCode::kernel_at(kernel);
  return symbol.code.module_of(torch_host(), symbol, gpu);
}

void* find_in_torchs_library(const char* library, const char* name) {
  const py::object cuda = TorchApi::get().module.attr("version").attr("cuda");
  if (cuda.is_none()) {
    fail<UnavailableError>("the extension calls {}; install a CUDA build of torch", name);
  }
  // Some builds rename the library. On Linux it is then found through the one that needs it.
  for (const std::string& file :
       {platform::cuda_library_file_name(library, std::stoi(cuda.cast<std::string>())),
        platform::library_file_name("torch_cuda")}) {
    const auto loaded = platform::Library::if_loaded(file);
    if (auto* function = loaded ? loaded->find<void()>(name) : nullptr) {
      return reinterpret_cast<void*>(function);
    }
  }
  fail<UnavailableError>("torch has loaded no {} with {}; install one of torch's own CUDA builds",
                         library, name);
}

// On x86-64 the caller removes the arguments, so a function may be given more than it takes.
template <size_t... Index>
Integer call_with_integers(void* function, const Integer* arguments,
                           std::index_sequence<Index...> /*indices*/) {
  using Function = Integer (*)(decltype(static_cast<Integer>(Index))...);
  return reinterpret_cast<Function>(function)(arguments[Index]...);
}

}  // namespace

Result current_stream(int gpu, void** stream) {
  return for_result([&] { *stream = torch_host().current_stream(gpu); });
}

void register_symbol(const DeviceSymbol* symbol) {
  runtime::extension::Extension::register_symbol(*symbol);
}

Result launch(const void* kernel, int gpu, const Launch* settings) {
  return for_result([&] {
    DeviceCode::Symbol& symbol = DeviceCode::kernel_at(kernel);
    symbol.code.launch(torch_host(), symbol, gpu, *settings);
  });
}

Result kernel_attribute(const void* kernel, int gpu, int attribute, bool set, int* value) {
  return for_result([&] {
    runtime::cuda::Module& module = module_of(kernel, gpu);
    if (set) module.set_attribute(attribute, *value);
    if (!set) *value = module.attribute(attribute);
  });
}

Result kernel_occupancy(const void* kernel, int gpu, int block, Integer shared, int* blocks) {
  return for_result(
      [&] { *blocks = module_of(kernel, gpu).blocks_per_multiprocessor(block, shared); });
}

Result find_variable(const void* variable, int gpu, void** address, Integer* bytes) {
  return for_result([&] {
    DeviceCode::Symbol& symbol = DeviceCode::variable_at(variable);
    const std::span memory = symbol.code.memory_of(torch_host(), symbol, gpu);
    *address = memory.data();
    *bytes = std::ssize(memory);
  });
}

Result call_library(const char* library, const char* name, const Integer* arguments,
                    Integer* result) {
  return for_result([&] {
    static auto& found = *new std::unordered_map<const char*, void*>;  // The names are literals.
    void*& function = found[name];
    if (function == nullptr) function = find_in_torchs_library(library, name);
    *result =
        call_with_integers(function, arguments, std::make_index_sequence<kMaxLibraryArguments>());
  });
}

}  // namespace ds_jit::python::extension

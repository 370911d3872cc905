// A bridge stands between a file's host code and CUDA's libraries. Each of its functions finds the
// real one at its first call, so that an extension loads where there is no driver. It has a kernel
// compiled before CUDA first hears of it, and on Windows it changes the calling convention.
//
// The types come from NVIDIA's headers, so the compiler moves every argument.
#pragma once

#include <cuda_runtime_api.h>
#include <ds_jit/extension/cuda_support.h>
#include <library_types.h>

#include <type_traits>
#include <utility>

// Other headers include it, and its overloads would make the functions' names ambiguous.
#define __CUDA_RUNTIME_H__

namespace ds_jit::extension::bridge {

using abi::Integer;

template <size_t Size>
struct Name {
  constexpr Name(const char (&given)[Size]) { __builtin_memcpy(text, given, Size); }

  [[nodiscard]] constexpr bool has(const char* part) const {
    for (const char* rest = text; *rest != 0; ++rest) {
      if (__builtin_strncmp(rest, part, __builtin_strlen(part)) == 0) return true;
    }
    return false;
  }

  char text[Size]{};
};

// These name a kernel or a variable by their first `const void*`.
template <Name Function>
constexpr bool kTakesASymbol =
    Function.has("cudaLaunch") || Function.has("cudaFunc") || Function.has("cudaOccupancy") ||
    Function.has("cudaGetKernel") || Function.has("Symbol");

// A fixed number of functions, each of which passes its calls on to one that is chosen later.
template <class Thunks, class Target>
auto thunk_for(Target target) {
  constexpr size_t kCount = 32;
  static Target targets[kCount];
  constexpr auto kThunks = []<size_t... Slot>(std::index_sequence<Slot...>) {
    struct {
      decltype(&Thunks::template call<targets, 0>) each[kCount];
    } all{{&Thunks::template call<targets, Slot>...}};
    return all;
  }(std::make_index_sequence<kCount>());
  for (size_t slot = 0; slot < kCount; ++slot) {
    Target found = nullptr;
    if (__atomic_compare_exchange_n(&targets[slot], &found, target, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE) ||
        found == target) {
      return kThunks.each[slot];
    }
  }
  refuse_on_windows("more than 32 callbacks or entry points of one type");
}

template <class Result, class... Parameters>
struct Conventions {
  using Linux = Result (*)(Parameters...);
  using Windows = __attribute__((ms_abi)) Result (*)(Parameters...);

  struct ForWindows {
    template <Linux* Targets, size_t Slot>
    __attribute__((ms_abi)) static Result call(Parameters... arguments) {
      return Targets[Slot](arguments...);
    }
  };

  struct ForLinux {
    template <Windows* Targets, size_t Slot>
    static Result call(Parameters... arguments) {
      return Targets[Slot](arguments...);
    }
  };
};

// On x86-64 the caller removes the arguments, so a function may be given more than it takes. This
// type serves for any that takes only integers and pointers, as most of cuBLAS's do.
template <size_t... Index>
auto integers_for(std::index_sequence<Index...>) -> Integer (*)(decltype(Integer{Index})...);
using TakesIntegers = decltype(integers_for(std::make_index_sequence<24>()));

template <class Result, class... Parameters>
Conventions<Result, Parameters...> conventions_of(Result (*)(Parameters...));

struct Call {
  bool is_windows;

  template <class Result, class... Parameters>
  auto callback(Result (*function)(Parameters...)) const {
    if (!is_windows || function == nullptr) return function;
    using Thunks = typename Conventions<Result, Parameters...>::ForWindows;
    return reinterpret_cast<decltype(function)>(thunk_for<Thunks>(function));
  }
};

// Holds an argument as the real function needs it, for the length of the call.
template <class Type>
struct Argument {
  Argument(Type given, Call& call) : value(given) {
    if constexpr (std::is_function_v<std::remove_pointer_t<Type>>) value = call.callback(value);
  }

  Type value;
};

inline void translate(cudaKernelNodeParams& node, const Call& /*call*/) {
  node.func = const_cast<void*>(translated(node.func));
}
template <class Node>
  requires requires(Node node) { node.fn; }
void translate(Node& node, const Call& call) {
  node.fn = call.callback(node.fn);
}

template <class Node>
  requires requires(Node node, Call call) { translate(node, call); }
struct Argument<const Node*> {
  Argument(const Node* given, Call& call) : value(given) {
    if (given != nullptr) translate(copy = *given, call), value = &copy;
  }

  const Node* value;
  Node copy;
};

#if CUDART_VERSION >= 12020
// CUDA writes some results into this one, so it is changed in place and then restored.
template <>
struct Argument<cudaGraphNodeParams*> {
  Argument(cudaGraphNodeParams* given, Call& call) : value(given) {
    if (given != nullptr && given->type == cudaGraphNodeTypeKernel) {
      kernel = std::exchange(given->kernel.func, const_cast<void*>(translated(given->kernel.func)));
    } else if (given != nullptr && given->type == cudaGraphNodeTypeHost) {
      callback = std::exchange(given->host.fn, call.callback(given->host.fn));
    }
  }
  ~Argument() {
    if (kernel != nullptr) value->kernel.func = kernel;
    if (callback != nullptr) value->host.fn = callback;
  }

  cudaGraphNodeParams* value;
  void* kernel = nullptr;
  cudaHostFn_t callback = nullptr;
};
#endif

// The driver's functions that are looked up by name, such as cuTensorMapEncodeTiled.
template <class... Rest>
void adapt_entry_point(const char* name, void** function, Rest... /*others*/) {
  for (const char* odd : {"cuIpcOpen", "cuParamSetf", "cuTexRefSetMipmap", "cuGetProcAddress",
                          "cuLaunchHostFunc", "cuStreamAddCallback"}) {
    if (__builtin_strncmp(name, odd, __builtin_strlen(odd)) == 0) refuse_on_windows(name);
  }
  if (function == nullptr || *function == nullptr) return;
  using Both = decltype(conventions_of(TakesIntegers()));
  *function = reinterpret_cast<void*>(
      thunk_for<Both::ForLinux>(reinterpret_cast<Both::Windows>(*function)));
}

// CUDA refuses an empty launch, and most sources rely on nobody noticing.
template <class... Rest>
bool is_empty(const void* /*kernel*/, dim3 grid, dim3 block, Rest... /*others*/) {
  return grid.x == 0 || grid.y == 0 || grid.z == 0 || block.x == 0 || block.y == 0 || block.z == 0;
}

// The symbol is the first parameter of its type.
template <class Type>
bool translate_if_symbol(Type& argument) {
  if constexpr (std::is_same_v<Type, const void*>) argument = translated(argument);
  return std::is_same_v<Type, const void*>;
}

template <Name Function, class Result, class... Parameters>
Result call_real(Parameters... arguments) {
  // Not a guarded static, since finding it may wait for the GIL.
  static abi::CudaFunction real;
  if (__atomic_load_n(&real.address, __ATOMIC_ACQUIRE) == nullptr) find(Function.text, real);

  using Both = Conventions<Result, Parameters...>;
  Call call{real.follows_windows_convention};
  if constexpr (kTakesASymbol<Function>) (translate_if_symbol(arguments) || ...);
  if (!call.is_windows) {
    const auto function = reinterpret_cast<typename Both::Linux>(real.address);
    return function(Argument<Parameters>(arguments, call).value...);
  }
  const auto function = reinterpret_cast<typename Both::Windows>(real.address);
  if constexpr (Function.has("GetDriverEntryPoint") || Function.has("cuGetProcAddress")) {
    const Result status = function(arguments...);
    if (status == 0) adapt_entry_point(arguments...);
    return status;
  } else {
    return function(Argument<Parameters>(arguments, call).value...);
  }
}

template <Name Function, class Result, class... Parameters>
Result cross(Parameters... arguments) {
  if constexpr (Function.has("cudaLaunchKernel") && !Function.has("ExC")) {
    const bool is_unchecked = follows_chevrons();
    if (is_empty(arguments...)) return cudaSuccess;
    const cudaError_t status = call_real<Function, Result>(arguments...);
    if (status != cudaSuccess && is_unchecked) note_unread_launch_error(status);
    return status;
  } else {
    if constexpr (Function.has("LastError")) forget_launch_error();
    return call_real<Function, Result>(arguments...);
  }
}

template <Name Function, class Result, class... Parameters>
constexpr auto bridge_to(Result (*)(Parameters...)) {
  return &cross<Function, Result, Parameters...>;
}

template <Name Function>
constexpr void* bridge_to(std::nullptr_t /*undeclared*/) {
  return nullptr;
}

}  // namespace ds_jit::extension::bridge

// A qualified name is looked up here only if no header has declared it.
namespace ds_jit_undeclared {}
using namespace ds_jit_undeclared;

// The headers rename some functions by macros, so `symbol` is pasted and quoted before it expands.
#define DS_JIT_DETAIL_BRIDGE_AS(variable, name, type) \
  extern "C" [[gnu::weak]] const auto variable =      \
      ds_jit::extension::bridge::bridge_to<name>(std::decay_t<type>());
#define DS_JIT_DETAIL_BRIDGE(symbol, declared) \
  namespace ds_jit_undeclared {                \
  extern std::nullptr_t declared;              \
  }                                            \
  DS_JIT_DETAIL_BRIDGE_AS(ds_jit_bridge_##symbol, #symbol, decltype(::declared))
#define DS_JIT_DETAIL_BRIDGE_INTEGERS(symbol) \
  DS_JIT_DETAIL_BRIDGE_AS(ds_jit_bridge_##symbol, #symbol, ds_jit::extension::bridge::TakesIntegers)

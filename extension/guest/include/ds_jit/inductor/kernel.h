// Comes before each of Inductor's kernels, which see the installed torch's headers and not
// ds_jit's.
#pragma once

#include <ds_jit/extension/libcxx_config.h>
//
#include <sys/types.h>

// With NDEBUG, this header would declare __assert_fail as glibc does, and not as musl does.
#include <c10/macros/Macros.h>
#define NDEBUG
#include <cassert>

#if __has_include(<torch/csrc/inductor/cpp_prefix.h>)
#include <torch/csrc/inductor/cpp_prefix.h>
#else
#include "/torch/_inductor/codegen/cpp_prefix.h"
#endif
#include <c10/util/Exception.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

// All that the headers need of libtorch, besides Sleef.
namespace c10::detail {

inline void torchCheckFail(const char*, const char*, uint32_t, const std::string& message) {
  throw std::runtime_error(message);
}

inline void torchCheckFail(const char*, const char*, uint32_t, const char* message) {
  throw std::runtime_error(message);
}

inline void torchInternalAssertFail(const char*, const char*, uint32_t, const char* condition,
                                    const char* message) {
  throw std::runtime_error(std::string(condition) + message);
}

inline void torchInternalAssertFail(const char*, const char*, uint32_t, const char* condition,
                                    const std::string& message) {
  throw std::runtime_error(condition + message);
}

}  // namespace c10::detail

extern "C" inline void aoti_torch_check(bool holds, const char*, const char*, uint32_t,
                                        const char* message) {
  if (!holds) throw std::runtime_error(message);
}

namespace ds_jit::inductor {

union Argument {
  void* address;
  int64_t integer;
  double real;

  template <class Parameter>
  Parameter as() const {
    if constexpr (std::is_pointer_v<Parameter>) {
      return static_cast<Parameter>(address);
    } else if constexpr (std::is_floating_point_v<Parameter>) {
      return static_cast<Parameter>(real);
    } else {
      return static_cast<Parameter>(integer);
    }
  }
};

// Returns null, or the message of what the kernel threw.
template <class... Parameters>
const char* run(void (*kernel)(Parameters...), const Argument* arguments) {
  thread_local std::string message;
  try {
    [&]<size_t... Index>(std::index_sequence<Index...>) {
      kernel(arguments[Index].template as<Parameters>()...);
    }(std::index_sequence_for<Parameters...>());
    return nullptr;
  } catch (const std::exception& error) {
    return (message = error.what()).c_str();
  }
}

}  // namespace ds_jit::inductor

// Loads shared libraries at run time and looks up their functions.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <type_traits>

#include "base/error.h"

// Compiled kernels are System V objects everywhere, so that one cache serves Linux and Windows.
#ifdef _WIN32
#define DS_JIT_KERNEL_ABI __attribute__((sysv_abi))
#else
#define DS_JIT_KERNEL_ABI
#endif

// A library's functions are listed once, as `apply(name, type)`. Given such a list, the first macro
// declares a struct member for each function, and the second fills the members from a Library named
// `library`. The tests check the same lists against the library's own headers.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define DS_JIT_DECLARE_FUNCTION(name, ...) std::add_pointer_t<__VA_ARGS__> name = nullptr;
#define DS_JIT_REQUIRE_FUNCTION(name, ...) library.require(#name, name);
// NOLINTEND(bugprone-macro-parentheses)

namespace ds_jit::platform {

#ifdef _WIN32
inline constexpr bool kIsWindows = true;
#else
inline constexpr bool kIsWindows = false;
#endif

// A shared library. It stays loaded until the process ends.
class Library {
 public:
  // Throws UnavailableError with the system's reason.
  static Library open(const std::filesystem::path& path);
  static std::optional<Library> if_loaded(const std::filesystem::path& name);

  // Null if neither the library nor, on Linux, one that it depends on has the function.
  template <class Function>
  [[nodiscard]] Function* find(const char* name) const {
    return reinterpret_cast<Function*>(address_of(name));
  }

  template <class Function>
  void require(const char* name, Function*& function) const {
    function = find<Function>(name);
    if (function == nullptr) fail_missing(name);
  }

 private:
  explicit Library(void* handle) : handle_(handle) {}
  [[nodiscard]] void* address_of(const char* name) const;
  [[noreturn]] static void fail_missing(const char* name) {
    fail<UnavailableError>("it lacks the function {}", name);
  }

  void* handle_;
};

// "torch_cpu" gives "libtorch_cpu.so" or "torch_cpu.dll".
std::string library_file_name(const std::string& stem);

// "cublas" and 12 give "libcublas.so.12" or "cublas64_12.dll".
std::string cuda_library_file_name(std::string_view stem, int major);

// The file that an NVRTC of this version opens by name when it first compiles.
std::string nvrtc_builtins_file_name(int major, int minor);

}  // namespace ds_jit::platform

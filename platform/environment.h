// Reads environment variables and finds the user's directories, on Linux and Windows.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/text.h"

namespace ds_jit::platform {

#ifdef _WIN32
inline constexpr const char* kPathListSeparator = ";";
inline constexpr const char* kCudaDriverName = "nvcuda.dll";
#else
inline constexpr const char* kPathListSeparator = ":";
inline constexpr const char* kCudaDriverName = "libcuda.so.1";
#endif

// In UTF-8; empty if unset.
std::string environment_variable(const char* name);

// A variable that a user sets, without the blanks and quotes around its value.
inline std::string setting(const char* name) {
  return std::string(unquoted(environment_variable(name)));
}

// Returns a relative path if the directory cannot be determined.
std::filesystem::path user_cache_directory();

std::filesystem::path expand_tilde(std::string_view path);

}  // namespace ds_jit::platform

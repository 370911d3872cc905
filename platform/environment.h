#pragma once

#include <string>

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

}  // namespace ds_jit::platform

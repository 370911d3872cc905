// A Windows handle that closes itself, and the error that the last system call left.
#pragma once

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <algorithm>
#include <memory>
#include <string_view>
#include <system_error>

namespace ds_jit::platform {

struct HandleCloser {
  void operator()(HANDLE handle) const { ::CloseHandle(handle); }
};
using Handle = std::unique_ptr<void, HandleCloser>;

inline std::system_error last_error() {
  return {static_cast<int>(::GetLastError()), std::system_category()};
}

inline bool write_all(HANDLE file, std::string_view bytes) {
  while (!bytes.empty()) {
    DWORD count = 0;
    const auto size = static_cast<DWORD>(std::min<size_t>(bytes.size(), 1 << 30));
    if (::WriteFile(file, bytes.data(), size, &count, nullptr) == 0) return false;
    bytes.remove_prefix(count);
  }
  return true;
}

}  // namespace ds_jit::platform

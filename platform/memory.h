#pragma once

#include <cstddef>

// Pages for code and for direct I/O. The first two functions throw std::system_error.
namespace ds_jit::platform {

inline constexpr size_t kPageBytes = 4096;

// Zeroed and writable.
char* allocate_pages(size_t bytes);

// They are then no longer writable.
void make_executable(char* pages, size_t bytes);

void free_pages(char* pages, size_t bytes);

}  // namespace ds_jit::platform

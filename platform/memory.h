// Allocates whole pages of memory, for executable code and for direct I/O. allocate_pages and
// make_executable throw std::system_error.
#pragma once

#include <cstddef>

namespace ds_jit::platform {

inline constexpr size_t kPageBytes = 4096;

// The pages are zeroed and writable.
char* allocate_pages(size_t bytes);

// The pages are no longer writable afterwards.
void make_executable(char* pages, size_t bytes);

void free_pages(char* pages, size_t bytes);

}  // namespace ds_jit::platform

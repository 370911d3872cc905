// malloc and its kin. Windows' own cannot free an aligned block, so each block records its start.

#include <ds_jit/extension/imports.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <cstring>

namespace {

struct BlockHeader {
  void* start;
  size_t bytes;
};

BlockHeader& header_of(void* block) { return static_cast<BlockHeader*>(block)[-1]; }

}  // namespace

extern "C" {

void* aligned_alloc(size_t alignment, size_t bytes) {
  const size_t padding = std::max(alignment, sizeof(BlockHeader));  // The start is aligned to 16.
  if (bytes > PTRDIFF_MAX - padding) return nullptr;
  const size_t total = bytes + padding;
  void* start = ds_jit::abi::ds_jit_allocate(static_cast<ds_jit::abi::Integer>(total));
  if (start == nullptr) return nullptr;
  void* block = __builtin_align_up(static_cast<char*>(start) + sizeof(BlockHeader), padding);
  header_of(block) = {start, bytes};
  return block;
}

void* malloc(size_t bytes) { return aligned_alloc(1, bytes); }

void free(void* block) {
  if (block != nullptr) ds_jit::abi::ds_jit_deallocate(header_of(block).start);
}

int posix_memalign(void** block, size_t alignment, size_t bytes) {
  *block = aligned_alloc(alignment, bytes);
  return *block == nullptr ? ENOMEM : 0;
}

void* calloc(size_t count, size_t size) {
  size_t bytes = 0;
  void* block = __builtin_mul_overflow(count, size, &bytes) ? nullptr : malloc(bytes);
  return block == nullptr ? nullptr : std::memset(block, 0, bytes);
}

void* realloc(void* old, size_t bytes) {
  void* block = malloc(bytes);
  if (block != nullptr && old != nullptr) {
    std::memcpy(block, old, std::min(bytes, header_of(old).bytes));
    free(old);
  }
  return block;
}

}  // extern "C"

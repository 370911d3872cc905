#include "runtime/op_support/copy.h"

#include <bit>

#include "kernels_src/common/copy.h"
#include "runtime/op_support/geometry.h"
#include "runtime/op_support/operands.h"

namespace ds_jit::runtime {
namespace {

gpu::Copy::Side side_of(const Array& array, int word_bytes) {
  const int per_word = word_bytes / array.element_bytes();
  gpu::Copy::Side side{.data = array.data};
  std::ranges::fill(side.shape, 1);
  for (int back = 1; back <= array.rank(); ++back) {
    side.shape[gpu::kCopyAxes - back] = array.shape[-back] / (back == 1 ? per_word : 1);
    side.strides[gpu::kCopyAxes - back] = array.strides[-back] / (back == 1 ? 1 : per_word);
  }
  return side;
}

}  // namespace

const ShippedKernel copy_kernel({.file = "common/copy.cu", .function = "gpu::copy"});

int word_bytes_for(std::initializer_list<const Array*> arrays) {
  std::uint64_t multiples = gpu::kPacketBytes;
  for (const Array* array : arrays) {
    if (array->strides[-1] != 1) return array->element_bytes();
    std::int64_t elements = array->columns();
    for (int axis = 0; axis < array->rank() - 1; ++axis) elements |= array->strides[axis];
    multiples |=
        (elements * array->element_bytes()) | reinterpret_cast<std::uintptr_t>(array->data);
  }
  return 1 << std::countr_zero(multiples);
}

void copy(Host& host, const Array& from, const Array& to) {
  require_between(to.rank(), "the number of dimensions of a strided output", 1, gpu::kCopyAxes);
  const int word_bytes = word_bytes_for({&from, &to});
  const gpu::Copy arguments{.from = side_of(from, word_bytes),
                            .to = side_of(to, word_bytes),
                            .count = to.size() * to.element_bytes() / word_bytes,
                            .word_bytes = word_bytes};
  launch(host, copy_kernel.on(to.device, {}), to.device, by_words(arguments.count), arguments);
}

}  // namespace ds_jit::runtime

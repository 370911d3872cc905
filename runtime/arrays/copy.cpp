#include "runtime/arrays/copy.h"

#include <bit>

#include "layout/arguments.h"
#include "runtime/arrays/launch.h"
#include "runtime/arrays/operands.h"

namespace ds_jit::runtime {
namespace {

layout::Copy::Side side_of(const Array& array, int word_bytes) {
  const int per_word = word_bytes / array.element_bytes();
  layout::Copy::Side side{.data = array.data};
  std::ranges::fill(side.shape, 1);
  for (int back = 1; back <= array.rank(); ++back) {
    side.shape[layout::kAxes - back] = array.shape[-back] / (back == 1 ? per_word : 1);
    side.strides[layout::kAxes - back] = array.strides[-back] / (back == 1 ? 1 : per_word);
  }
  return side;
}

}  // namespace

const KernelFamily& copy_kernel() {
  static const auto& family = KernelFamily::untyped("layout", "copy.cu", "copy");
  return family;
}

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

void copy(Framework& framework, const Array& from, const Array& to) {
  require_between(to.rank(), "the number of dimensions of a strided output", 1, layout::kAxes);
  const int word_bytes = word_bytes_for({&from, &to});
  const layout::Copy arguments{.from = side_of(from, word_bytes),
                               .to = side_of(to, word_bytes),
                               .count = to.size() * to.element_bytes() / word_bytes,
                               .word_bytes = word_bytes};
  launch(framework, copy_kernel(), to,
         in_blocks(ceil_divide(arguments.count, layout::kThreads), layout::kThreads), arguments);
}

}  // namespace ds_jit::runtime

#include "runtime/ops/generation/kv_buffer.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "runtime/op_support/copy.h"
#include "runtime/op_support/geometry.h"

namespace ds_jit::runtime::generation {
namespace {

constexpr int kSlotAxis = -2;

Extents memory_shape(const Stack& stack, std::int64_t layers, std::int64_t batch,
                     std::int64_t capacity) {
  return {2 * layers, batch, stack.kv_heads,
          require_between(capacity, "the length of the KV cache", 0), stack.head_size};
}

// How many tokens each layer has.
std::vector<std::int64_t> checked_lengths(Host& host, const Stack& stack, const Past& past,
                                          std::int64_t batch) {
  std::vector<std::int64_t> lengths(stack.depth());
  if (past.tensors.empty()) return lengths;
  if (std::ssize(past.tensors) != 2 * stack.depth()) {
    fail<ValueError>("the cache has {} tensors; give it two for each of the {} layers",
                     past.tensors.size(), stack.depth());
  }
  const Operands operands(host, stack.like(), "the model");
  for (size_t i = 0; i < past.tensors.size(); ++i) {
    const Array& tensor = past.tensors[i];
    operands.check(tensor, "the cache");
    require_rank(tensor, "the cache", 4, "[batch, heads, tokens, size]");
    if (i % 2 == 0) lengths[i / 2] = tensor.shape[kSlotAxis];
    const Extents wanted{batch, stack.kv_heads, lengths[i / 2], stack.head_size};
    if (tensor.shape != wanted) {
      fail<ValueError>("the cache has the shape {}; give it {}", tensor.shape.text(),
                       wanted.text());
    }
  }
  return lengths;
}

void check_nothing_is_missing(const Stack& stack, const std::vector<std::int64_t>& lengths,
                              std::int64_t used) {
  for (size_t layer = 0; layer < lengths.size(); ++layer) {
    const std::int64_t window = stack.layers[layer].window;
    const std::int64_t needed = window > 0 ? std::min(used, window - 1) : used;
    if (lengths[layer] >= needed) continue;
    fail<ValueError>("layer {} of the cache has {} tokens; give it {}", layer, lengths[layer],
                     needed);
  }
}

bool can_append_in_place(const Stack& stack, const Past& past, std::int64_t tokens) {
  const Array& memory = past.memory;
  if (!memory || past.tensors.empty() || memory.rank() != 5) return false;
  const std::int64_t capacity = memory.shape[kSlotAxis];
  if (memory.shape != memory_shape(stack, stack.depth(), past.tensors[0].shape[0], capacity) ||
      memory.dtype != stack.like().dtype || !memory.is_contiguous() ||
      !are_aligned({memory.data}) || past.used + tokens > capacity) {
    return false;
  }
  for (size_t i = 0; i < past.tensors.size(); ++i) {
    const Array& given = past.tensors[i];
    const std::int64_t length = given.shape[kSlotAxis];
    const Array own =
        memory.at(static_cast<std::int64_t>(i)).narrowed(kSlotAxis, past.used - length, length);
    if (length > past.used || given.data != own.data) return false;
    for (int axis = 0; axis < given.rank(); ++axis) {
      if (given.shape[axis] > 1 && given.strides[axis] != own.strides[axis]) return false;
    }
  }
  return true;
}

}  // namespace

KvBuffer::KvBuffer(Array memory, std::int64_t used, const std::vector<std::int64_t>& lengths)
    : memory_(std::move(memory)), used_(used) {
  for (const std::int64_t length : lengths) starts_.push_back(used - length);
}

KvBuffer KvBuffer::continuing(Host& host, const Stack& stack, const Past& past, std::int64_t batch,
                              std::int64_t tokens) {
  const std::vector<std::int64_t> lengths = checked_lengths(host, stack, past, batch);
  const bool in_place = can_append_in_place(stack, past, tokens);
  const std::int64_t used = in_place ? past.used : std::ranges::max(lengths);
  check_nothing_is_missing(stack, lengths, used);
  if (in_place) return {past.memory, used, lengths};

  const Extents shape = memory_shape(stack, stack.depth(), batch, used + tokens + kSpareSlots);
  KvBuffer buffer(host.empty(shape, stack.like()), used, lengths);
  for (int i = 0; i < std::ssize(past.tensors); ++i) {
    copy(host, past.tensors[i], buffer.part_of(i / 2, i % 2, 0));
  }
  return buffer;
}

KvBuffer KvBuffer::scratch(Host& host, const Stack& stack, std::int64_t batch,
                           std::int64_t tokens) {
  return {host.empty(memory_shape(stack, 1, batch, tokens), stack.like()), 0, {0}};
}

KvMemory KvBuffer::arguments() const {
  return {.data = memory_.data,
          .batch = static_cast<int>(memory_.shape[1]),
          .capacity = static_cast<int>(memory_.shape[kSlotAxis]),
          .used = static_cast<int>(used_)};
}

Array KvBuffer::part_of(int layer, int part, std::int64_t tokens) const {
  const int place = place_of(layer);
  const std::int64_t start = starts_[place];
  return memory_.at((2 * place) + part).narrowed(kSlotAxis, start, used_ + tokens - start);
}

}  // namespace ds_jit::runtime::generation

#include "runtime/launch/shared_variable.h"

#include <algorithm>

#include "cache/entry.h"

namespace ds_jit::runtime {
namespace {

std::string digest_of(std::span<const std::byte> bytes) {
  return cache::digest({{reinterpret_cast<const char*>(bytes.data()), bytes.size()}});
}

void queue_between(const VariableCopy& to, const VariableCopy& from,
                   const SharedOnGpu::Queue& queue) {
  if (to.function == from.function) return;
  if (queue.is_captured) {  // The graph may outlive the program, so both modules must stay loaded.
    to.function->on_gpu().function_for_graph();
    from.function->on_gpu().function_for_graph();
  }
  cuda::queue_copy(queue.gpu, to.bytes, from.bytes, queue.stream);
}

}  // namespace

void SharedOnCpu::before_launch(const VariableCopy& copy) {
  if (last_run_.function == copy.function) return;
  if (last_run_.function != nullptr && digest_of(last_run_.bytes) != digest_before_) {
    newest_ = last_run_;
    up_to_date_ = {newest_.function};
  }
  if (up_to_date_.insert(copy.function).second)
    std::ranges::copy(newest_.bytes, copy.bytes.begin());
  last_run_ = copy;
  digest_before_ = digest_of(copy.bytes);
}

bool SharedOnGpu::wants_spare(const VariableCopy& copy, const Queue& queue) const {
  return home_may_move_ && copy.may_be_written && !queue.is_captured && home_.function != nullptr &&
         home_.function != copy.function;
}

bool SharedOnGpu::is_mirror(const VariableCopy& copy) const {
  return std::ranges::count(mirrors_, copy.function, &VariableCopy::function) > 0;
}

void SharedOnGpu::before_launch(const VariableCopy& copy, const Queue& queue) {
  if (home_.function == nullptr || home_.function == copy.function || is_mirror(copy)) return;
  const std::pair reader(copy.function, queue.stream);
  if (!queue.is_captured && !a_graph_writes_ && up_to_date_.contains(reader)) return;
  queue_between(copy, home_, queue);
  if (!queue.is_captured) up_to_date_.insert(reader);
}

void SharedOnGpu::after_launch(const VariableCopy& copy, const Queue& queue,
                               const VariableCopy& spare) {
  if (wants_spare(copy, queue)) {
    if (spare.function != nullptr) home_ = spare;
    home_may_move_ = false;
  }
  if (copy.may_be_written) store(copy, queue);
  if (!queue.is_captured || is_mirror(copy)) return;
  if (home_.function == nullptr) {
    mirrors_.push_back(copy);
  } else {
    home_may_move_ = false;
  }
}

void SharedOnGpu::store(const VariableCopy& copy, const Queue& queue) {
  if (home_.function == nullptr) home_ = copy;
  queue_between(home_, copy, queue);
  for (const VariableCopy& mirror : mirrors_) queue_between(mirror, copy, queue);
  const std::pair writer(copy.function, queue.stream);
  std::erase_if(up_to_date_, [&](const auto& reader) { return reader != writer; });
  a_graph_writes_ = a_graph_writes_ || queue.is_captured;
}

}  // namespace ds_jit::runtime

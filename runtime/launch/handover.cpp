#include "runtime/launch/handover.h"

#include <algorithm>

#include "base/error.h"
#include "cache/entry.h"
#include "platform/fork_guard.h"

namespace ds_jit::runtime {
namespace {

std::string digest_of(std::span<const std::byte> bytes) {
  return cache::digest({{reinterpret_cast<const char*>(bytes.data()), bytes.size()}});
}

[[noreturn]] void refuse_to_share(std::string_view kernel, const std::string& symbol,
                                  std::string_view obstacle) {
  fail<Error>(
      "{} shares the __device__ variable {} with another kernel, which is not supported {}; pass a "
      "tensor to both instead",
      kernel, jit::lasting_name_of(symbol), obstacle);
}

}  // namespace

void Handover::State::note_write(const Copy& copy) {
  newest = copy;
  up_to_date = {copy.function};
}

bool Handover::State::is_stale(const Copy& copy) const {
  return newest.function != nullptr && !up_to_date.contains(copy.function);
}

void Handover::State::update(const Copy& copy, std::string_view kernel, Device device) {
  if (!is_stale(copy)) return;
  const std::span<std::byte> from = newest.bytes();
  const std::span<std::byte> to = copy.bytes();
  if (to.empty() || to.size() != from.size()) {
    refuse_to_share(kernel, copy.symbol, "for one that is static or in an unnamed namespace");
  }
  if (device.is_cpu()) {
    std::ranges::copy(from, to.begin());
  } else {
    cuda::wait_for_all_streams(device.index);  // The writer's stream may no longer exist.
    cuda::copy(device.index, to.data(), from.data(), to.size());
  }
  up_to_date.insert(copy.function);
}

// Machine code does not show what is written, so the bytes are compared when the kernel changes.
void Handover::State::prepare_on_cpu(const Copy& copy, std::string_view kernel) {
  if (last_on_cpu.function == copy.function) return;
  if (last_on_cpu.function != nullptr) {
    const std::span<std::byte> after = last_on_cpu.bytes();
    if (after.empty() || digest_of(after) != digest_before) note_write(last_on_cpu);
  }
  update(copy, kernel, Device{});
  last_on_cpu = copy;
  digest_before = digest_of(copy.bytes());
}

// A graph is replayed without this code, so it can neither take a value nor pass one on.
void Handover::State::prepare_on_gpu(const Copy& copy, bool writes, std::string_view kernel,
                                     Device device, bool is_captured) {
  const auto conflicts = [&](const auto& other) {
    return other.first != copy.function && (writes || other.second);
  };
  if ((is_captured && is_stale(copy)) || std::ranges::any_of(in_graph, conflicts)) {
    refuse_to_share(kernel, copy.symbol, "when one of them is in a CUDA graph");
  }
  update(copy, kernel, device);
  if (is_captured) in_graph[copy.function] = writes;
  if (writes) note_write(copy);
}

void Handover::run(const Function& function, std::string_view kernel, Device device, void* stream,
                   const std::function<void()>& launch) {
  const platform::ForkGuard no_forks;
  const std::scoped_lock lock(mutex_);
  const bool is_captured = !device.is_cpu() && cuda::is_being_captured(stream);
  for (const auto& [symbol, writes] : function.variable_uses()) {
    State& state = states_[{device, jit::lasting_name_of(symbol)}];
    if (device.is_cpu()) {
      state.prepare_on_cpu({&function, symbol}, kernel);
    } else {
      state.prepare_on_gpu({&function, symbol}, writes, kernel, device, is_captured);
    }
  }
  launch();
}

}  // namespace ds_jit::runtime

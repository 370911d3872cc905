#include "runtime/ops/optimizers/zenflow.h"

#include <algorithm>
#include <new>
#include <thread>

#include "base/error.h"

namespace ds_jit::runtime {
namespace {

template <class Condition>
bool await(const Condition& holds, std::chrono::duration<double> patience) {
  const auto start = std::chrono::steady_clock::now();
  while (!holds()) {
    if (!(std::chrono::steady_clock::now() - start < patience)) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return true;
}

void* checked(std::uintptr_t address) {
  if (address == 0 || address % alignof(ZenFlowQueue) != 0) {
    fail<ValueError>(
        "{:#x} is not the address of a control block; pass the data_ptr() of a shared CPU tensor",
        address);
  }
  return reinterpret_cast<void*>(address);
}

}  // namespace

void ZenFlowQueue::create_at(std::uintptr_t address, size_t groups) {
  if (groups == 0 || groups > kMaxGroups) {
    fail<ValueError>("num_groups is {}; ZenFlow takes 1 to {}", groups, kMaxGroups);
  }
  new (checked(address)) ZenFlowQueue(groups);
}

ZenFlowQueue& ZenFlowQueue::at(std::uintptr_t address) {
  auto* queue = static_cast<ZenFlowQueue*>(checked(address));
  if (queue->mark_ != kMark)
    fail<ValueError>("the control block is not initialised; call zenflow_adam_ctrl_init");
  return *queue;
}

void ZenFlowQueue::submit(const Order& order) {
  if (order.buffer != 0 && order.buffer != 1) {
    fail<ValueError>("now_state is {}; give 0 or 1", order.buffer);
  }
  if (order.groups.size() != groups_) {
    fail<ValueError>("there are settings for {} groups; give them for {}", order.groups.size(),
                     groups_);
  }
  for (const Hyperparameters& group : order.groups) group.validate();
  if (submitted_ - completed_ >= kSlots) {
    fail<Error>("ZenFlow's optimizer process is {} steps behind; wait for it, or see if it died",
                kSlots);
  }
  Slot& slot = slots_[submitted_ % kSlots];
  slot.buffer = order.buffer;
  std::ranges::copy(order.groups, slot.groups.begin());
  ++submitted_;
}

bool ZenFlowQueue::await_completion(std::chrono::duration<double> patience) {
  if (!await([&] { return completed_ > awaited_; }, patience)) return false;
  ++awaited_;
  return true;
}

std::optional<ZenFlowQueue::Order> ZenFlowQueue::await_order(
    std::chrono::duration<double> patience) {
  if (!await([&] { return stopped_ || submitted_ > completed_; }, patience)) return std::nullopt;
  if (submitted_ == completed_) return Order{};
  const Slot& slot = slots_[completed_ % kSlots];
  return Order{slot.buffer, {slot.groups.data(), slot.groups.data() + groups_}};
}

}  // namespace ds_jit::runtime

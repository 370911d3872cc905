// Passes steps from ZenFlow's training process to its optimizer process.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "runtime/ops/optimizers/hyperparameters.h"

namespace ds_jit::runtime {

// A short queue of steps, in memory that both processes have mapped. They wait by polling, which
// needs no operating-system object and so works on any system. It adds a fraction of a millisecond
// to a step that takes many milliseconds.
class ZenFlowQueue {
 public:
  static constexpr size_t kMaxGroups = 1024;

  struct Order {
    int buffer = 0;                       // Which of the two sets of gradients and moments.
    std::vector<Hyperparameters> groups;  // Empty in the order that tells the process to stop.
  };

  // These throw ValueError for an address that cannot be a queue's.
  static void create_at(std::uintptr_t address, size_t groups);
  static ZenFlowQueue& at(std::uintptr_t address);

  // For the training process.
  void submit(const Order& order);  // Throws ValueError for a bad one.
  void stop() { stopped_ = true; }
  // Returns true once for each completed step.
  bool await_completion(std::chrono::duration<double> patience);

  // For the optimizer process. Orders that were submitted before the stop come first.
  std::optional<Order> await_order(std::chrono::duration<double> patience);
  void complete() { ++completed_; }

 private:
  static constexpr std::uint64_t kMark = 0x776f6c666e657a;  // "zenflow"
  static constexpr size_t kSlots = 4;

  struct Slot {
    int buffer;
    std::array<Hyperparameters, kMaxGroups> groups;
  };

  explicit ZenFlowQueue(size_t groups) : groups_(groups) {}

  std::uint64_t mark_ = kMark;
  size_t groups_;
  std::atomic<std::uint64_t> submitted_ = 0;
  std::atomic<std::uint64_t> completed_ = 0;
  std::uint64_t awaited_ = 0;
  std::atomic<bool> stopped_ = false;
  std::array<Slot, kSlots> slots_{};
};

}  // namespace ds_jit::runtime

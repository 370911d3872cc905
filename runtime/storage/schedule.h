#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "runtime/storage/open_transfer.h"

namespace ds_jit::runtime::storage {

// A transfer on its way. All but the first two members belong to the Schedule.
struct Job {
  Transfer transfer;
  std::optional<OpenTransfer> open;  // Until it is done.

  bool waits_for_earlier = false;
  std::uint64_t handed_out = 0;  // These three count bytes.
  std::uint64_t taken = 0;       // No longer needed from a write's memory.
  std::uint64_t finished = 0;
  std::string error;
};

// Deals out the blocks of transfers to threads, in order. Thread-safe.
class Schedule {
 public:
  struct Task {
    std::shared_ptr<Job> job;
    Block block;
  };

  explicit Schedule(std::uint64_t block_bytes) : block_bytes_(block_bytes) {}

  // Waits while many files are open, and for a snapshot to be taken. Throws Error.
  std::shared_ptr<Job> add(Transfer transfer);
  void wait_for(const Job& job);  // Throws Error if it failed.
  void close();                   // Once all is done, `next` gives nothing.

  std::optional<Task> next(bool may_block);
  void mark_taken(const Task& task);
  void finish(const Task& task, bool marked_taken, const std::exception* failure);

 private:
  [[nodiscard]] std::shared_ptr<Job> startable() const;

  std::uint64_t block_bytes_;
  std::mutex adding_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_progress_;
  std::deque<std::shared_ptr<Job>> unfinished_;
  bool closed_ = false;
};

}  // namespace ds_jit::runtime::storage

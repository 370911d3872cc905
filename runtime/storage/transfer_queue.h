#pragma once

#include <cstdint>
#include <memory>
#include <thread>
#include <vector>

#include "runtime/storage/schedule.h"

namespace ds_jit::runtime::storage {

// Threads that each keep a queue of direct transfers full. Thread-safe.
class TransferQueue {
 public:
  struct Settings {
    std::int64_t block_bytes;
    std::int64_t depth;  // For each thread.
    std::int64_t threads;
  };

  explicit TransferQueue(const Settings& settings);  // Throws ValueError.
  TransferQueue(const TransferQueue&) = delete;
  TransferQueue& operator=(const TransferQueue&) = delete;
  ~TransferQueue();  // Finishes what was submitted.

  // Both throw Error, with the path. Transfers that conflict run in the order of submission.
  std::shared_ptr<Job> submit(Transfer transfer);
  void wait_for(const Job& job);

 private:
  struct Crew {
    explicit Crew(std::uint64_t block_bytes) : schedule(block_bytes) {}

    Schedule schedule;
    std::vector<std::jthread> threads;
  };

  Schedule& schedule();

  std::unique_ptr<Crew> crew_;
  std::uint64_t process_;
};

}  // namespace ds_jit::runtime::storage

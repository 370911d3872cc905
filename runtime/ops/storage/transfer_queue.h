// Moves bytes between memory and files in the background, on threads of its own.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "runtime/ops/storage/schedule.h"

namespace ds_jit::runtime::storage {

// Each thread keeps a queue of direct transfers full. Transfers that conflict run in the order of
// submission. Thread-safe.
class TransferQueue {
 public:
  struct Settings {
    std::int64_t block_bytes;
    std::int64_t depth;  // For each thread.
    std::int64_t threads;
  };

  // Called now and then during a wait. Whatever it throws ends the wait, but not the transfer.
  using CheckInterrupt = std::function<void()>;
  using Ticket = std::shared_ptr<TransferState>;

  explicit TransferQueue(const Settings& settings);  // Throws ValueError.
  TransferQueue(const TransferQueue&) = delete;
  TransferQueue& operator=(const TransferQueue&) = delete;
  ~TransferQueue();  // Finishes what was submitted, and reports the errors that nobody took.

  // Waits while many files are open. Throws Error, with the path, if this one cannot be opened,
  // or for a read if a write to it was lost.
  Ticket submit(Transfer transfer, const CheckInterrupt& check_interrupt);

  // After this, the memory of a write that asked for a snapshot may change.
  void wait_until_copied(const Ticket& ticket, const CheckInterrupt& check_interrupt);
  void wait_until_finished(const Ticket& ticket, const CheckInterrupt& check_interrupt);

  // See the functions of the same names in Schedule.
  bool cancel(const Ticket& ticket) { return schedule().cancel(ticket); }
  std::string error_of(const Ticket& ticket) { return schedule().error_of(*ticket); }
  std::string take_error(const Ticket& ticket) { return schedule().take_error(ticket); }

  // False in a forked child, where the other functions throw Error.
  [[nodiscard]] bool is_in_its_own_process() const;

  // For the end of the process: finishes every queue's writes, and reports the errors that nobody
  // took.
  static void flush_all();

 private:
  struct ThreadPool {
    std::shared_ptr<Schedule> schedule;
    std::vector<std::jthread> threads;
  };

  Schedule& schedule();

  std::unique_ptr<ThreadPool> pool_;
  std::uint64_t process_;
};

}  // namespace ds_jit::runtime::storage

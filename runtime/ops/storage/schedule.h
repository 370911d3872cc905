// The list of one queue's unfinished transfers, from which its threads take blocks to move.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "runtime/ops/storage/open_transfer.h"

namespace ds_jit::runtime::storage {

// A transfer in progress. Only the Schedule may touch the members after the first.
struct TransferState {
  Transfer transfer;
  std::optional<OpenTransfer> open;  // Until it is done.

  bool waits_for_earlier = false;
  std::uint64_t handed_out = 0;  // These three count bytes.
  std::uint64_t copied = 0;      // How much of a write's source memory is no longer needed.
  std::uint64_t finished = 0;
  std::string error;
};

// Deals out the blocks of transfers to threads, in order. Thread-safe.
class Schedule {
 public:
  struct Task {
    std::shared_ptr<TransferState> state;
    Block block;
  };

  explicit Schedule(std::uint64_t block_bytes) : block_bytes_(block_bytes) {}

  // Opens the file and adds the transfer. Returns null, after a short wait, if too many files are
  // open. Throws Error.
  std::shared_ptr<TransferState> try_add(const Transfer& transfer);

  // Each waits for a short while at most, so that the caller can look for signals in between.
  bool await_copied(const TransferState& state);
  bool await_finished(const TransferState& state);

  // Drops the blocks that have not started, and waits for the rest. False if none was dropped.
  bool cancel(const std::shared_ptr<TransferState>& state);

  // These return the error of a finished transfer, or an empty string. The caller of the second
  // becomes responsible for reporting it.
  std::string error_of(const TransferState& state);
  std::string take_error(const std::shared_ptr<TransferState>& state);

  // Waits for the writes that have been added, and reports each error that nobody has taken.
  void flush();
  void close();  // Waits for everything and reports likewise. Then `next` gives nothing.

  // For the threads.
  std::optional<Task> next(bool may_block);
  void mark_copied(const Task& task);
  void finish(const Task& task, bool marked_copied, const std::exception* failure);

 private:
  [[nodiscard]] std::shared_ptr<TransferState> startable() const;
  void account_for(const std::shared_ptr<TransferState>& state, std::uint64_t finished,
                   std::uint64_t copied);
  void report_untaken_errors();

  std::uint64_t block_bytes_;
  std::mutex adding_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_progress_;
  std::deque<std::shared_ptr<TransferState>> unfinished_;
  std::vector<std::shared_ptr<TransferState>> failed_;  // Those whose error nobody has taken.
  bool closed_ = false;
};

}  // namespace ds_jit::runtime::storage

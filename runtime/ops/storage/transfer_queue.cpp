#include "runtime/ops/storage/transfer_queue.h"

#include <numeric>
#include <utility>

#include "base/error.h"
#include "platform/files.h"
#include "platform/memory.h"
#include "platform/process.h"
#include "runtime/op_support/operands.h"
#include "runtime/ops/storage/lost_writes.h"
#include "runtime/ops/storage/pages.h"
#include "runtime/ops/storage/per_process.h"

namespace ds_jit::runtime::storage {
namespace {

// A thread starts no more blocks while so much is in its buffers.
constexpr std::uint64_t kMaxStagedBytes = 32 << 20;

// One thread's loop.
class Worker {
 public:
  Worker(Schedule& schedule, int depth, std::uint64_t block_bytes)
      : schedule_(schedule), block_bytes_(block_bytes), queue_(depth), slots_(depth), free_(depth) {
    std::iota(free_.begin(), free_.end(), 0);
  }

  void run() {
    for (;;) {
      const bool idle = free_.size() == slots_.size();
      const bool has_room = !free_.empty() && buffers_in_use_ * block_bytes_ < kMaxStagedBytes;
      if (auto task = has_room ? schedule_.next(idle) : std::nullopt) {
        const int slot = free_.back();
        free_.pop_back();
        slots_[slot] = {std::move(*task)};
        guarded(slot, [&] { return start(slot); });
      } else if (idle) {
        return;
      } else {
        for (const auto& completion : queue_.wait()) {
          guarded(completion.slot, [&] { return complete(completion); });
        }
      }
    }
  }

 private:
  struct Slot {
    Schedule::Task task;
    std::span<char> memory;
    std::unique_ptr<Pages> buffer;
    bool marked_copied = false;

    [[nodiscard]] OpenTransfer& open() const { return task.state->open.value(); }
    [[nodiscard]] const Transfer& transfer() const { return task.state->transfer; }
  };

  // This and the next return whether the block is done.
  bool start(int index) {
    Slot& slot = slots_[index];
    const Block& block = slot.task.block;
    slot.memory = slot.transfer().memory.subspan(block.start, block.bytes);
    if (slot.open().needs_staging(block)) {
      slot.buffer = take_buffer();
      slot.memory = slot.buffer->bytes().first(block.bytes);
      if (slot.transfer().writes()) {
        slot.open().copy_staged(block, slot.memory.data());
        schedule_.mark_copied(slot.task);
        slot.marked_copied = true;
      }
    }
    const platform::RawFile* direct = slot.open().direct_file_for(block);
    if (direct == nullptr) return complete({index, 0});
    queue_.start(index, *direct, slot.memory, slot.transfer().offset + block.start);
    return false;
  }

  // What direct I/O left undone goes the plain way, which also tells why it stopped.
  bool complete(const platform::IoQueue::Completion& completion) {
    const Slot& slot = slots_[completion.slot];
    if (completion.error) {
      if (!platform::is_refusal_of_direct_io(completion.error)) {
        throw std::system_error(completion.error);
      }
      slot.open().stop_going_directly();
    }
    slot.open().move_now(slot.memory.subspan(completion.bytes),
                         slot.task.block.start + completion.bytes);
    if (slot.buffer && !slot.transfer().writes()) {
      slot.open().copy_staged(slot.task.block, slot.memory.data());
    }
    return true;
  }

  template <class Step>
  void guarded(int index, const Step& step) {
    Slot& slot = slots_[index];
    try {
      if (!step()) return;
      schedule_.finish(slot.task, slot.marked_copied, nullptr);
    } catch (const std::exception& failure) {
      schedule_.finish(slot.task, slot.marked_copied, &failure);
    }
    if (slot.buffer) {
      spare_buffers_.push_back(std::move(slot.buffer));
      --buffers_in_use_;
    }
    slot = {};
    free_.push_back(index);
  }

  std::unique_ptr<Pages> take_buffer() {
    if (spare_buffers_.empty()) spare_buffers_.push_back(std::make_unique<Pages>(block_bytes_));
    std::unique_ptr<Pages> buffer = std::move(spare_buffers_.back());
    spare_buffers_.pop_back();
    ++buffers_in_use_;
    return buffer;
  }

  Schedule& schedule_;
  std::uint64_t block_bytes_;
  platform::IoQueue queue_;
  std::vector<Slot> slots_;
  std::vector<int> free_;
  std::vector<std::unique_ptr<Pages>> spare_buffers_;
  std::uint64_t buffers_in_use_ = 0;
};

struct Schedules {
  std::mutex mutex;
  std::vector<std::weak_ptr<Schedule>> all;
};

}  // namespace

TransferQueue::TransferQueue(const Settings& settings) : process_(platform::process_id()) {
  using platform::kPageBytes;
  const std::uint64_t pages =
      (require_between(settings.block_bytes, "block_size", 1) + kPageBytes - 1) / kPageBytes;
  const int depth = require_between(settings.depth, "queue_depth", 1, 1 << 16);
  const int threads = require_between(settings.threads, "intra_op_parallelism", 1, 1 << 10);
  pool_ = std::make_unique<ThreadPool>(std::make_shared<Schedule>(pages * kPageBytes));
  try {
    while (std::ssize(pool_->threads) < threads) {
      auto worker = std::make_unique<Worker>(*pool_->schedule, depth, pages * kPageBytes);
      // The thread destroys it too, since giving up an I/O context takes the kernel a while.
      pool_->threads.emplace_back(
          [worker = std::move(worker)]() mutable { std::exchange(worker, nullptr)->run(); });
    }
  } catch (const std::exception& error) {
    pool_->schedule->close();
    fail<Error>("cannot start {} threads ({}); lower intra_op_parallelism", threads, error.what());
  }
  auto& schedules = of_this_process<Schedules>();
  const std::scoped_lock lock(schedules.mutex);
  std::erase_if(schedules.all, [](const auto& each) { return each.expired(); });
  schedules.all.push_back(pool_->schedule);
}

TransferQueue::~TransferQueue() {
  if (is_in_its_own_process()) {
    pool_->schedule->close();
  } else {
    [[maybe_unused]] const ThreadPool* without_threads = pool_.release();  // Joining would hang.
  }
}

bool TransferQueue::is_in_its_own_process() const { return process_ == platform::process_id(); }

Schedule& TransferQueue::schedule() {
  if (!is_in_its_own_process()) {
    fail<Error>("this I/O handle's threads are in the parent process; make a new handle here");
  }
  return *pool_->schedule;
}

TransferQueue::Ticket TransferQueue::submit(Transfer transfer,
                                            const CheckInterrupt& check_interrupt) {
  std::error_code unreachable;
  transfer.real_path =
      std::filesystem::weakly_canonical(platform::reachable(transfer.path), unreachable);
  if (unreachable) transfer.real_path = transfer.path;
  if (!transfer.writes()) throw_if_a_write_was_lost(transfer.real_path);
  for (;; check_interrupt()) {
    if (Ticket ticket = schedule().try_add(transfer)) return ticket;
  }
}

void TransferQueue::wait_until_copied(const Ticket& ticket, const CheckInterrupt& check_interrupt) {
  while (!schedule().await_copied(*ticket)) check_interrupt();
}

void TransferQueue::wait_until_finished(const Ticket& ticket,
                                        const CheckInterrupt& check_interrupt) {
  while (!schedule().await_finished(*ticket)) check_interrupt();
}

void TransferQueue::flush_all() {
  auto& schedules = of_this_process<Schedules>();
  const std::scoped_lock lock(schedules.mutex);
  for (const auto& each : schedules.all) {
    if (const auto schedule = each.lock()) schedule->flush();
  }
}

}  // namespace ds_jit::runtime::storage

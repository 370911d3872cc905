#include "runtime/storage/transfer_queue.h"

#include <numeric>
#include <utility>

#include "base/error.h"
#include "platform/memory.h"
#include "platform/process.h"
#include "runtime/arrays/operands.h"
#include "runtime/storage/pages.h"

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
    bool marked_taken = false;

    [[nodiscard]] OpenTransfer& open() const { return task.job->open.value(); }
    [[nodiscard]] const Transfer& transfer() const { return task.job->transfer; }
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
        schedule_.mark_taken(slot.task);
        slot.marked_taken = true;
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
      schedule_.finish(slot.task, slot.marked_taken, nullptr);
    } catch (const std::exception& failure) {
      schedule_.finish(slot.task, slot.marked_taken, &failure);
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

}  // namespace

TransferQueue::TransferQueue(const Settings& settings) : process_(platform::process_id()) {
  using platform::kPageBytes;
  const std::uint64_t pages =
      (require_between(settings.block_bytes, "block_size", 1) + kPageBytes - 1) / kPageBytes;
  const int depth = require_between(settings.depth, "queue_depth", 1, 1 << 16);
  const int threads = require_between(settings.threads, "intra_op_parallelism", 1, 1 << 10);
  crew_ = std::make_unique<Crew>(pages * kPageBytes);
  try {
    while (std::ssize(crew_->threads) < threads) {
      crew_->threads.emplace_back([&schedule = crew_->schedule, depth, pages] {
        Worker(schedule, depth, pages * kPageBytes).run();
      });
    }
  } catch (const std::system_error& error) {
    crew_->schedule.close();
    fail<Error>("cannot start {} threads ({}); lower intra_op_parallelism", threads, error.what());
  }
}

TransferQueue::~TransferQueue() {
  if (process_ == platform::process_id()) {
    crew_->schedule.close();
  } else {
    [[maybe_unused]] const Crew* without_threads = crew_.release();  // Joining them would hang.
  }
}

Schedule& TransferQueue::schedule() {
  if (process_ != platform::process_id()) {
    fail<Error>("this I/O handle's threads are in the parent process; make a new handle here");
  }
  return crew_->schedule;
}

std::shared_ptr<Job> TransferQueue::submit(Transfer transfer) {
  return schedule().add(std::move(transfer));
}

void TransferQueue::wait_for(const Job& job) { schedule().wait_for(job); }

}  // namespace ds_jit::runtime::storage

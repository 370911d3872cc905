#include "runtime/ops/storage/schedule.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/error.h"
#include "platform/process.h"
#include "runtime/ops/storage/lost_writes.h"

namespace ds_jit::runtime::storage {
namespace {

// Each open transfer has two descriptors, and a process may have as few as 1,024. So all its queues
// share one allowance, beyond which each may only keep its own threads busy.
constexpr int kOpenInProcess = 128;
constexpr size_t kOpenInAnyQueue = 2;

// A forked child has its parent's count and none of its threads, so it starts afresh.
std::atomic<int>& open_in_process() {
  static std::atomic<std::uint64_t> counted_in = platform::process_id();
  static std::atomic<int> count = 0;
  if (const auto process = platform::process_id(); counted_in.exchange(process) != process)
    count = 0;
  return count;
}

std::uint64_t size_of(const TransferState& state) { return state.transfer.memory.size(); }

bool is_finished(const TransferState& state) { return state.finished == size_of(state); }

// Gives the number of bytes that will now never be moved.
std::uint64_t abandon(TransferState& state) {
  return size_of(state) - std::exchange(state.handed_out, size_of(state));
}

bool is_out_of_descriptors(const std::exception& failure) {
  const auto* from_system = dynamic_cast<const std::system_error*>(&failure);
  return from_system != nullptr && from_system->code() == std::errc::too_many_files_open;
}

}  // namespace

std::shared_ptr<TransferState> Schedule::try_add(const Transfer& transfer) {
  const std::scoped_lock one_at_a_time(adding_);
  std::unique_lock lock(mutex_);
  const auto has_room = [&] {
    return unfinished_.size() < kOpenInAnyQueue || open_in_process() < kOpenInProcess;
  };
  if (!has_progress_.wait_for(lock, platform::kPollInterval, has_room)) return nullptr;
  auto state = std::make_shared<TransferState>();
  state->transfer = transfer;
  state->waits_for_earlier = std::ranges::any_of(
      unfinished_, [&](const auto& earlier) { return transfer.conflicts_with(earlier->transfer); });
  const bool some_will_close = open_in_process() > 0;
  lock.unlock();

  try {
    state->open.emplace(state->transfer, state->waits_for_earlier);
  } catch (const std::runtime_error& failure) {
    if (!some_will_close || !is_out_of_descriptors(failure))
      throw Error(transfer.describe(failure));
    lock.lock();
    has_progress_.wait_for(lock, std::chrono::milliseconds(1));
    return nullptr;
  }
  if (size_of(*state) == 0) {
    state->open.reset();
    return state;
  }
  lock.lock();
  ++open_in_process();
  unfinished_.push_back(state);
  has_work_.notify_all();
  return state;
}

bool Schedule::await_copied(const TransferState& state) {
  std::unique_lock lock(mutex_);
  return has_progress_.wait_for(lock, platform::kPollInterval,
                                [&] { return state.copied == size_of(state); });
}

bool Schedule::await_finished(const TransferState& state) {
  std::unique_lock lock(mutex_);
  return has_progress_.wait_for(lock, platform::kPollInterval, [&] { return is_finished(state); });
}

bool Schedule::cancel(const std::shared_ptr<TransferState>& state) {
  std::unique_lock lock(mutex_);
  const std::uint64_t abandoned = abandon(*state);
  if (abandoned > 0) account_for(state, abandoned, abandoned);
  has_progress_.wait(lock, [&] { return is_finished(*state); });
  return abandoned > 0;
}

std::string Schedule::error_of(const TransferState& state) {
  const std::scoped_lock lock(mutex_);
  return state.error;
}

std::string Schedule::take_error(const std::shared_ptr<TransferState>& state) {
  const std::scoped_lock lock(mutex_);
  std::erase(failed_, state);
  return state->error;
}

void Schedule::flush() {
  std::unique_lock lock(mutex_);
  for (const auto& state : std::deque(unfinished_)) {
    if (state->transfer.writes()) has_progress_.wait(lock, [&] { return is_finished(*state); });
  }
  report_untaken_errors();
}

void Schedule::close() {
  std::unique_lock lock(mutex_);
  has_progress_.wait(lock, [&] { return unfinished_.empty(); });
  report_untaken_errors();
  closed_ = true;
  has_work_.notify_all();
}

void Schedule::report_untaken_errors() {
  for (const auto& state : std::exchange(failed_, {})) {
    report_unawaited_failure(state->transfer, state->error);
  }
}

std::shared_ptr<TransferState> Schedule::startable() const {
  const auto first = std::ranges::find_if(
      unfinished_, [](const auto& state) { return state->handed_out < size_of(*state); });
  if (first == unfinished_.end()) return nullptr;
  return (*first)->waits_for_earlier && first != unfinished_.begin() ? nullptr : *first;
}

std::optional<Schedule::Task> Schedule::next(bool may_block) {
  std::unique_lock lock(mutex_);
  if (may_block) has_work_.wait(lock, [&] { return closed_ || startable() != nullptr; });
  const std::shared_ptr<TransferState> state = startable();
  if (state == nullptr) return std::nullopt;
  const Block block = state->open.value().block_at(state->handed_out, block_bytes_);
  state->handed_out += block.bytes;
  return Task{state, block};
}

void Schedule::mark_copied(const Task& task) {
  const std::scoped_lock lock(mutex_);
  account_for(task.state, 0, task.block.bytes);
}

void Schedule::finish(const Task& task, bool marked_copied, const std::exception* failure) {
  const std::scoped_lock lock(mutex_);
  TransferState& state = *task.state;
  std::uint64_t abandoned = 0;
  if (failure != nullptr && state.error.empty()) {
    state.error = state.transfer.describe(*failure);
    failed_.push_back(task.state);
    abandoned = abandon(state);
  }
  account_for(task.state, task.block.bytes + abandoned,
              (marked_copied ? 0 : task.block.bytes) + abandoned);
}

void Schedule::account_for(const std::shared_ptr<TransferState>& state, std::uint64_t finished,
                           std::uint64_t copied) {
  state->finished += finished;
  state->copied += copied;
  if (state->copied == size_of(*state)) has_progress_.notify_all();
  if (!is_finished(*state)) return;
  state->open.reset();
  --open_in_process();
  std::erase(unfinished_, state);
  has_work_.notify_all();
}

}  // namespace ds_jit::runtime::storage

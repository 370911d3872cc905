#include "runtime/storage/schedule.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace ds_jit::runtime::storage {
namespace {

// Each has two descriptors, and a process may have as few as 1,024.
constexpr size_t kMaxOpenJobs = 128;

std::uint64_t size_of(const Job& job) { return job.transfer.memory.size(); }

}  // namespace

std::shared_ptr<Job> Schedule::add(Transfer transfer) {
  auto job = std::make_shared<Job>();
  job->transfer = std::move(transfer);
  const std::scoped_lock one_at_a_time(adding_);
  std::unique_lock lock(mutex_);
  has_progress_.wait(lock, [&] { return unfinished_.size() < kMaxOpenJobs; });
  job->waits_for_earlier = std::ranges::any_of(unfinished_, [&](const auto& earlier) {
    return job->transfer.conflicts_with(earlier->transfer);
  });
  lock.unlock();

  try {
    job->open.emplace(job->transfer, job->waits_for_earlier);
  } catch (const std::runtime_error& failure) {
    throw Error(job->transfer.describe(failure));
  }
  if (size_of(*job) == 0) {
    job->open.reset();
    return job;
  }
  lock.lock();
  unfinished_.push_back(job);
  has_work_.notify_all();
  has_progress_.wait(lock, [&] { return !job->transfer.snapshot || job->taken == size_of(*job); });
  return job;
}

void Schedule::wait_for(const Job& job) {
  std::unique_lock lock(mutex_);
  has_progress_.wait(lock, [&] { return job.finished == size_of(job); });
  if (!job.error.empty()) throw Error(job.error);
}

void Schedule::close() {
  std::unique_lock lock(mutex_);
  has_progress_.wait(lock, [&] { return unfinished_.empty(); });
  closed_ = true;
  has_work_.notify_all();
}

std::shared_ptr<Job> Schedule::startable() const {
  const auto first = std::ranges::find_if(
      unfinished_, [](const auto& job) { return job->handed_out < size_of(*job); });
  if (first == unfinished_.end()) return nullptr;
  return (*first)->waits_for_earlier && first != unfinished_.begin() ? nullptr : *first;
}

std::optional<Schedule::Task> Schedule::next(bool may_block) {
  std::unique_lock lock(mutex_);
  if (may_block) has_work_.wait(lock, [&] { return closed_ || startable() != nullptr; });
  const std::shared_ptr<Job> job = startable();
  if (job == nullptr) return std::nullopt;
  const Block block = job->open.value().block_at(job->handed_out, block_bytes_);
  job->handed_out += block.bytes;
  return Task{job, block};
}

void Schedule::mark_taken(const Task& task) {
  const std::scoped_lock lock(mutex_);
  task.job->taken += task.block.bytes;
  if (task.job->taken == size_of(*task.job)) has_progress_.notify_all();
}

void Schedule::finish(const Task& task, bool marked_taken, const std::exception* failure) {
  const std::scoped_lock lock(mutex_);
  Job& job = *task.job;
  std::uint64_t abandoned = 0;
  if (failure != nullptr && job.error.empty()) {
    job.error = job.transfer.describe(*failure);
    abandoned = size_of(job) - std::exchange(job.handed_out, size_of(job));
  }
  job.finished += task.block.bytes + abandoned;
  job.taken += (marked_taken ? 0 : task.block.bytes) + abandoned;
  if (job.taken == size_of(job)) has_progress_.notify_all();
  if (job.finished < size_of(job)) return;
  job.open.reset();
  std::erase(unfinished_, task.job);
  has_work_.notify_all();
}

}  // namespace ds_jit::runtime::storage

#include "runtime/ops/collectives/exchange.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <new>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "platform/affinity.h"
#include "platform/memory.h"

namespace ds_jit::runtime::collectives {
namespace {

using platform::SharedMemory;
using Clock = std::chrono::steady_clock;

// Several times what it takes to wake a thread, or the ranks would fall asleep in turns.
constexpr std::chrono::microseconds kLongestSpin{200};
// A round is as large as will stay in the caches of the cores that work on it.
constexpr std::int64_t kBufferBytesPerThread = 1 << 18;
constexpr std::int64_t kLargestBuffer = 1 << 22;
constexpr int kNone = -1;

// The first page of a rank's memory, which only that rank writes. Its buffers follow.
struct alignas(platform::kPageBytes) Status {
  std::atomic<std::uint64_t> round = 0;  // The latest for which its buffer is ready.
  std::array<Exchange::Subject, 2> subjects{};
  // These rarely change, so they are kept out of the cache lines of those above.
  alignas(128) std::atomic<int> sleeps_for = kNone;
  std::atomic<bool> has_left = false;
  std::atomic<int> core = kNone;  // Where it ran in its latest round.
  int threads = 1;
};

constexpr size_t kMemoryBytes = sizeof(Status) + (2 * kLargestBuffer);

Status& status_in(const SharedMemory& memory) { return *reinterpret_cast<Status*>(memory.data()); }

}  // namespace

Exchange::Exchange(int rank, int threads, Seconds timeout, CheckInterrupt check_interrupt)
    : rank_(rank), timeout_(timeout), check_interrupt_(std::move(check_interrupt)) {
  try {
    own_ = SharedMemory::create(kMemoryBytes);
  } catch (const std::system_error& error) {
    fail<UnavailableError>("rank {} cannot create shared memory: {}", rank, error.what());
  }
  new (own_.data()) Status{.threads = std::max(threads, 1)};
}

void Exchange::connect(const std::vector<std::string>& addresses) {
  if (rank_ < 0 || rank_ >= std::ssize(addresses) || addresses[rank_] != address()) {
    fail<ValueError>("item {} of addresses is not this rank's; list them by rank", rank_);
  }
  std::vector<SharedMemory> memories;
  buffer_bytes_ = kLargestBuffer;
  for (const std::string& each : addresses) {
    try {
      memories.push_back(each == address() ? own_ : SharedMemory::open(each, kMemoryBytes));
    } catch (const std::system_error& error) {
      fail<UnavailableError>("rank {} cannot open the memory of rank {}: {}", rank_,
                             memories.size(), error.what());
    }
    const int threads = status_in(memories.back()).threads;
    buffer_bytes_ = std::min(buffer_bytes_, threads * kBufferBytesPerThread);
  }
  memories_ = std::move(memories);
}

void Exchange::require_connected() const {
  if (process_ != platform::process_id()) {
    fail<Error>(
        "a forked child cannot take its parent's place in an all-reduce; start a process "
        "group of its own");
  }
  if (memories_.empty() || status_in(own_).has_left) {
    fail<Error>(
        "an earlier all-reduce failed, so the ranks are out of step; start the process "
        "group again");
  }
}

void Exchange::finish_round(const Subject& subject) {
  Status& own = status_in(own_);
  if (const int core = platform::current_core(); own.core != core) own.core = core;
  ++round_;
  own.subjects[round_ % 2] = subject;
  own.round = round_;
  for (const SharedMemory& memory : memories_) {
    if (status_in(memory).sleeps_for == rank_) memory.ring();
  }
  for (int rank = 0; rank < ranks(); ++rank) {
    if (!has_arrived(rank) && !spin_for(rank)) sleep_for(rank);
    const Subject& theirs = status_in(memories_[rank]).subjects[round_ % 2];
    if (theirs.group != subject.group) {
      fail<Error>(
          "ranks {} and {} are in all-reduces of different process groups; make the calls in the "
          "same order on every rank",
          rank_, rank);
    }
    if (theirs != subject) {
      fail<Error>(
          "rank {} reduces {} elements of {} and rank {} reduces {} of {}; pass tensors of "
          "one size and dtype",
          rank_, subject.length, traits_of(subject.dtype).name, rank, theirs.length,
          traits_of(theirs.dtype).name);
    }
  }
}

void Exchange::leave() {
  if (process_ == platform::process_id()) status_in(own_).has_left = true;
}

char* Exchange::buffer(const SharedMemory& memory, std::uint64_t round) {
  return memory.data() + sizeof(Status) + (round % 2 * kLargestBuffer);
}

bool Exchange::has_arrived(int rank) const { return status_in(memories_[rank]).round >= round_; }

bool Exchange::spin_for(int rank) const {
  const auto is_on_this_core = [&](const SharedMemory& memory) {
    return status_in(memory).core == status_in(own_).core;
  };
  // Spinning would keep that other rank from running.
  if (std::ranges::count_if(memories_, is_on_this_core) > 1) return false;
  for (const auto end = Clock::now() + kLongestSpin; Clock::now() < end; platform::relax_cpu()) {
    if (has_arrived(rank)) return true;
  }
  return false;
}

void Exchange::sleep_for(int rank) const {
  const SharedMemory& theirs = memories_[rank];
  const auto start = Clock::now();
  // Each side writes before it reads, so either that rank sees this or this one sees it arrive.
  status_in(own_).sleeps_for = rank;
  while (!has_arrived(rank)) {
    own_.wait_for_ring(platform::kPollInterval);
    if (has_arrived(rank)) break;
    check_interrupt_();
    const bool is_dead = !theirs.is_creator_alive();
    const bool has_left = status_in(theirs).has_left;
    if (has_arrived(rank)) break;  // It may have done its part just before it went.
    if (is_dead || has_left) {
      fail<Error>("rank {} {} before it finished this all-reduce; its output may say why", rank,
                  is_dead ? "ended" : "gave up");
    }
    if (Clock::now() - start > timeout_) {
      fail<Error>(
          "rank {} did not join this all-reduce within {} s; make the same calls on every "
          "rank, or raise the process group's timeout",
          rank, timeout_.count());
    }
  }
  status_in(own_).sleeps_for = kNone;
}

}  // namespace ds_jit::runtime::collectives

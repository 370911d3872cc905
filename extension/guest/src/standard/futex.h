// Waiting for another thread, for the parts of the library that need less than a mutex's room.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>

namespace ds_jit::extension {

using Word = std::atomic<unsigned>;

// It may return early, so the caller looks again.
inline void wait_while_equal(Word& word, unsigned value) {
  constexpr long kPrivateWait = 128;
  syscall(SYS_futex, &word, kPrivateWait, long{value}, nullptr);
}

inline void wake_waiters(Word& word, long count = INT_MAX) {
  constexpr long kPrivateWake = 129;
  syscall(SYS_futex, &word, kPrivateWake, count);
}

// Zeroed bytes are an open lock.
class SmallLock {
 public:
  bool try_lock() {
    unsigned open = kOpen;
    return state_.compare_exchange_strong(open, kHeld);
  }

  void lock() {
    constexpr int kSpins = 200;
    for (int spin = 0; spin < kSpins; ++spin) {
      if (state_.load(std::memory_order_relaxed) == kOpen && try_lock()) return;
      __builtin_ia32_pause();
    }
    while (state_.exchange(kWanted) != kOpen) wait_while_equal(state_, kWanted);
  }

  void unlock() {
    if (state_.exchange(kOpen) == kWanted) wake_waiters(state_, 1);
  }

 private:
  static constexpr unsigned kOpen = 0, kHeld = 1, kWanted = 2;

  Word state_ = kOpen;
};

}  // namespace ds_jit::extension

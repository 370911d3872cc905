#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace ds_jit::runtime {

// Lets a fork wait until no other thread is loading a kernel. The child would otherwise inherit
// that thread's locks, in the linker, SQLite or the cache, with nobody to release them.
// Counters rather than a shared mutex, which a child cannot unlock.
class ForkGate {
 public:
  class Pass {
   public:
    explicit Pass(ForkGate& gate) : gate_(gate) {
      for (++gate_.inside_; gate_.forks_ > 0; ++gate_.inside_) {
        --gate_.inside_;
        std::this_thread::sleep_for(kPause);
      }
    }
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;
    ~Pass() { --gate_.inside_; }

   private:
    ForkGate& gate_;
  };

  void close() {
    ++forks_;
    while (inside_ > 0) std::this_thread::sleep_for(kPause);
  }
  void open_in_parent() { --forks_; }
  void open_in_child() { forks_ = inside_ = 0; }

 private:
  static constexpr std::chrono::milliseconds kPause{1};

  std::atomic<int> inside_ = 0;
  std::atomic<int> forks_ = 0;
};

}  // namespace ds_jit::runtime

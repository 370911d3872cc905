#include "platform/fork_guard.h"

#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

namespace ds_jit::platform {
namespace {

// Counters rather than a shared mutex, which a child could not unlock.
std::atomic<int> guarded_threads = 0;
std::atomic<int> forks_waiting = 0;
thread_local int own_guards = 0;

void sleep_briefly() { std::this_thread::sleep_for(std::chrono::milliseconds(1)); }

void enter() {
  for (++guarded_threads; forks_waiting > 0; ++guarded_threads) {
    --guarded_threads;
    sleep_briefly();
  }
}

int this_thread_if_guarded() { return own_guards > 0 ? 1 : 0; }

}  // namespace

ForkGuard::ForkGuard() {
  if (own_guards++ == 0) enter();
}

ForkGuard::~ForkGuard() {
  if (--own_guards == 0) --guarded_threads;
}

ForkGuard::Suspension::Suspension() : guards_(std::exchange(own_guards, 0)) {
  if (guards_ > 0) --guarded_threads;
}

ForkGuard::Suspension::~Suspension() {
  if (guards_ > 0) enter();
  own_guards = guards_;
}

void ForkGuard::before_fork() {
  ++forks_waiting;
  while (guarded_threads > this_thread_if_guarded()) sleep_briefly();
}

void ForkGuard::after_fork_in_parent() { --forks_waiting; }

void ForkGuard::after_fork_in_child() {
  forks_waiting = 0;
  guarded_threads = this_thread_if_guarded();
}

}  // namespace ds_jit::platform

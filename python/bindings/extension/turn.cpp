#include "python/bindings/extension/turn.h"

#include <thread>

#include "extension/load/system.h"
#include "platform/process.h"
#include "python/bindings/core/threads.h"
#include "python/bindings/extension/imports.h"
#include "python/bindings/extension/values.h"

namespace ds_jit::python::extension {
namespace {

thread_local int own_turns = 0;
int forks_at_last_turn = 0;

}  // namespace

// A new process has none of its parent's other threads.
void KeptTurn::forget_a_parents_threads() {
  if (std::exchange(forks_at_last_turn, platform::fork_count()) == platform::fork_count()) return;
  keepers_ = own_turns;
  ticket_served_ = next_ticket_;
}

KeptTurn::KeptTurn() {
  forget_a_parents_threads();
  ++own_turns;
  keepers_.store(keepers_ + 1, std::memory_order_relaxed);
}

KeptTurn::~KeptTurn() {
  --own_turns;
  if (!has_waiters()) {
    keepers_.store(keepers_ - 1, std::memory_order_relaxed);
  } else if (--keepers_ == 0) {
    keepers_.notify_all();
  }
}

void KeptTurn::wait_slowly() {
  // A keeper may be waiting for the extension's own threads.
  if (own_turns > 0 || ds_jit::extension::system::is_helping()) return;
  forget_a_parents_threads();
  const unsigned ticket = next_ticket_++;
  while (keepers_ != 0 || ticket_served_ != ticket) {
    without_gil([keepers = keepers_.load()] {
      keepers != 0 ? keepers_.wait(keepers) : std::this_thread::yield();
    });
  }
  ++ticket_served_;
}

void while_waiting(Work work, void* context) {
  if (Py_IsInitialized() == 0 || PyGILState_Check() == 0) return work(context);
  const KeptTurn turn;
  const GilNote released(false);
  without_gil([&] { work(context); });
}

}  // namespace ds_jit::python::extension

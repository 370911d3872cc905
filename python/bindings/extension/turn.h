// Keeps other Python threads out of extensions while one has lent the GIL. In torch's build it
// would have kept it, and sources rely on that to guard their static variables.
#pragma once

#include <atomic>
#include <optional>

#include "python/bindings/extension/values.h"

namespace ds_jit::python::extension {

// The thread holds the GIL when it makes one, and again when it destroys it.
class KeptTurn {
 public:
  KeptTurn();
  KeptTurn(const KeptTurn&) = delete;
  KeptTurn& operator=(const KeptTurn&) = delete;
  ~KeptTurn();

  // For where Python enters an extension, with the GIL.
  static void wait_for_others() {
    if (keepers_ != 0 || has_waiters()) wait_slowly();
  }

 private:
  static bool has_waiters() { return next_ticket_ != ticket_served_; }
  static void forget_a_parents_threads();
  static void wait_slowly();

  // It only changes under the GIL, and is atomic so that a waiter can sleep on it.
  static inline std::atomic<int> keepers_ = 0;
  // Threads enter in order of arrival, or one that calls in a loop would keep the others out. The
  // GIL guards these.
  static inline unsigned next_ticket_ = 0, ticket_served_ = 0;
};

// For work during which the GIL may be dropped, in a thread that may or may not have it.
class TurnIfGilHeld {
 public:
  TurnIfGilHeld() {
    if (GilNote::is_known_held) turn_.emplace();
  }

 private:
  std::optional<KeptTurn> turn_;
};

}  // namespace ds_jit::python::extension

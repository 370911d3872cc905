#include <sched.h>

#include "platform/affinity.h"

namespace ds_jit::platform {

Affinity Affinity::of_this_thread() {
  Affinity affinity;
  auto* const set = reinterpret_cast<cpu_set_t*>(affinity.words_.data());
  return ::sched_getaffinity(0, sizeof(words_), set) == 0 ? affinity : Affinity();
}

void Affinity::apply_to_this_thread() const {
  ::sched_setaffinity(0, sizeof(words_), reinterpret_cast<const cpu_set_t*>(words_.data()));
}

int current_core() { return ::sched_getcpu(); }

}  // namespace ds_jit::platform

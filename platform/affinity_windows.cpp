#include "platform/affinity.h"
#include "platform/handle_windows.h"

namespace ds_jit::platform {

Affinity Affinity::of_this_thread() {
  Affinity affinity;
  GROUP_AFFINITY group{};
  if (::GetThreadGroupAffinity(::GetCurrentThread(), &group) != 0 &&
      group.Group < affinity.words_.size()) {
    affinity.words_[group.Group] = group.Mask;
  }
  return affinity;
}

void Affinity::apply_to_this_thread() const {
  for (size_t index = 0; index < words_.size(); ++index) {
    if (words_[index] == 0) continue;
    GROUP_AFFINITY group{};
    group.Mask = words_[index];
    group.Group = static_cast<WORD>(index);
    ::SetThreadGroupAffinity(::GetCurrentThread(), &group, nullptr);
  }
}

int current_core() {
  constexpr int kCoresPerGroup = 64;
  PROCESSOR_NUMBER core{};
  ::GetCurrentProcessorNumberEx(&core);
  return (core.Group * kCoresPerGroup) + core.Number;
}

}  // namespace ds_jit::platform

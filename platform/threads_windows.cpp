#include <utility>

#include "platform/handle_windows.h"
#include "platform/threads.h"

namespace ds_jit::platform {

std::error_code start_thread(size_t stack_bytes, std::function<void()> work) {
  using Work = std::function<void()>;
  const auto run = [](void* owned) -> DWORD {
    (*std::unique_ptr<Work>(static_cast<Work*>(owned)))();
    return 0;
  };
  auto owned = std::make_unique<Work>(std::move(work));
  const Handle thread(::CreateThread(nullptr, stack_bytes, run, owned.get(),
                                     STACK_SIZE_PARAM_IS_A_RESERVATION, nullptr));
  if (!thread) return last_error().code();
  std::ignore = owned.release();
  return {};
}

StackBounds find_stack() {
  StackBounds stack;
  ::GetCurrentThreadStackLimits(&stack.low, &stack.high);
  return stack;
}

ThreadValue::ThreadValue(void (*at_end)(void*)) : key_(::FlsAlloc(at_end)) {}

void ThreadValue::set(void* value) const { ::FlsSetValue(key_, value); }

}  // namespace ds_jit::platform

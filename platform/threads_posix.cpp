#include <pthread.h>

#include <memory>
#include <utility>

#include "platform/threads.h"

namespace ds_jit::platform {

std::error_code start_thread(size_t stack_bytes, std::function<void()> work) {
  using Work = std::function<void()>;
  const auto run = [](void* owned) -> void* {
    (*std::unique_ptr<Work>(static_cast<Work*>(owned)))();
    return nullptr;
  };
  auto* const owned = new Work(std::move(work));
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes, stack_bytes);
  ::pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t thread{};
  const int error = ::pthread_create(&thread, &attributes, run, owned);
  ::pthread_attr_destroy(&attributes);
  if (error != 0) delete owned;
  return {error, std::generic_category()};
}

StackBounds find_stack() {
  pthread_attr_t attributes;
  if (::pthread_getattr_np(::pthread_self(), &attributes) != 0) return {};
  void* start = nullptr;
  size_t bytes = 0;
  ::pthread_attr_getstack(&attributes, &start, &bytes);
  ::pthread_attr_destroy(&attributes);
  const auto low = reinterpret_cast<std::uintptr_t>(start);
  return {low, low + bytes};
}

ThreadValue::ThreadValue(void (*at_end)(void*)) { ::pthread_key_create(&key_, at_end); }

void ThreadValue::set(void* value) const { ::pthread_setspecific(key_, value); }

}  // namespace ds_jit::platform

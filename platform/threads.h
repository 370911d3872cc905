// Starts threads, measures their stacks, and keeps a value for each until it ends.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <system_error>

namespace ds_jit::platform {

// Nothing waits for the thread. `work` must not throw.
std::error_code start_thread(size_t stack_bytes, std::function<void()> work);

// The lowest address of this thread's stack, and the one past its highest. Both are 0 if unknown.
struct StackBounds {
  std::uintptr_t low = 0, high = 0;
};
StackBounds find_stack();

// It is 0 on a stack that the system does not know of, such as a coroutine's.
inline size_t stack_left() {
  static thread_local const StackBounds stack = find_stack();
  const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  return here > stack.low && here < stack.high ? here - stack.low : 0;
}

// Waits for the thread. Throws std::system_error if it cannot be started.
inline void run_with_stack(size_t bytes, const std::function<void()>& work) {
  const auto done = std::make_shared<std::promise<void>>();
  const std::future<void> end = done->get_future();
  const std::error_code error = start_thread(bytes, [&work, done] { work(), done->set_value(); });
  if (error) throw std::system_error(error);
  end.wait();
}

// A pointer for each thread, which starts as null.
class ThreadValue {
 public:
  // `at_end` is given each value that is not null when its thread ends. The object must never be
  // destroyed.
  explicit ThreadValue(void (*at_end)(void*));

  void set(void* value) const;

 private:
  unsigned key_ = 0;
};

}  // namespace ds_jit::platform

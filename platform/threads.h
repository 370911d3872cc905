// Starts threads, and keeps a value for each until it ends.
#pragma once

#include <cstddef>
#include <functional>
#include <future>
#include <memory>
#include <system_error>

namespace ds_jit::platform {

// Nothing waits for the thread. `work` must not throw.
std::error_code start_thread(size_t stack_bytes, std::function<void()> work);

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

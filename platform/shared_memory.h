// Shares memory between the processes of one machine, on Linux and Windows.
#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>

namespace ds_jit::platform {

// The memory has no name in a file system, so it goes with the last process that has it, however
// that process ends. It comes with a doorbell, on which its creator can sleep.
class SharedMemory {
 public:
  // Both throw std::system_error. New memory is zeroed, and `open` refuses the address of memory on
  // another machine.
  static SharedMemory create(size_t bytes);
  static SharedMemory open(const std::string& address, size_t bytes);

  [[nodiscard]] char* data() const { return data_; }  // Aligned to a page.
  [[nodiscard]] const std::string& address() const { return address_; }

  [[nodiscard]] bool is_creator_alive() const;

  // A ring that nobody is waiting for ends the next wait. A wait may also end for no reason.
  void ring() const;
  void wait_for_ring(std::chrono::milliseconds longest) const;

 private:
  struct Handles;

  std::shared_ptr<Handles> handles_;
  char* data_ = nullptr;
  std::string address_;
};

// Tells the core that this thread is spinning.
inline void relax_cpu() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

}  // namespace ds_jit::platform

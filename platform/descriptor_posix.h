// A POSIX file descriptor that closes itself.
#pragma once

#include <unistd.h>

#include <system_error>
#include <utility>

namespace ds_jit::platform {

[[noreturn]] inline void fail_with(int code) {
  throw std::system_error(code, std::generic_category());
}

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { reset(); }

  [[nodiscard]] int get() const { return number_; }
  int reset(int number = -1) {
    const int old = std::exchange(number_, number);
    return old < 0 ? 0 : ::close(old);
  }

 private:
  int number_;
};

}  // namespace ds_jit::platform

#include "extension/load/system.h"

#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <thread>

namespace ds_jit::extension::system {

void* allocate(Integer bytes) noexcept { return std::malloc(bytes); }

void deallocate(void* memory) noexcept { std::free(memory); }

void* thread_block() noexcept {
  thread_local std::array<void*, abi::kThreadBlockBytes / sizeof(void*)> block{};
  return static_cast<void*>(block.data());
}

void write(int descriptor, const char* text, Integer bytes) noexcept {
  std::FILE* const stream = descriptor == 1 ? stdout : stderr;
  std::ignore = std::fwrite(text, 1, bytes, stream);
  std::ignore = std::fflush(stream);
}

Integer nanoseconds(bool steady) noexcept {
  using namespace std::chrono;
  const std::chrono::nanoseconds now =
      steady ? steady_clock::now().time_since_epoch() : system_clock::now().time_since_epoch();
  return now.count();
}

void sleep(Integer nanoseconds) noexcept {
  if (nanoseconds == 0) std::this_thread::yield();
  std::this_thread::sleep_for(std::chrono::nanoseconds(nanoseconds));
}

unsigned entropy() noexcept { return std::random_device()(); }

}  // namespace ds_jit::extension::system

// Reads and sets the cores on which a thread may run, on Linux and Windows.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace ds_jit::platform {

class Affinity {
 public:
  // It has no cores if the system will not tell.
  static Affinity of_this_thread();

  [[nodiscard]] int cores() const {
    int count = 0;
    for (const std::uint64_t word : words_) count += word == 0 ? 0 : std::popcount(word);
    return count;
  }

  // A refusal is ignored, since a thread on other cores still does its work.
  void apply_to_this_thread() const;

  bool operator==(const Affinity&) const = default;

 private:
  // One bit for each core. On Windows, each word is a processor group.
  std::array<std::uint64_t, 64> words_{};
};

// The core on which this thread runs at the moment.
int current_core();

}  // namespace ds_jit::platform

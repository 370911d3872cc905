// Lets the ranks of one machine hand each other buffers through shared memory, in rounds.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "jit/signature.h"
#include "platform/process.h"
#include "platform/shared_memory.h"

namespace ds_jit::runtime::collectives {

// In each round, every rank fills its outbox, calls finish_round, and reads the others' buffers.
// A rank has two buffers and alternates between them, so one barrier in a round is enough.
class Exchange {
 public:
  using Seconds = std::chrono::duration<double>;
  using CheckInterrupt = std::function<void()>;  // Throws to end a wait.

  // The tensor that a round belongs to. The ranks must agree on it.
  struct Subject {
    std::int64_t length;
    DType dtype;
    size_t group;  // A hash of the process group's name.
    bool operator==(const Subject&) const = default;
  };

  // This and `connect` throw UnavailableError if the memory cannot be shared.
  Exchange(int rank, int threads, Seconds timeout, CheckInterrupt check_interrupt);
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange() { leave(); }

  [[nodiscard]] const std::string& address() const { return own_.address(); }
  void connect(const std::vector<std::string>& addresses);  // Those of all ranks, in order.

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int ranks() const { return static_cast<int>(memories_.size()); }
  [[nodiscard]] std::int64_t buffer_bytes() const { return buffer_bytes_; }  // The same on all.

  // Throws Error unless this process is connected and has not left.
  void require_connected() const;

  [[nodiscard]] char* outbox() const { return buffer(own_, round_ + 1); }
  // Waits for every rank. Throws Error if one has died, has left, is too late or disagrees.
  void finish_round(const Subject& subject);
  // A rank may answer by writing there. The sender can read that once the next round is finished.
  [[nodiscard]] char* received_from(int rank) const { return buffer(memories_[rank], round_); }

  // Ends the exchange for good. The other ranks then raise instead of waiting for this one.
  void leave();

 private:
  static char* buffer(const platform::SharedMemory& memory, std::uint64_t round);
  [[nodiscard]] bool has_arrived(int rank) const;
  [[nodiscard]] bool spin_for(int rank) const;
  void sleep_for(int rank) const;

  int rank_;
  Seconds timeout_;
  CheckInterrupt check_interrupt_;
  std::uint64_t process_ = platform::process_id();
  platform::SharedMemory own_;
  std::vector<platform::SharedMemory> memories_;
  std::int64_t buffer_bytes_ = 0;
  std::uint64_t round_ = 0;
};

}  // namespace ds_jit::runtime::collectives

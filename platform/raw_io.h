// Reads and writes large files at given offsets, with buffered or direct I/O. Failures throw
// std::system_error.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <system_error>
#include <vector>

namespace ds_jit::platform {

enum class Direction : std::uint8_t { kRead, kWrite };
enum class Caching : std::uint8_t { kBuffered, kDirect };

class RawFile {
 public:
  // For writing, creates the file if need be, private to the user, and never truncates it.
  RawFile(const std::filesystem::path& path, Direction direction, Caching caching);
  RawFile(const RawFile&) = delete;
  RawFile& operator=(const RawFile&) = delete;
  ~RawFile();

  [[nodiscard]] std::intptr_t handle() const { return handle_; }
  [[nodiscard]] Direction direction() const { return direction_; }
  [[nodiscard]] std::uint64_t size() const;

  // Preallocates the range, if the file system supports that. Otherwise writes that lengthen a file
  // would run one at a time.
  void reserve(std::uint64_t offset, std::uint64_t bytes) const;

  // Reads or writes a buffered file. It may transfer fewer bytes than requested, and transfers none
  // at the end of the file.
  [[nodiscard]] size_t transfer(std::span<char> memory, std::uint64_t offset) const;

 private:
  std::intptr_t handle_;
  Direction direction_;
};

// A path that opens the file behind a descriptor, or on Windows a handle.
std::filesystem::path path_of_open_file(std::intptr_t handle);

// Runs direct I/O requests concurrently. Only one thread may use a queue.
class IoQueue {
 public:
  struct Completion {
    int slot;
    size_t bytes;
    std::error_code error;
  };

  explicit IoQueue(int slots);
  ~IoQueue();

  // A failure is reported by `wait`, as a completion with an error.
  void start(int slot, const RawFile& file, std::span<char> memory, std::uint64_t offset);

  // Returns at least one completion, and never throws. A request must be in flight. A completion
  // may report fewer bytes than were requested.
  std::vector<Completion> wait();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Whether a direct transfer failed only because the file system does not support it.
bool is_refusal_of_direct_io(const std::error_code& error);

// These take pages from allocate_pages. prefer_huge_pages is only a hint, and lock_pages fails
// beyond the user's limit on locked memory.
void prefer_huge_pages(std::span<char> pages);
std::error_code lock_pages(std::span<char> pages);
void unlock_pages(std::span<char> pages);

}  // namespace ds_jit::platform

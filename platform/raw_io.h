#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <system_error>
#include <vector>

// Reading and writing large files at given offsets. Failures throw std::system_error.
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

  // Where the file system can: writes that lengthen a file would otherwise go one at a time.
  void reserve(std::uint64_t offset, std::uint64_t bytes) const;

  // For a buffered file. May move fewer bytes, and none at the end of the file.
  [[nodiscard]] size_t transfer(std::span<char> memory, std::uint64_t offset) const;

 private:
  std::intptr_t handle_;
  Direction direction_;
};

// A path that opens the file behind a descriptor, or on Windows a handle.
std::filesystem::path path_of_open_file(std::intptr_t handle);

// Transfers of direct files that run side by side. For one thread.
class IoQueue {
 public:
  struct Completion {
    int slot;
    size_t bytes;
    std::error_code error;
  };

  explicit IoQueue(int slots);
  ~IoQueue();

  // Any failure comes as a completion.
  void start(int slot, const RawFile& file, std::span<char> memory, std::uint64_t offset);

  // Gives at least one, and never throws; something must have been started. A completion may have
  // moved fewer bytes than were asked for.
  std::vector<Completion> wait();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Whether a direct transfer failed only because the file system does not take it so.
bool is_refusal_of_direct_io(const std::error_code& error);

// For pages from allocate_pages. The first is only a hint; the second fails past the user's limit.
void prefer_huge_pages(std::span<char> pages);
std::error_code lock_pages(std::span<char> pages);
void unlock_pages(std::span<char> pages);

}  // namespace ds_jit::platform

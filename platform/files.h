// Provides the file operations that std::filesystem lacks, on Linux and Windows.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "base/format.h"

namespace ds_jit::platform {

using Clock = std::chrono::system_clock;

struct FileInfo {
  bool is_file = false;
  bool is_directory = false;
  bool owned_by_user = false;
  std::filesystem::perms permissions{};
  std::uint64_t size = 0;
  Clock::time_point modified;
  Clock::time_point last_used;  // The later of the last read and the last write.
};

// The absolute path, in a form that works even where it or a cache's files below it exceed Windows'
// usual 260 characters. Not std::filesystem::absolute, which mangles such forms and network paths.
std::filesystem::path reachable(const std::filesystem::path& path);

// Throws std::filesystem::filesystem_error. On Windows it waits briefly for a reader or a virus
// scanner that has either file open.
void rename_replacing(const std::filesystem::path& from, const std::filesystem::path& to);

// Follows symbolic links. Returns nullopt if the file cannot be reached.
std::optional<FileInfo> file_info(const std::filesystem::path& path);

// Sets the time of the last read, if the file is the user's.
void set_last_read(const std::filesystem::path& path, Clock::time_point time);

// The names that start with `prefix`, sorted; none if the directory cannot be read. Several times
// faster than std::filesystem, which builds a path for every name.
std::vector<std::string> list_directory(const std::filesystem::path& path,
                                        std::string_view prefix = "");

// Does nothing if `to` exists or the rename fails. A plain rename would replace an empty directory
// in which another process is creating a file.
void rename_if_absent(const std::filesystem::path& from, const std::filesystem::path& to);

// Returns sixteen random hexadecimal digits. A process ID would not do, since processes in
// different containers can have the same one.
inline std::string unique_name() {
  std::random_device random;
  return format_text("{:08x}{:08x}", random(), random());
}

enum class Durability : std::uint8_t { kBuffered, kSynced };

// Throws std::system_error, also if the file exists. The umask applies only without `permissions`.
void write_new_file(const std::filesystem::path& path, std::string_view bytes,
                    std::optional<std::filesystem::perms> permissions, Durability durability);

// True for an exhausted quota too.
// Nothing if it cannot be read.
inline std::optional<std::string> read_file(const std::filesystem::path& path) {
  const auto info = file_info(path);
  std::string bytes(info ? info->size : 0, '\0');
  std::ifstream stream(reachable(path), std::ios::binary);
  if (!stream.read(bytes.data(), std::ssize(bytes))) return std::nullopt;
  return bytes;
}

bool is_disk_full(const std::error_code& error);

// An advisory lock, which the system releases if its holder dies. The file is created on demand
// and removed on release.
class FileLock {
 public:
  enum class Outcome : std::uint8_t { kAcquired, kBusy, kUnsupported };

  FileLock(std::filesystem::path path, std::filesystem::perms permissions);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

  Outcome try_acquire();

 private:
  std::filesystem::path path_;
  std::intptr_t handle_ = -1;
  bool held_ = false;
};

}  // namespace ds_jit::platform

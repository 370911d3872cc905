// Linux's system calls for files, on Windows. A descriptor is one of the C runtime's, as Python's
// are. Each call returns what the kernel would on success, and throws Failure otherwise.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "platform/handle_windows.h"

namespace ds_jit::platform::as_linux {

// Linux's numbers.
enum class Failure : std::uint8_t {
  kNoSuchFile = 2,
  kInputOutput = 5,
  kBadDescriptor = 9,
  kTryAgain = 11,
  kNoMemory = 12,
  kDenied = 13,
  kExists = 17,
  kOtherDevice = 18,
  kNotADirectory = 20,
  kIsADirectory = 21,
  kInvalid = 22,
  kTooManyFiles = 24,
  kNotATerminal = 25,
  kNoSpace = 28,
  kNotSeekable = 29,
  kBrokenPipe = 32,
  kOutOfRange = 34,
  kNameTooLong = 36,
  kNoSuchCall = 38,
  kNotEmpty = 39,
  kIsALink = 40,
  kTimedOut = 110,
};

struct Time {
  static Time from_ticks(std::int64_t ticks);  // Of 100 ns.
  static Time from_file_time(std::int64_t ticks);

  std::int64_t seconds, nanoseconds;
};

struct Status;  // struct stat.

struct Piece {  // struct iovec.
  char* start;
  size_t bytes;
};

// A path that may be relative to an open directory. With no path, it is the open file itself.
struct Place {
  static constexpr int kWorkingDirectory = -100;

  const char* path;
  int directory = kWorkingDirectory;
};

// Throws the last system call's error unless it has succeeded.
void require(bool has_succeeded);

std::wstring widen(std::string_view text);
std::string narrow(std::wstring_view text);
HANDLE handle_of(int descriptor);

int open(Place place, int flags, int mode);
void close(int descriptor);
int duplicate(int descriptor, int onto = -1);
std::int64_t read(int descriptor, std::span<const Piece> pieces);
std::int64_t write(int descriptor, std::span<const Piece> pieces);
std::int64_t seek(int descriptor, std::int64_t offset, int origin);
void resize(int descriptor, std::int64_t bytes);
void resize(Place place, std::int64_t bytes);
void describe(int descriptor, Status& status);
void describe(Place place, bool follows_link, Status& status);
void check_access(Place place, int mode);
void set_mode(Place place, int mode);
void set_times(Place place, const Time* times);
std::int64_t list(int directory, std::span<char> entries);
void make_directory(Place place);
void remove_directory(Place place);
void remove_file(Place place);
void rename(Place from, Place to);
void change_directory(Place place);

// With forward slashes. Returns the length with the closing zero.
std::int64_t copy_real_path(Place place, std::span<char> result);

}  // namespace ds_jit::platform::as_linux

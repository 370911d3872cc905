#include <io.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <mutex>
#include <new>
#include <random>
#include <set>
#include <thread>

#include "platform/linux_calls.h"
#include "platform/linux_files_windows.h"

// MinGW's headers lack it.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" __declspec(dllimport) _invalid_parameter_handler
    _set_thread_local_invalid_parameter_handler(_invalid_parameter_handler);
// NOLINTEND(readability-identifier-naming)

namespace ds_jit::platform {
namespace as_linux {
namespace {

// The numbers of x86-64.
// clang-format off
enum class Call : std::int16_t {
  kRead = 0, kWrite = 1, kOpen = 2, kClose = 3, kStat = 4, kFstat = 5, kLstat = 6, kLseek = 8,
  kMmap = 9, kMunmap = 11, kIoctl = 16, kPread = 17, kPwrite = 18, kReadv = 19, kWritev = 20,
  kAccess = 21, kSchedYield = 24, kMsync = 26, kMadvise = 28, kDup = 32, kDup2 = 33,
  kNanosleep = 35, kGetpid = 39, kSendfile = 40, kFcntl = 72, kFsync = 74, kFdatasync = 75,
  kTruncate = 76, kFtruncate = 77, kGetcwd = 79, kChdir = 80, kRename = 82, kMkdir = 83,
  kRmdir = 84, kUnlink = 87, kChmod = 90, kFchmod = 91, kSysinfo = 99, kGettid = 186, kFutex = 202,
  kGetdents = 217, kFadvise = 221, kClockGettime = 228, kClockGetres = 229, kClockNanosleep = 230,
  kOpenat = 257, kFstatat = 262, kUnlinkat = 263, kFchmodat = 268, kUtimensat = 280,
  kGetrandom = 318,
};
// clang-format on

// Converts to the type of whichever parameter it is given for.
struct Word {
  template <class Value>
  operator Value() const  // NOLINT(google-explicit-constructor)
    requires std::is_pointer_v<Value> || std::is_integral_v<Value>
  {
    if constexpr (std::is_pointer_v<Value>) {
      return reinterpret_cast<Value>(bits);
    } else {
      return static_cast<Value>(bits);
    }
  }

  template <class Item>
  [[nodiscard]] std::span<Item> items(Word count) const {
    return {reinterpret_cast<Item*>(bits), static_cast<size_t>(count.bits)};
  }

  template <class Item>
  [[nodiscard]] Item& item() const {
    return *reinterpret_cast<Item*>(bits);
  }

  long long bits;
};

std::chrono::nanoseconds duration_of(Time time) {
  constexpr std::int64_t kCentury = 3'155'760'000;  // Much more would overflow.
  return std::chrono::seconds(std::min(time.seconds, kCentury)) +
         std::chrono::nanoseconds(time.nanoseconds);
}

Time read_clock(int clock) {
  enum : std::uint8_t { kRealTime = 0, kProcessTime = 2, kThreadTime = 3, kCoarseRealTime = 5 };
  const auto ticks_of = [](FILETIME time) {
    return (std::int64_t{time.dwHighDateTime} << 32) | time.dwLowDateTime;
  };
  FILETIME other{};
  FILETIME kernel{};
  FILETIME user{};
  switch (clock) {
    case kRealTime:
    case kCoarseRealTime:
      ::GetSystemTimePreciseAsFileTime(&other);
      return Time::from_file_time(ticks_of(other));
    case kProcessTime:
      ::GetProcessTimes(::GetCurrentProcess(), &other, &other, &kernel, &user);
      return Time::from_ticks(ticks_of(kernel) + ticks_of(user));
    case kThreadTime:
      ::GetThreadTimes(::GetCurrentThread(), &other, &other, &kernel, &user);
      return Time::from_ticks(ticks_of(kernel) + ticks_of(user));
    default:
      const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
      return Time::from_ticks(now.count() / 100);
  }
}

DWORD milliseconds_of(std::chrono::nanoseconds duration) {
  const auto whole = std::chrono::ceil<std::chrono::milliseconds>(duration).count();
  return static_cast<DWORD>(std::clamp<std::int64_t>(whole, 0, INFINITE - 1));
}

// Windows may end a wait up to a tick early, and Linux never does.
template <class Wait>
bool wait_for(std::chrono::nanoseconds duration, const Wait& is_woken_within) {
  using Clock = std::chrono::steady_clock;
  for (const auto end = Clock::now() + duration; Clock::now() < end;) {
    if (is_woken_within(milliseconds_of(end - Clock::now()))) return true;
  }
  return false;
}

void sleep(std::chrono::nanoseconds duration) {
  wait_for(duration, [](DWORD milliseconds) { return ::Sleep(milliseconds), false; });
}

void futex(int* word, int operation, int value, const Time* timeout) {
  enum : std::uint8_t { kWait = 0, kWake = 1, kRequeue = 3, kPrivate = 128 };
  const auto wait = [&](DWORD milliseconds) {
    return ::WaitOnAddress(word, &value, sizeof(value), milliseconds) != 0;
  };
  switch (operation & ~kPrivate) {
    case kWait:
      if (timeout == nullptr) return require(wait(INFINITE));
      if (!wait_for(duration_of(*timeout), wait)) throw Failure::kTimedOut;
      return;
    case kWake:
      return value == 1 ? ::WakeByAddressSingle(word) : ::WakeByAddressAll(word);
    case kRequeue:  // The waiters then queue for the other word by themselves.
      return ::WakeByAddressAll(word);
    default:
      throw Failure::kNoSuchCall;
  }
}

constexpr std::int64_t kViewAlignment = 1 << 16;

char* map(size_t bytes, int protection, int flags, int descriptor, std::int64_t offset) {
  enum : std::uint8_t { kWritable = 2, kExecutable = 4 };
  enum : std::uint8_t { kShared = 1, kFixed = 0x10, kAnonymous = 0x20 };
  if ((flags & kFixed) != 0 || (protection & kExecutable) != 0) throw Failure::kInvalid;
  if ((flags & kAnonymous) != 0) {
    void* pages = ::VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
    require(pages != nullptr);
    return static_cast<char*>(pages);
  }
  const bool writes = (protection & kWritable) != 0;
  const bool changes_file = writes && (flags & kShared) != 0;
  LARGE_INTEGER size{};
  require(::GetFileSizeEx(handle_of(descriptor), &size) != 0);
  const Handle mapping(::CreateFileMappingW(handle_of(descriptor), nullptr,
                                            changes_file ? PAGE_READWRITE : PAGE_WRITECOPY, 0, 0,
                                            nullptr));
  require(mapping != nullptr);
  const std::int64_t start = offset - (offset % kViewAlignment);
  const auto end = std::min<std::int64_t>(offset + static_cast<std::int64_t>(bytes), size.QuadPart);
  const DWORD for_writing = changes_file ? FILE_MAP_WRITE : FILE_MAP_COPY;
  void* view = ::MapViewOfFile(mapping.get(), writes ? for_writing : FILE_MAP_READ, start >> 32,
                               static_cast<DWORD>(start), end - start);
  require(view != nullptr);
  return static_cast<char*>(view) + (offset - start);
}

// Windows frees only whole mappings, so a part stays as it is.
void unmap(char* start, size_t bytes) {
  MEMORY_BASIC_INFORMATION region{};
  require(::VirtualQuery(start, &region, sizeof(region)) != 0);
  const bool is_view = region.Type == MEM_MAPPED;
  void* const base = region.AllocationBase;
  const bool is_first = start - static_cast<char*>(base) < (is_view ? kViewAlignment : 1);
  require(::VirtualQuery(start + ((bytes + 4095) & ~size_t{4095}), &region, sizeof(region)) != 0);
  if (!is_first || region.AllocationBase == base) return;
  require((is_view ? ::UnmapViewOfFile(base) : ::VirtualFree(base, 0, MEM_RELEASE)) != 0);
}

// The position is put back afterwards, so these exclude each other.
std::int64_t at_offset(decltype(read)* transfer, int descriptor, Piece piece, std::int64_t offset) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  const std::int64_t before = seek(descriptor, 0, SEEK_CUR);
  seek(descriptor, offset, SEEK_SET);
  const std::int64_t bytes = transfer(descriptor, {&piece, 1});
  seek(descriptor, before, SEEK_SET);
  return bytes;
}

void describe_memory(std::span<std::uint64_t, 14> info) {  // struct sysinfo.
  MEMORYSTATUSEX memory{.dwLength = sizeof(memory)};
  require(::GlobalMemoryStatusEx(&memory) != 0);
  std::ranges::fill(info, 0);
  info[0] = ::GetTickCount64() / 1000;
  info[4] = memory.ullTotalPhys;
  info[5] = memory.ullAvailPhys;
  info[13] = 1;  // The unit.
}

std::int64_t fill_randomly(std::span<char> bytes) {
  std::random_device random;
  for (char& each : bytes) each = static_cast<char>(random());
  return std::ssize(bytes);
}

// What a descriptor's flags would change is decided when it is opened.
std::int64_t control(int descriptor, int command) {
  enum : std::uint8_t { kDuplicate, kGetOwnFlags, kSetOwnFlags, kGetFlags, kSetFlags };
  constexpr int kReadWrite = 2;
  handle_of(descriptor);
  if (command > kSetFlags) throw Failure::kInvalid;
  if (command == kDuplicate) return duplicate(descriptor);
  return command == kGetFlags ? kReadWrite : 0;
}

// NOLINTNEXTLINE(readability-function-size): one line for each call.
std::int64_t perform(Call call, Word a, Word b, Word c, Word d, Word e, Word f) {
  constexpr int kNoFollow = 0x100;
  constexpr int kRemoveDirectory = 0x200;
  constexpr int kAbsoluteTime = 1;
  const Piece piece{b, c};
  // clang-format off
  switch (call) {
    case Call::kOpen: return open({a}, b, c);
    case Call::kOpenat: return open({b, a}, c, d);
    case Call::kClose: close(a); return 0;
    case Call::kDup: return duplicate(a);
    case Call::kDup2: return duplicate(a, b);
    case Call::kFcntl: return control(a, b);
    case Call::kRead: return read(a, {&piece, 1});
    case Call::kWrite: return write(a, {&piece, 1});
    case Call::kReadv: return read(a, b.items<const Piece>(c));
    case Call::kWritev: return write(a, b.items<const Piece>(c));
    case Call::kPread: return at_offset(read, a, piece, d);
    case Call::kPwrite: return at_offset(write, a, piece, d);
    case Call::kLseek: return seek(a, b, c);
    case Call::kFtruncate: resize(a, b); return 0;
    case Call::kTruncate: resize(Place{a}, b); return 0;
    case Call::kFsync:
    case Call::kFdatasync: require(::FlushFileBuffers(handle_of(a)) != 0); return 0;
    case Call::kIoctl: throw Failure::kNotATerminal;
    case Call::kSendfile: throw Failure::kInvalid;  // Callers then copy by themselves.
    case Call::kStat: describe({a}, true, b.item<Status>()); return 0;
    case Call::kLstat: describe({a}, false, b.item<Status>()); return 0;
    case Call::kFstat: describe(a, b.item<Status>()); return 0;
    case Call::kFstatat: describe({b, a}, (d.bits & kNoFollow) == 0, c.item<Status>()); return 0;
    case Call::kAccess: check_access({a}, b); return 0;
    case Call::kChmod: set_mode({a}, b); return 0;
    case Call::kFchmod: set_mode({nullptr, a}, b); return 0;
    case Call::kFchmodat: set_mode({b, a}, c); return 0;
    case Call::kUtimensat: set_times({b, a}, c); return 0;
    case Call::kGetdents: return list(a, b.items<char>(c));
    case Call::kMkdir: make_directory({a}); return 0;
    case Call::kRmdir: remove_directory({a}); return 0;
    case Call::kUnlink: remove_file({a}); return 0;
    case Call::kUnlinkat:
      ((c.bits & kRemoveDirectory) != 0 ? remove_directory : remove_file)({b, a});
      return 0;
    case Call::kRename: rename({a}, {b}); return 0;
    case Call::kChdir: change_directory({a}); return 0;
    case Call::kGetcwd: return copy_real_path({"."}, a.items<char>(b));
    case Call::kMmap: return reinterpret_cast<std::intptr_t>(map(b, c, d, e, f));
    case Call::kMunmap: unmap(a, b); return 0;
    case Call::kMsync: require(::FlushViewOfFile(a, b) != 0); return 0;
    case Call::kMadvise: if (c.bits == 4) throw Failure::kInvalid; return 0;  // 4 clears the pages.
    case Call::kFadvise: return 0;
    case Call::kSysinfo: describe_memory(a.item<std::array<std::uint64_t, 14>>()); return 0;
    case Call::kGetrandom: return fill_randomly(a.items<char>(b));
    case Call::kGetpid: return ::GetCurrentProcessId();
    case Call::kGettid: return ::GetCurrentThreadId();
    case Call::kFutex: futex(a, b, c, d); return 0;
    case Call::kSchedYield: ::SwitchToThread(); return 0;
    case Call::kClockGettime: b.item<Time>() = read_clock(a); return 0;
    case Call::kClockGetres: if (b.bits != 0) b.item<Time>() = Time::from_ticks(1); return 0;
    case Call::kNanosleep: sleep(duration_of(a.item<Time>())); return 0;
    case Call::kClockNanosleep:
      sleep(duration_of(c.item<Time>()) - duration_of(b.bits == kAbsoluteTime ? read_clock(a) : Time{}));
      return 0;
  }
  // clang-format on
  throw Failure::kNoSuchCall;
}

// Without a handler, the C runtime ends the process when it is given a closed descriptor.
template <class Work>
std::int64_t as_the_kernel(const Work& work) {
  const auto ignore = [](const wchar_t*, const wchar_t*, const wchar_t*, unsigned, uintptr_t) {};
  const auto before = ::_set_thread_local_invalid_parameter_handler(ignore);
  std::int64_t result = 0;
  try {
    result = work();
  } catch (const Failure failure) {
    result = -static_cast<int>(failure);
  } catch (const std::bad_alloc&) {
    result = -static_cast<int>(Failure::kNoMemory);
  } catch (const std::exception&) {
    result = -static_cast<int>(Failure::kInputOutput);
  }
  ::_set_thread_local_invalid_parameter_handler(before);
  return result;
}

}  // namespace
}  // namespace as_linux

std::int64_t linux_call(std::int64_t number, std::span<const long long, 6> arguments) {
  return as_linux::as_the_kernel([&] {
    return perform(static_cast<as_linux::Call>(number), {arguments[0]}, {arguments[1]},
                   {arguments[2]}, {arguments[3]}, {arguments[4]}, {arguments[5]});
  });
}

std::int64_t resolve_path(const char* path, char* result) {
  constexpr size_t kLongestPath = 4096;
  return as_linux::as_the_kernel(
      [&] { return as_linux::copy_real_path({path}, {result, kLongestPath}); });
}

const char* find_variable(const char* name) {
  static std::mutex mutex;
  static auto& values = *new std::set<std::string>;  // The caller may keep the address for good.
  const std::scoped_lock lock(mutex);
  const wchar_t* value = ::_wgetenv(as_linux::widen(name).c_str());
  return value == nullptr ? nullptr : values.insert(as_linux::narrow(value)).first->c_str();
}

bool change_variable(const char* name, const char* value) {
  return ::_wputenv_s(as_linux::widen(name).c_str(),
                      as_linux::widen(value == nullptr ? "" : value).c_str()) == 0;
}

bool to_local_time(std::time_t time, std::tm& fields, TimeZone& zone) {
  ::_tzset();
  const auto convert = [&]() -> std::int64_t { return ::localtime_s(&fields, &time); };
  if (as_linux::as_the_kernel(convert) != 0) return false;
  std::tm as_universal = fields;
  std::array<wchar_t, 64> name{};
  const size_t length = std::wcsftime(name.data(), name.size(), L"%Z", &fields);
  zone = {::_mkgmtime(&as_universal) - time, as_linux::narrow({name.data(), length})};
  return true;
}

}  // namespace ds_jit::platform

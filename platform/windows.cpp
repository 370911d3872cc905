#define WIN32_LEAN_AND_MEAN
#include <fcntl.h>
#include <io.h>
#include <windows.h>

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <system_error>
#include <thread>
#include <utility>

#include "base/text.h"
#include "platform/environment.h"
#include "platform/files.h"
#include "platform/library.h"
#include "platform/memory.h"
#include "platform/process.h"

namespace ds_jit::platform {
namespace {

namespace fs = std::filesystem;

using Handle = std::unique_ptr<void, decltype([](HANDLE handle) { ::CloseHandle(handle); })>;

constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

std::system_error last_error() {
  return {static_cast<int>(::GetLastError()), std::system_category()};
}

bool write_all(HANDLE file, std::string_view bytes) {
  while (!bytes.empty()) {
    DWORD count = 0;
    const auto size = static_cast<DWORD>(std::min<size_t>(bytes.size(), 1 << 30));
    if (::WriteFile(file, bytes.data(), size, &count, nullptr) == 0) return false;
    bytes.remove_prefix(count);
  }
  return true;
}

void read_all(HANDLE pipe, std::string& received) {
  std::array<char, 16384> buffer;
  DWORD count = 0;
  while (::ReadFile(pipe, buffer.data(), buffer.size(), &count, nullptr) != 0) {
    received.append(buffer.data(), count);
  }
}

struct Pipe {
  Pipe() {
    SECURITY_ATTRIBUTES inheritable{.nLength = sizeof(inheritable), .bInheritHandle = TRUE};
    HANDLE read_end = nullptr;
    HANDLE write_end = nullptr;
    if (::CreatePipe(&read_end, &write_end, &inheritable, 0) == 0) throw last_error();
    read.reset(read_end);
    write.reset(write_end);
  }

  Handle read;
  Handle write;
};

// Quotes so that the child's C runtime splits its command line back into the same text.
std::string quoted(std::string_view argument) {
  std::string result = "\"";
  size_t backslashes = 0;
  for (const char letter : argument) {
    if (letter == '"') result.append(backslashes + 1, '\\');
    backslashes = letter == '\\' ? backslashes + 1 : 0;
    result += letter;
  }
  return result.append(backslashes, '\\') + '"';
}

// The child inherits these three handles only, whatever other threads are starting.
Handle spawn(const fs::path& program, std::vector<std::string> arguments,
             std::array<HANDLE, 3> streams) {
  arguments.insert(arguments.begin(), to_utf8(program));
  std::wstring command_line = path_from_utf8(join(arguments, " ", quoted)).wstring();

  SIZE_T size = 0;
  ::InitializeProcThreadAttributeList(nullptr, 1, 0, &size);
  std::vector<char> attributes(size);
  STARTUPINFOEXW startup{};
  startup.StartupInfo = {.cb = sizeof(startup),
                         .dwFlags = STARTF_USESTDHANDLES,
                         .hStdInput = streams[0],
                         .hStdOutput = streams[1],
                         .hStdError = streams[2]};
  startup.lpAttributeList = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(attributes.data());
  ::InitializeProcThreadAttributeList(startup.lpAttributeList, 1, 0, &size);
  ::UpdateProcThreadAttribute(startup.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                              static_cast<void*>(streams.data()), sizeof(streams), nullptr,
                              nullptr);

  PROCESS_INFORMATION child{};
  const BOOL started = ::CreateProcessW(program.c_str(), command_line.data(), nullptr, nullptr,
                                        TRUE, CREATE_NO_WINDOW | EXTENDED_STARTUPINFO_PRESENT,
                                        nullptr, nullptr, &startup.StartupInfo, &child);
  const std::system_error error = last_error();
  ::DeleteProcThreadAttributeList(startup.lpAttributeList);
  if (started == 0) throw error;
  ::CloseHandle(child.hThread);
  return Handle(child.hProcess);
}

// Limits its memory, keeps a crash from opening a dialog, and ends it with the returned job.
Handle confine(HANDLE process) {
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_PROCESS_MEMORY |
                                            JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION |
                                            JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
  limits.ProcessMemoryLimit = kChildMemoryBytes;
  Handle job(::CreateJobObjectW(nullptr, nullptr));
  ::SetInformationJobObject(job.get(), JobObjectExtendedLimitInformation, &limits, sizeof(limits));
  ::AssignProcessToJobObject(job.get(), process);
  return job;
}

using Ticks = std::chrono::duration<std::int64_t, std::ratio<1, 10'000'000>>;
constexpr std::chrono::seconds kFrom1601To1970{11'644'473'600};

Clock::time_point to_time_point(const FILETIME& time) {
  const Ticks ticks((std::int64_t{time.dwHighDateTime} << 32) | time.dwLowDateTime);
  return Clock::time_point(ticks - kFrom1601To1970);
}

}  // namespace

// Not getenv: Python may use another C runtime, with its own copy of the environment.
std::string environment_variable(const char* name) {
  const std::wstring wide_name = path_from_utf8(name).wstring();
  std::wstring value(32768, L'\0');
  value.resize(::GetEnvironmentVariableW(wide_name.c_str(), value.data(), value.size()));
  return to_utf8(value);
}

fs::path user_cache_directory() { return path_from_utf8(environment_variable("LOCALAPPDATA")); }

fs::path expand_tilde(std::string_view path) {
  const bool in_home = path == "~" || path.starts_with("~/") || path.starts_with("~\\");
  if (!in_home) return path_from_utf8(path);
  return path_from_utf8(environment_variable("USERPROFILE").append(path.substr(1)));
}

char* allocate_pages(size_t bytes) {
  void* pages = ::VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  if (pages == nullptr) throw last_error();
  return static_cast<char*>(pages);
}

void make_executable(char* pages, size_t bytes) {
  DWORD before = 0;
  if (::VirtualProtect(pages, bytes, PAGE_EXECUTE_READ, &before) == 0) throw last_error();
  ::FlushInstructionCache(::GetCurrentProcess(), pages, bytes);
}

void free_pages(char* pages, size_t /*bytes*/) { ::VirtualFree(pages, 0, MEM_RELEASE); }

Library Library::open(const fs::path& path) {
  const DWORD flags =
      path.is_absolute() ? LOAD_WITH_ALTERED_SEARCH_PATH : LOAD_LIBRARY_SEARCH_DEFAULT_DIRS;
  HMODULE handle = ::LoadLibraryExW(path.c_str(), nullptr, flags);
  if (handle == nullptr) fail<UnavailableError>("{}: {}", to_utf8(path), last_error().what());
  return Library(handle);
}

std::optional<Library> Library::if_loaded(const fs::path& name) {
  HMODULE handle = ::GetModuleHandleW(name.c_str());
  if (handle == nullptr) return std::nullopt;
  return Library(handle);
}

void* Library::address_of(const char* name) const {
  return reinterpret_cast<void*>(::GetProcAddress(static_cast<HMODULE>(handle_), name));
}

std::string library_file_name(const std::string& stem) { return stem + ".dll"; }

std::string cuda_library_file_name(std::string_view stem, int major) {
  return std::format("{}64_{}.dll", stem, major);
}

std::string nvrtc_builtins_file_name(int major, int minor) {
  return std::format("nvrtc-builtins64_{}{}.dll", major, minor);
}

ProcessResult run_process(const fs::path& program, const std::vector<std::string>& arguments,
                          std::string_view input, const std::function<bool()>& should_stop) {
  Pipe in;
  Pipe out;
  Pipe err;
  const Handle child = spawn(program, arguments, {in.read.get(), out.write.get(), err.write.get()});
  const Handle job = confine(child.get());
  in.read.reset();
  out.write.reset();
  err.write.reset();

  ProcessResult result;
  bool stopped = false;
  {
    // Anonymous pipes cannot be polled, so each gets a thread.
    const std::jthread writer([&] {
      write_all(in.write.get(), input);
      in.write.reset();
    });
    const std::jthread output_reader([&] { read_all(out.read.get(), result.output); });
    const std::jthread error_reader([&] { read_all(err.read.get(), result.errors); });
    while (!stopped && ::WaitForSingleObject(child.get(), kPollInterval.count()) == WAIT_TIMEOUT) {
      stopped = should_stop();
    }
    if (stopped) ::TerminateProcess(child.get(), 1);
  }
  DWORD status = 1;
  ::GetExitCodeProcess(child.get(), &status);
  using End = ProcessResult::End;
  if (stopped) {
    result.end = End::kStopped;
  } else if (status == 0) {
    result.end = End::kSucceeded;
  } else {
    result.end = status == 1 ? End::kFailed : End::kCrashed;
  }
  return result;
}

void become_child() {
  for (const int stream : {0, 1, 2}) ::_setmode(stream, _O_BINARY);
}

std::uint64_t process_id() { return ::GetCurrentProcessId(); }

bool is_forked() { return false; }

fs::path reachable(const fs::path& path) {
  constexpr size_t kRoomForCacheFiles = 110;
  std::wstring full(::GetFullPathNameW(path.c_str(), 0, nullptr, nullptr), L'\0');
  full.resize(::GetFullPathNameW(path.c_str(), full.size(), full.data(), nullptr));
  if (full.size() + kRoomForCacheFiles < MAX_PATH || full.starts_with(LR"(\\?\)")) return full;
  return full.starts_with(LR"(\\)") ? LR"(\\?\UNC)" + full.substr(1) : LR"(\\?\)" + full;
}

void rename_replacing(const fs::path& from, const fs::path& to) {
  for (DWORD pause = 4; ::MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_REPLACE_EXISTING) == 0;
       pause *= 2) {
    const std::error_code error = last_error().code();
    const bool in_use =
        error.value() == ERROR_ACCESS_DENIED || error.value() == ERROR_SHARING_VIOLATION;
    if (!in_use || pause > 256) throw fs::filesystem_error("rename", from, to, error);
    ::Sleep(pause);
  }
}

// Access follows inherited ACLs here, so every file reads as the user's own.
std::optional<FileInfo> file_info(const fs::path& path) {
  WIN32_FILE_ATTRIBUTE_DATA data;
  if (::GetFileAttributesExW(reachable(path).c_str(), GetFileExInfoStandard, &data) == 0)
    return std::nullopt;
  const bool is_directory = (data.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
  const auto modified = to_time_point(data.ftLastWriteTime);
  return FileInfo{.is_file = !is_directory,
                  .is_directory = is_directory,
                  .owned_by_user = true,
                  .permissions = fs::perms::owner_all,
                  .size = (std::uint64_t{data.nFileSizeHigh} << 32) | data.nFileSizeLow,
                  .modified = modified,
                  .last_used = std::max(modified, to_time_point(data.ftLastAccessTime))};
}

void set_last_read(const fs::path& path, Clock::time_point time) {
  HANDLE raw = ::CreateFileW(path.c_str(), FILE_WRITE_ATTRIBUTES, kShareAll, nullptr, OPEN_EXISTING,
                             FILE_ATTRIBUTE_NORMAL, nullptr);
  if (raw == INVALID_HANDLE_VALUE) return;
  const Handle file(raw);
  const auto ticks = std::chrono::floor<Ticks>(time.time_since_epoch()) + kFrom1601To1970;
  const auto last_read = std::bit_cast<FILETIME>(ticks.count());
  ::SetFileTime(raw, nullptr, &last_read, nullptr);
}

std::vector<std::string> list_directory(const fs::path& path, std::string_view prefix) {
  std::vector<std::string> names;
  WIN32_FIND_DATAW item;
  HANDLE search = ::FindFirstFileW((path / path_from_utf8(prefix) += "*").c_str(), &item);
  if (search == INVALID_HANDLE_VALUE) return names;
  do {
    names.push_back(to_utf8(item.cFileName));
  } while (::FindNextFileW(search, &item) != 0);
  ::FindClose(search);
  std::ranges::sort(names);
  return names;
}

void rename_if_absent(const fs::path& from, const fs::path& to) {
  ::MoveFileExW(from.c_str(), to.c_str(), 0);
}

void write_new_file(const fs::path& path, std::string_view bytes,
                    std::optional<fs::perms> /*permissions*/, Durability durability) {
  HANDLE raw = ::CreateFileW(path.c_str(), GENERIC_WRITE, kShareAll, nullptr, CREATE_NEW,
                             FILE_ATTRIBUTE_NORMAL, nullptr);
  if (raw == INVALID_HANDLE_VALUE) throw last_error();
  const Handle file(raw);
  if (!write_all(raw, bytes)) throw last_error();
  if (durability == Durability::kSynced && ::FlushFileBuffers(raw) == 0) throw last_error();
}

bool is_disk_full(const std::error_code& error) {
  return error == std::errc::no_space_on_device || error.value() == ERROR_DISK_QUOTA_EXCEEDED;
}

FileLock::FileLock(fs::path path, fs::perms /*permissions*/)
    : path_(std::move(path)),
      handle_(reinterpret_cast<std::intptr_t>(
          ::CreateFileW(path_.c_str(), GENERIC_READ | GENERIC_WRITE, kShareAll, nullptr,
                        OPEN_ALWAYS, FILE_ATTRIBUTE_NORMAL, nullptr))) {}

FileLock::~FileLock() {
  if (handle_ == -1) return;
  const Handle file(reinterpret_cast<HANDLE>(handle_));
  if (!held_) return;
  ::DeleteFileW(path_.c_str());
  ::UnlockFile(file.get(), 0, 0, 1, 0);
}

FileLock::Outcome FileLock::try_acquire() {
  held_ = ::LockFile(reinterpret_cast<HANDLE>(handle_), 0, 0, 1, 0) != 0;
  if (held_) return Outcome::kAcquired;
  return ::GetLastError() == ERROR_LOCK_VIOLATION ? Outcome::kBusy : Outcome::kUnsupported;
}

}  // namespace ds_jit::platform

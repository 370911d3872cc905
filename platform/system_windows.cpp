#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <system_error>
#include <utility>

#include "base/text.h"
#include "platform/environment.h"
#include "platform/exports.h"
#include "platform/files.h"
#include "platform/handle_windows.h"
#include "platform/library.h"
#include "platform/memory.h"

namespace ds_jit::platform {
namespace {

namespace fs = std::filesystem;

constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

using Ticks = std::chrono::duration<std::int64_t, std::ratio<1, 10'000'000>>;
constexpr std::chrono::seconds kFrom1601To1970{11'644'473'600};

Clock::time_point to_time_point(const FILETIME& time) {
  const Ticks ticks((std::int64_t{time.dwHighDateTime} << 32) | time.dwLowDateTime);
  return Clock::time_point(std::chrono::floor<Clock::duration>(ticks - kFrom1601To1970));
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

std::string exported_name_starting_with(std::string_view /*start*/, const void* /*neighbour*/) {
  return "";
}

std::string library_file_name(const std::string& stem) { return stem + ".dll"; }

std::string cuda_library_file_name(std::string_view stem, int major) {
  return format_text("{}64_{}.dll", stem, major);
}

std::string nvrtc_builtins_file_name(int major, int minor) {
  return format_text("nvrtc-builtins64_{}{}.dll", major, minor);
}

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

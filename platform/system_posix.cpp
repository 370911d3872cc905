#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <system_error>
#include <utility>

#include "platform/descriptor_posix.h"
#include "platform/environment.h"
#include "platform/exports.h"
#include "platform/files.h"
#include "platform/library.h"
#include "platform/memory.h"

namespace ds_jit::platform {
namespace {

namespace fs = std::filesystem;

Clock::time_point to_time_point(const timespec& time) {
  return Clock::from_time_t(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

fs::path user_cache_directory() {
  llvm::SmallString<256> directory;
  llvm::sys::path::cache_directory(directory);
  return directory.c_str();
}

fs::path expand_tilde(std::string_view path) {
  llvm::SmallString<256> expanded;
  llvm::sys::fs::expand_tilde(path, expanded);
  return expanded.c_str();
}

char* allocate_pages(size_t bytes) {
  void* pages = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) fail_with(errno);
  return static_cast<char*>(pages);
}

void make_executable(char* pages, size_t bytes) {
  if (::mprotect(pages, bytes, PROT_READ | PROT_EXEC) != 0) fail_with(errno);
}

void free_pages(char* pages, size_t bytes) { ::munmap(pages, bytes); }

Library Library::open(const fs::path& path) {
  void* handle = ::dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) throw UnavailableError(::dlerror());
  return Library(handle);
}

std::optional<Library> Library::if_loaded(const fs::path& name) {
  void* handle = ::dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return std::nullopt;
  return Library(handle);
}

void* Library::address_of(const char* name) const { return ::dlsym(handle_, name); }

std::string exported_name_starting_with(std::string_view start, const void* neighbour) {
  Dl_info unused;
  link_map* map = nullptr;
  if (::dladdr1(neighbour, &unused, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP) == 0)
    return "";
  ElfW(Addr) names = 0, size = 0;
  for (const ElfW(Dyn)* entry = map->l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) names = entry->d_un.d_ptr;
    if (entry->d_tag == DT_STRSZ) size = entry->d_un.d_val;
  }
  if (names < map->l_addr) names += map->l_addr;  // Some loaders leave it relative.
  const void* found =
      ::memmem(reinterpret_cast<const void*>(names), size, start.data(), start.size());
  return found == nullptr ? "" : static_cast<const char*>(found);
}

std::string library_file_name(const std::string& stem) { return "lib" + stem + ".so"; }

std::string cuda_library_file_name(std::string_view stem, int major) {
  return format_text("lib{}.so.{}", stem, major);
}

std::string nvrtc_builtins_file_name(int major, int minor) {
  return format_text("libnvrtc-builtins.so.{}.{}", major, minor);
}

fs::path reachable(const fs::path& path) {
  std::error_code ignored;
  return path.is_absolute() ? path : fs::current_path(ignored) / path;
}

void rename_replacing(const fs::path& from, const fs::path& to) { fs::rename(from, to); }

std::optional<FileInfo> file_info(const fs::path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return std::nullopt;
  const auto modified = to_time_point(status.st_mtim);
  return FileInfo{.is_file = S_ISREG(status.st_mode),
                  .is_directory = S_ISDIR(status.st_mode),
                  .owned_by_user = status.st_uid == ::geteuid(),
                  .permissions = static_cast<fs::perms>(status.st_mode) & fs::perms::mask,
                  .size = static_cast<std::uint64_t>(status.st_size),
                  .modified = modified,
                  .last_used = std::max(modified, to_time_point(status.st_atim))};
}

void set_last_read(const fs::path& path, Clock::time_point time) {
  const std::time_t seconds = Clock::to_time_t(time);
  const std::chrono::nanoseconds rest = time - Clock::from_time_t(seconds);
  const std::array<timespec, 2> times{{{seconds, rest.count()}, {0, UTIME_OMIT}}};
  ::utimensat(AT_FDCWD, path.c_str(), times.data(), 0);
}

std::vector<std::string> list_directory(const fs::path& path, std::string_view prefix) {
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(::opendir(path.c_str()), ::closedir);
  std::vector<std::string> names;
  if (!directory) return names;
  while (const dirent* item = ::readdir(directory.get())) {
    const std::string_view name = item->d_name;
    if (name.starts_with(prefix)) names.emplace_back(name);
  }
  std::ranges::sort(names);
  return names;
}

void rename_if_absent(const fs::path& from, const fs::path& to) {
  if (::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return;
  if (errno != EEXIST) ::rename(from.c_str(), to.c_str());  // NFS lacks the flag.
}

void write_new_file(const fs::path& path, std::string_view bytes,
                    std::optional<fs::perms> permissions, Durability durability) {
  const auto mode = permissions ? static_cast<mode_t>(*permissions) : 0666;
  Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (file.get() < 0) fail_with(errno);
  if (permissions) ::fchmod(file.get(), mode);  // Some mounts have no modes; the bytes still count.
  while (!bytes.empty()) {
    const ssize_t count = ::write(file.get(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail_with(errno);
    if (count > 0) bytes.remove_prefix(static_cast<size_t>(count));
  }
  if (durability == Durability::kSynced && ::fsync(file.get()) != 0) fail_with(errno);
  if (file.reset() != 0) fail_with(errno);  // NFS reports a full disk only here.
}

bool is_disk_full(const std::error_code& error) {
  return error.value() == ENOSPC || error.value() == EDQUOT;
}

FileLock::FileLock(fs::path path, fs::perms permissions) : path_(std::move(path)) {
  const auto mode = static_cast<mode_t>(permissions);
  int file = ::open(path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (file >= 0) {
    ::fchmod(file, mode);
  } else {
    // Without O_CREAT, which a sticky directory refuses on another user's file. NFS locks need
    // write access, but that user may not have granted it yet.
    file = ::open(path_.c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) file = ::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  }
  handle_ = file;
}

FileLock::~FileLock() {
  const Descriptor file(static_cast<int>(handle_));
  if (!held_) return;
  ::unlink(path_.c_str());
  ::flock(file.get(), LOCK_UN);  // A child forked meanwhile shares the lock.
}

FileLock::Outcome FileLock::try_acquire() {
  held_ = ::flock(static_cast<int>(handle_), LOCK_EX | LOCK_NB) == 0;
  if (held_) return Outcome::kAcquired;
  return errno == EWOULDBLOCK || errno == EINTR ? Outcome::kBusy : Outcome::kUnsupported;
}

}  // namespace ds_jit::platform

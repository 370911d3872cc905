// A memfd, which the other processes open through /proc. It takes no room in /dev/shm.

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <filesystem>
#include <random>
#include <span>

#include "base/format.h"
#include "platform/descriptor_posix.h"
#include "platform/memory.h"
#include "platform/shared_memory.h"

namespace ds_jit::platform {
namespace {

// The creator holds this lock. Its forked children do not inherit it, and a zombie has lost it.
constexpr struct flock kCreatorsLock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};

std::string own_descriptor_folder() {
  return std::filesystem::canonical("/proc/self/fd").string() + "/";
}

}  // namespace

struct SharedMemory::Handles {
  Descriptor file;
  std::span<char> pages;  // The first is the doorbell's.
  bool is_from_this_process = true;

  ~Handles() {
    if (!pages.empty()) ::munmap(pages.data(), pages.size());
  }

  char* map(size_t bytes) {
    void* start = ::mmap(nullptr, kPageBytes + bytes, PROT_READ | PROT_WRITE,
                         MAP_SHARED | MAP_POPULATE, file.get(), 0);
    if (start == MAP_FAILED) fail_with(errno);
    pages = {static_cast<char*>(start), kPageBytes + bytes};
    return pages.data() + kPageBytes;
  }

  std::atomic<int>& has_rung() const { return *reinterpret_cast<std::atomic<int>*>(pages.data()); }
};

SharedMemory SharedMemory::create(size_t bytes) {
  std::random_device random;
  const std::string name = format_text("ds_jit-{:08x}{:08x}", random(), random());
  SharedMemory memory;
  memory.handles_ = std::make_shared<Handles>();
  memory.handles_->file.reset(::memfd_create(name.c_str(), MFD_CLOEXEC));
  const int file = memory.handles_->file.get();
  if (file < 0 || ::fcntl(file, F_SETLK, &kCreatorsLock) != 0) fail_with(errno);
  // Allocated now, since a shortage at the first touch would be a SIGBUS.
  const int error = ::posix_fallocate(file, 0, static_cast<off_t>(kPageBytes + bytes));
  if (error != 0) fail_with(error);
  memory.data_ = memory.handles_->map(bytes);
  memory.address_ = format_text("{}{} {}", own_descriptor_folder(), file, name);
  return memory;
}

SharedMemory SharedMemory::open(const std::string& address, size_t bytes) {
  const size_t gap = address.find(' ');
  const std::string path = address.substr(0, gap);
  // In another container or on another machine, that path may be some other process's file.
  const std::string target = format_text("/memfd:{} (deleted)", address.substr(gap + 1));
  if (std::filesystem::read_symlink(path) != target) fail_with(ENOENT);
  SharedMemory memory;
  memory.handles_ = std::make_shared<Handles>();
  memory.handles_->is_from_this_process = path.starts_with(own_descriptor_folder());
  memory.handles_->file.reset(::open(path.c_str(), O_RDWR | O_CLOEXEC));
  if (memory.handles_->file.get() < 0) fail_with(errno);
  memory.data_ = memory.handles_->map(bytes);
  memory.address_ = address;
  return memory;
}

bool SharedMemory::is_creator_alive() const {
  if (handles_->is_from_this_process) return true;  // A process cannot see its own locks.
  struct flock lock = kCreatorsLock;
  return ::fcntl(handles_->file.get(), F_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

void SharedMemory::ring() const {
  handles_->has_rung() = 1;
  ::syscall(SYS_futex, &handles_->has_rung(), FUTEX_WAKE, 1);
}

void SharedMemory::wait_for_ring(std::chrono::milliseconds longest) const {
  const timespec timeout{longest.count() / 1000, longest.count() % 1000 * 1'000'000};
  ::syscall(SYS_futex, &handles_->has_rung(), FUTEX_WAIT, 0, &timeout);
  handles_->has_rung() = 0;
}

}  // namespace ds_jit::platform

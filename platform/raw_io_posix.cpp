#include <fcntl.h>
#include <linux/aio_abi.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <string>
#include <utility>

#include "platform/raw_io.h"

namespace ds_jit::platform {
namespace {

std::error_code error_of(int number) { return {number, std::generic_category()}; }

template <class Call>
auto despite_signals(const Call& call) {
  for (;;) {
    const auto result = call();
    if (result >= 0 || errno != EINTR) return result;
  }
}

template <class Call>
auto or_throw(const Call& call) {
  const auto result = despite_signals(call);
  if (result < 0) throw std::system_error(error_of(errno));
  return result;
}

int descriptor(const RawFile& file) { return static_cast<int>(file.handle()); }

}  // namespace

RawFile::RawFile(const std::filesystem::path& path, Direction direction, Caching caching)
    : direction_(direction) {
  const int flags = O_CLOEXEC | (direction == Direction::kRead ? O_RDONLY : O_WRONLY | O_CREAT) |
                    (caching == Caching::kDirect ? O_DIRECT : 0);
  handle_ = or_throw([&] { return ::open(path.c_str(), flags, S_IRUSR | S_IWUSR); });
}

RawFile::~RawFile() { ::close(descriptor(*this)); }

std::uint64_t RawFile::size() const {
  // Unlike fstat, this also knows a block device's.
  return or_throw([&] { return ::lseek(descriptor(*this), 0, SEEK_END); });
}

void RawFile::reserve(std::uint64_t offset, std::uint64_t bytes) const {
  const int result = despite_signals([&] {
    return ::fallocate(descriptor(*this), 0, static_cast<off_t>(offset), static_cast<off_t>(bytes));
  });
  if (result != 0 && (errno == ENOSPC || errno == EDQUOT)) throw std::system_error(error_of(errno));
}

size_t RawFile::transfer(std::span<char> memory, std::uint64_t offset) const {
  const auto position = static_cast<off_t>(offset);
  return or_throw([&] {
    return direction_ == Direction::kRead
               ? ::pread(descriptor(*this), memory.data(), memory.size(), position)
               : ::pwrite(descriptor(*this), memory.data(), memory.size(), position);
  });
}

std::filesystem::path path_of_open_file(std::intptr_t handle) {
  const std::filesystem::path link = "/proc/self/fd/" + std::to_string(handle);
  or_throw([&] { return ::fcntl(static_cast<int>(handle), F_GETFD); });
  std::error_code deleted;
  const std::filesystem::path name = std::filesystem::canonical(link, deleted);
  return deleted ? link : name;
}

// The kernel's own interface, of which libaio is only a wrapper.
struct IoQueue::State {
  aio_context_t context = 0;  // 0 if the system has none to give; transfers then block.
  std::vector<io_event> events;
  std::vector<Completion> done;
  std::vector<bool> in_flight;  // By slot.

  // Destroying the context waits for what is in flight. What that achieved is unknown, so it counts
  // as nothing moved, and the caller moves those bytes again.
  void give_up_context(int cause) {
    const bool settled = ::syscall(SYS_io_destroy, std::exchange(context, 0)) == 0;
    for (int slot = 0; slot < std::ssize(in_flight); ++slot) {
      if (in_flight[slot]) done.push_back({slot, 0, error_of(settled ? 0 : cause)});
    }
  }
};

IoQueue::IoQueue(int slots) : state_(std::make_unique<State>()) {
  state_->events.resize(slots);
  state_->in_flight.resize(slots);
  ::syscall(SYS_io_setup, slots, &state_->context);
}

IoQueue::~IoQueue() {
  if (state_->context != 0) ::syscall(SYS_io_destroy, state_->context);
}

void IoQueue::start(int slot, const RawFile& file, std::span<char> memory, std::uint64_t offset) {
  iocb request{};
  request.aio_data = slot;
  request.aio_lio_opcode = file.direction() == Direction::kRead ? IOCB_CMD_PREAD : IOCB_CMD_PWRITE;
  request.aio_fildes = descriptor(file);
  request.aio_buf = reinterpret_cast<std::uintptr_t>(memory.data());
  request.aio_nbytes = memory.size();
  request.aio_offset = static_cast<std::int64_t>(offset);
  iocb* requests = &request;
  state_->in_flight[slot] =
      state_->context != 0 && ::syscall(SYS_io_submit, state_->context, 1, &requests) == 1;
  if (state_->in_flight[slot]) return;
  try {
    state_->done.push_back({slot, file.transfer(memory, offset)});
  } catch (const std::system_error& error) {
    state_->done.push_back({slot, 0, error.code()});
  }
}

std::vector<IoQueue::Completion> IoQueue::wait() {
  auto& [context, events, done, in_flight] = *state_;
  if (done.empty()) {
    const long count = despite_signals([&] {
      return ::syscall(SYS_io_getevents, context, 1, events.size(), events.data(), nullptr);
    });
    if (count < 0) state_->give_up_context(errno);
    for (const io_event& event : std::span(events).first(std::max(count, 0L))) {
      in_flight[event.data] = false;
      const bool failed = event.res < 0;
      done.push_back({static_cast<int>(event.data), failed ? 0 : static_cast<size_t>(event.res),
                      error_of(failed ? static_cast<int>(-event.res) : 0)});
    }
  }
  return std::exchange(done, {});
}

bool is_refusal_of_direct_io(const std::error_code& error) {
  return error == std::errc::invalid_argument;
}

void prefer_huge_pages(std::span<char> pages) {
  ::madvise(pages.data(), pages.size(), MADV_HUGEPAGE);
}

std::error_code lock_pages(std::span<char> pages) {
  return error_of(::mlock(pages.data(), pages.size()) == 0 ? 0 : errno);
}

void unlock_pages(std::span<char> pages) { ::munlock(pages.data(), pages.size()); }

}  // namespace ds_jit::platform

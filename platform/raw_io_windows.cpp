#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <deque>
#include <string>

#include "platform/files.h"
#include "platform/raw_io.h"

namespace ds_jit::platform {
namespace {

std::error_code last_error_code() {
  return {static_cast<int>(::GetLastError()), std::system_category()};
}

HANDLE handle_of(const RawFile& file) { return reinterpret_cast<HANDLE>(file.handle()); }

// `overlapped` must last as long as the transfer. The end of the file is no error.
std::error_code begin(const RawFile& file, std::span<char> memory, std::uint64_t offset,
                      OVERLAPPED& overlapped, DWORD* moved) {
  overlapped.Offset = static_cast<DWORD>(offset);
  overlapped.OffsetHigh = static_cast<DWORD>(offset >> 32);
  const auto size = static_cast<DWORD>(memory.size());
  const BOOL done = file.direction() == Direction::kRead
                        ? ::ReadFile(handle_of(file), memory.data(), size, moved, &overlapped)
                        : ::WriteFile(handle_of(file), memory.data(), size, moved, &overlapped);
  return done != 0 ? std::error_code() : last_error_code();
}

std::error_code unless_at_end(const std::error_code& error) {
  return error.value() == ERROR_HANDLE_EOF ? std::error_code() : error;
}

// A process may lock no more than the least size of its working set.
void resize_working_set(SSIZE_T change) {
  SIZE_T least = 0;
  SIZE_T most = 0;
  if (::GetProcessWorkingSetSize(::GetCurrentProcess(), &least, &most) == 0) return;
  ::SetProcessWorkingSetSize(::GetCurrentProcess(), least + change, most + change);
}

}  // namespace

RawFile::RawFile(const std::filesystem::path& path, Direction direction, Caching caching)
    : direction_(direction) {
  const bool reads = direction == Direction::kRead;
  HANDLE file = ::CreateFileW(
      reachable(path).c_str(), reads ? GENERIC_READ : GENERIC_WRITE,
      FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
      reads ? OPEN_EXISTING : OPEN_ALWAYS,
      caching == Caching::kDirect ? FILE_FLAG_NO_BUFFERING | FILE_FLAG_OVERLAPPED : 0, nullptr);
  if (file == INVALID_HANDLE_VALUE) throw std::system_error(last_error_code());
  handle_ = reinterpret_cast<std::intptr_t>(file);
}

RawFile::~RawFile() { ::CloseHandle(handle_of(*this)); }

std::uint64_t RawFile::size() const {
  LARGE_INTEGER bytes{};
  if (::GetFileSizeEx(handle_of(*this), &bytes) == 0) throw std::system_error(last_error_code());
  return bytes.QuadPart;
}

// NTFS orders the first writes to a range even if it is reserved.
void RawFile::reserve(std::uint64_t /*offset*/, std::uint64_t /*bytes*/) const {}

size_t RawFile::transfer(std::span<char> memory, std::uint64_t offset) const {
  OVERLAPPED position{};
  DWORD moved = 0;
  if (const auto error = unless_at_end(begin(*this, memory, offset, position, &moved))) {
    throw std::system_error(error);
  }
  return moved;
}

std::filesystem::path path_of_open_file(std::intptr_t handle) {
  constexpr DWORD kLongestPath = 32768;
  std::wstring name(kLongestPath, L'\0');
  name.resize(
      ::GetFinalPathNameByHandleW(reinterpret_cast<HANDLE>(handle), name.data(), kLongestPath, 0));
  if (name.empty()) throw std::system_error(last_error_code());
  return name;
}

// Events rather than a completion port, since several threads' queues share a file.
struct IoQueue::State {
  struct Started {
    int slot;
    HANDLE file;
    std::error_code error;
  };
  std::vector<OVERLAPPED> slots;
  std::deque<Started> started;
};

IoQueue::IoQueue(int slots) : state_(std::make_unique<State>()) { state_->slots.resize(slots); }

IoQueue::~IoQueue() {
  for (const OVERLAPPED& slot : state_->slots) {
    if (slot.hEvent != nullptr) ::CloseHandle(slot.hEvent);
  }
}

void IoQueue::start(int slot, const RawFile& file, std::span<char> memory, std::uint64_t offset) {
  OVERLAPPED& overlapped = state_->slots[slot];
  if (overlapped.hEvent == nullptr) {
    overlapped.hEvent = ::CreateEventW(nullptr, TRUE, FALSE, nullptr);
  }
  std::error_code error = overlapped.hEvent == nullptr
                              ? last_error_code()
                              : begin(file, memory, offset, overlapped, nullptr);
  if (error.value() == ERROR_IO_PENDING) error.clear();
  state_->started.push_back({slot, handle_of(file), error});
}

std::vector<IoQueue::Completion> IoQueue::wait() {
  auto [slot, file, error] = state_->started.front();
  state_->started.pop_front();
  DWORD moved = 0;
  if (!error && ::GetOverlappedResult(file, &state_->slots[slot], &moved, TRUE) == 0) {
    error = last_error_code();
  }
  return {{slot, moved, unless_at_end(error)}};
}

bool is_refusal_of_direct_io(const std::error_code& error) {
  return error.value() == ERROR_INVALID_PARAMETER;
}

void prefer_huge_pages(std::span<char> /*pages*/) {}  // They take a privilege here.

std::error_code lock_pages(std::span<char> pages) {
  resize_working_set(std::ssize(pages));
  if (::VirtualLock(pages.data(), pages.size()) != 0) return {};
  const std::error_code error = last_error_code();
  resize_working_set(-std::ssize(pages));
  return error;
}

void unlock_pages(std::span<char> pages) {
  if (::VirtualUnlock(pages.data(), pages.size()) != 0) resize_working_set(-std::ssize(pages));
}

}  // namespace ds_jit::platform

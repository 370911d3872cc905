// A named section of the paging file, and a named event for the doorbell.

#include <random>

#include "base/format.h"
#include "platform/handle_windows.h"
#include "platform/shared_memory.h"

namespace ds_jit::platform {
namespace {

Handle handle_or_throw(HANDLE handle) {
  if (handle == nullptr) throw last_error();
  return Handle(handle);
}

std::string section_name(const std::string& address) { return "Local\\ds_jit-" + address; }

}  // namespace

struct SharedMemory::Handles {
  Handle section, doorbell, creator;
  void* view = nullptr;

  // An address starts with its creator's process ID.
  Handles(HANDLE opened, const std::string& address, size_t bytes)
      : section(handle_or_throw(opened)),
        doorbell(handle_or_throw(
            ::CreateEventA(nullptr, FALSE, FALSE, (section_name(address) + "-bell").c_str()))),
        creator(handle_or_throw(::OpenProcess(SYNCHRONIZE, FALSE, std::stoul(address)))),
        view(::MapViewOfFile(opened, FILE_MAP_WRITE, 0, 0, bytes)) {
    if (view == nullptr) throw last_error();
  }
  ~Handles() { ::UnmapViewOfFile(view); }
};

SharedMemory SharedMemory::create(size_t bytes) {
  std::random_device random;
  SharedMemory memory;
  memory.address_ = format_text("{}-{:08x}{:08x}", ::GetCurrentProcessId(), random(), random());
  const std::string name = section_name(memory.address_);
  HANDLE section = ::CreateFileMappingA(INVALID_HANDLE_VALUE, nullptr, PAGE_READWRITE,
                                        static_cast<DWORD>(bytes >> 32), static_cast<DWORD>(bytes),
                                        name.c_str());
  memory.handles_ = std::make_shared<Handles>(section, memory.address_, bytes);
  memory.data_ = static_cast<char*>(memory.handles_->view);
  return memory;
}

SharedMemory SharedMemory::open(const std::string& address, size_t bytes) {
  SharedMemory memory;
  memory.address_ = address;
  const std::string name = section_name(address);
  HANDLE section = ::OpenFileMappingA(FILE_MAP_WRITE, FALSE, name.c_str());
  memory.handles_ = std::make_shared<Handles>(section, address, bytes);
  memory.data_ = static_cast<char*>(memory.handles_->view);
  return memory;
}

bool SharedMemory::is_creator_alive() const {
  return ::WaitForSingleObject(handles_->creator.get(), 0) != WAIT_OBJECT_0;
}

void SharedMemory::ring() const { ::SetEvent(handles_->doorbell.get()); }

void SharedMemory::wait_for_ring(std::chrono::milliseconds longest) const {
  ::WaitForSingleObject(handles_->doorbell.get(), static_cast<DWORD>(longest.count()));
}

}  // namespace ds_jit::platform

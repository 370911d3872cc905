#include "runtime/ops/storage/open_transfer.h"

#include <algorithm>
#include <cstring>

#include "base/byte_range.h"
#include "base/error.h"
#include "base/text.h"
#include "platform/files.h"
#include "platform/log.h"
#include "platform/memory.h"
#include "runtime/cuda/driver.h"

namespace ds_jit::runtime::storage {
namespace {

using platform::kPageBytes;

constexpr std::uintptr_t kDirectMemoryAlignment = 512;

// cuFile splits and queues a call's bytes itself.
constexpr std::uint64_t kCuFileBlockBytes = 16 << 20;

ByteRange in_file(const Transfer& transfer) {
  return ByteRange::from(transfer.offset, transfer.memory.size());
}

ByteRange in_memory(const Transfer& transfer) {
  return ByteRange::from(transfer.memory.data(), transfer.memory.size());
}

std::string_view remedy_for(const std::exception& failure) {
  if (const auto* from_system = dynamic_cast<const std::system_error*>(&failure)) {
    if (platform::is_disk_full(from_system->code())) {
      return "free some space, or offload to a larger disk";
    }
    if (from_system->code() == std::errc::too_many_files_open) {
      return "close some files, or raise the limit on descriptors with `ulimit -n`";
    }
  }
  return "check the path, the offset and the file";
}

}  // namespace

bool Transfer::conflicts_with(const Transfer& other) const {
  const bool shares_file = in_file(*this).overlaps(in_file(other)) && real_path == other.real_path;
  const bool shares_memory = in_memory(*this).overlaps(in_memory(other));
  return (shares_file && (writes() || other.writes())) ||
         (shares_memory && (!writes() || !other.writes()));
}

std::string Transfer::describe(const std::exception& failure) const {
  return format_text("cannot {} {} bytes at offset {} of {} ({}); {}", writes() ? "write" : "read",
                     memory.size(), offset, to_utf8(path), failure.what(), remedy_for(failure));
}

OpenTransfer::OpenTransfer(const Transfer& transfer, bool still_being_written)
    : transfer_(transfer),
      buffered_(transfer.path, transfer.direction, platform::Caching::kBuffered) {
  const std::uint64_t size = buffered_.size();
  if (!transfer.memory.empty() && size < transfer.offset + transfer.memory.size()) {
    if (transfer.writes()) {
      // All but the last byte, so that a write which is killed leaves a file that is too short.
      buffered_.reserve(transfer.offset, transfer.memory.size() - 1);
    } else if (!still_being_written) {
      fail<Error>("the file has only {} bytes", size);
    }
  }
  try {
    direct_.emplace(transfer.path, transfer.direction, platform::Caching::kDirect);
  } catch (const std::system_error& error) {
    if (!platform::is_refusal_of_direct_io(error.code())) throw;
    log::debug(format_text("{} does not support direct I/O, so buffered I/O is used",
                           to_utf8(transfer.path)));
  }
  if (transfer.cufile != nullptr) {
    in_cufile_ = transfer.cufile->attach(transfer.device.index, direct_ ? *direct_ : buffered_,
                                         transfer.path);
  }
}

Block OpenTransfer::block_at(std::uint64_t start, std::uint64_t block_bytes) const {
  const std::uint64_t left = transfer_.memory.size() - start;
  const std::uint64_t into_page = (transfer_.offset + start) % kPageBytes;
  if (into_page != 0 || left < kPageBytes) return {start, std::min(left, kPageBytes - into_page)};
  if (in_cufile_) block_bytes = std::max(block_bytes, kCuFileBlockBytes);
  return {start, std::min(block_bytes, left - (left % kPageBytes))};
}

const platform::RawFile* OpenTransfer::direct_file_for(const Block& block) const {
  if (!direct_ || direct_refused_ || in_cufile_ || block.bytes % kPageBytes != 0) return nullptr;
  return &*direct_;
}

bool OpenTransfer::needs_staging(const Block& block) const {
  if (in_cufile_) return false;
  if (!transfer_.device.is_cpu()) return true;
  const bool aligned = (in_memory(transfer_).begin + block.start) % kDirectMemoryAlignment == 0;
  return direct_file_for(block) != nullptr && (transfer_.snapshot || !aligned);
}

void OpenTransfer::copy_staged(const Block& block, char* buffer) const {
  char* from = transfer_.memory.data() + block.start;
  char* to = buffer;
  if (!transfer_.writes()) std::swap(from, to);
  if (transfer_.device.is_cpu()) {
    std::memcpy(to, from, block.bytes);
  } else {
    cuda::copy(transfer_.device.index, to, from, block.bytes);
  }
}

void OpenTransfer::move_now(std::span<char> memory, std::uint64_t start) const {
  for (std::uint64_t offset = transfer_.offset + start; !memory.empty();) {
    const size_t moved = in_cufile_
                             ? transfer_.cufile->transfer(in_cufile_.get(), transfer_.direction,
                                                          transfer_.device.index, memory, offset)
                             : buffered_.transfer(memory, offset);
    if (moved == 0) fail<Error>("the file ends before byte {}", offset + 1);
    memory = memory.subspan(moved);
    offset += moved;
  }
}

}  // namespace ds_jit::runtime::storage

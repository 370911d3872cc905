// Describes one transfer between memory and a file, and moves its blocks once the file is open.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "platform/raw_io.h"
#include "runtime/launch/tensor.h"
#include "runtime/ops/storage/cufile.h"

namespace ds_jit::runtime::storage {

using platform::Direction;

// A transfer between a range of a file and memory. The memory must stay valid until it is done.
struct Transfer {
  Direction direction;
  std::filesystem::path path;
  std::uint64_t offset;
  std::span<char> memory;
  Device device;
  bool snapshot = false;     // For a write: the memory may change as soon as it is submitted.
  CuFile* cufile = nullptr;  // For GPU memory; without it, the bytes pass through the host.
  // Filled in by the queue, to recognise two paths to the same file.
  std::filesystem::path real_path;

  [[nodiscard]] bool writes() const { return direction == Direction::kWrite; }

  // Whether the result would depend on which goes first.
  [[nodiscard]] bool conflicts_with(const Transfer& other) const;

  // "cannot read 8 bytes at offset 0 of /a (No such file or directory); check the path"
  [[nodiscard]] std::string describe(const std::exception& failure) const;
};

// A piece of a transfer, counted from its start.
struct Block {
  std::uint64_t start;
  std::uint64_t bytes;
};

// A transfer with its file open, and the ways to move its blocks. Thread-safe.
class OpenTransfer {
 public:
  // Throws std::system_error, or Error if the file is too short and is not `still_being_written`.
  OpenTransfer(const Transfer& transfer, bool still_being_written);

  // Whole pages use direct I/O, and the partial pages at the two ends use the page cache, so that
  // no page is accessed both ways.
  [[nodiscard]] Block block_at(std::uint64_t start, std::uint64_t block_bytes) const;
  [[nodiscard]] const platform::RawFile* direct_file_for(const Block& block) const;

  // Whether the block must pass through a buffer.
  [[nodiscard]] bool needs_staging(const Block& block) const;
  void copy_staged(const Block& block, char* buffer) const;  // Before a write, or after a read.

  // Transfers synchronously until all of `memory` is done. That is either the block's own memory or
  // its staging buffer.
  void move_now(std::span<char> memory, std::uint64_t start) const;

  void stop_going_directly() { direct_refused_ = true; }

 private:
  const Transfer& transfer_;
  platform::RawFile buffered_;
  std::optional<platform::RawFile> direct_;
  std::shared_ptr<void> in_cufile_;
  std::atomic<bool> direct_refused_ = false;
};

}  // namespace ds_jit::runtime::storage

// Manages the transfer of one tensor to or from a file: it decides which memory the I/O threads may
// touch, and does what remains when they have finished. Use it with the GIL held.
#pragma once

#include <cstdint>
#include <filesystem>

#include "base/byte_range.h"
#include "python/bindings/core/python.h"
#include "runtime/ops/storage/open_transfer.h"

namespace ds_jit::python::storage {

using runtime::storage::CuFile;
using runtime::storage::Direction;

// While a background transfer runs, the caller may resize the tensor's storage, which frees its
// memory. Such a transfer therefore uses the tensor's own memory only if it is pinned. Otherwise a
// write takes a snapshot, and a read goes to a buffer from which `complete` fills the tensor.
class TensorTransfer {
 public:
  // Throws TypeError or ValueError unless it is a tensor with memory.
  TensorTransfer(py::handle tensor, Direction direction, bool in_background, CuFile* cufile);

  // Waits for the work that is queued on a GPU tensor, and describes the transfer to a queue.
  [[nodiscard]] runtime::storage::Transfer begin(const std::filesystem::path& path,
                                                 std::uint64_t offset);

  // Call after the transfer has succeeded. Throws Error if the tensor's memory was freed in the
  // meantime.
  void complete() const;

  // The memory that the threads read or write, as a flat uint8 tensor. Throws as `complete` does.
  [[nodiscard]] const py::object& bytes() const;

  // Whether the result depends on finishing `earlier` before this begins. The queue itself orders
  // the transfers that use the tensors' own memory.
  [[nodiscard]] bool must_follow(const TensorTransfer& earlier) const;

 private:
  [[nodiscard]] bool reads() const { return direction_ == Direction::kRead; }
  [[nodiscard]] bool memory_cannot_move() const;
  void require_memory_unmoved() const;
  void fill_tensor() const;

  py::object tensor_;  // Detached, so that it keeps its storage whatever is assigned to `.data`.
  Direction direction_;
  runtime::Device device_;
  CuFile* cufile_;
  ByteRange range_;
  bool is_indirect_;  // `bytes_` is a buffer of ours, not the tensor's memory.
  bool takes_snapshot_ = false;
  py::object bytes_;
};

}  // namespace ds_jit::python::storage

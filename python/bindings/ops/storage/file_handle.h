// Implements `aio_handle` and `gds_handle`. A handle owns a queue of transfers, and tracks the
// requests that nobody has waited for yet. Any thread may use one while it holds the GIL.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "python/bindings/ops/storage/tensor_transfer.h"
#include "runtime/ops/storage/transfer_queue.h"

namespace ds_jit::python::storage {

class FileHandle {
 public:
  struct Settings {
    runtime::storage::TransferQueue::Settings queue;
    bool single_submit;  // This and overlap_events have no effect: the queue is always kept full.
    bool overlap_events;
  };

  struct Request {
    Direction direction;
    py::handle tensor;
    py::handle file;  // A path, or a descriptor.
    std::int64_t offset;
    bool validate = false;  // Reads the file once more, and compares.
  };

  explicit FileHandle(const Settings& settings, CuFile* cufile = nullptr);
  FileHandle(const FileHandle&) = delete;
  FileHandle& operator=(const FileHandle&) = delete;
  ~FileHandle();  // Finishes what is in flight, and reports the errors that nobody has seen.

  [[nodiscard]] const Settings& settings() const { return settings_; }

  // If `in_background`, returns 0 without waiting for the transfer. Otherwise it waits like `wait`,
  // but counts and raises only for this thread's requests, and leaves other threads' results for
  // their own waits.
  int submit(const Request& request, bool in_background);

  // Waits for every request so far, and returns how many of them no earlier wait has counted. If
  // any failed, it throws the first error instead. The thread that made a failed request also gets
  // its error, even if another thread waited first.
  int wait();

 private:
  struct Pending;
  using PendingList = std::vector<std::shared_ptr<Pending>>;

  std::shared_ptr<Pending> start(const Request& request, bool in_background);
  template <class Wait>
  void cancel_if_interrupted(const std::shared_ptr<Pending>& pending, const Wait& wait);
  void finish(Pending& pending);
  void complete(Pending& pending, const runtime::storage::TransferQueue::CheckInterrupt& check);
  void validate(const Pending& pending,
                const runtime::storage::TransferQueue::CheckInterrupt& check);
  int collect(const PendingList& finished);

  Settings settings_;
  CuFile* cufile_;
  PendingList pending_;  // In the order of submission.
  std::unique_ptr<runtime::storage::TransferQueue> queue_;
};

}  // namespace ds_jit::python::storage

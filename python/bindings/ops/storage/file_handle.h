// What `aio_handle` and `gds_handle` are: a queue of transfers, and the requests that nobody has
// waited for yet. Any thread may use one, with the GIL held.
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
    bool single_submit;  // These two are only reported: the queue is always kept full.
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
  ~FileHandle();  // Finishes what is in flight, and logs the errors that nobody has seen.

  [[nodiscard]] const Settings& settings() const { return settings_; }

  // Gives 0 if `in_background`. Otherwise it waits as `wait` does, but counts and raises only for
  // this thread's requests, and leaves the others to whoever waits for them.
  int submit(const Request& request, bool in_background);

  // Waits for every request so far, and gives the number that no earlier wait has counted. It then
  // throws the first error. The thread that made a request gets its error too, whoever waited
  // first.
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

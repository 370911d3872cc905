#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <vector>

#include "python/bindings/bindings.h"
#include "runtime/storage/transfer_queue.h"

namespace ds_jit::python {

// Moves tensors to and from files, and keeps them alive meanwhile. Call it with the GIL held.
class FileHandle {
 public:
  using Direction = runtime::storage::Direction;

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

  explicit FileHandle(const Settings& settings, runtime::storage::CuFile* cufile = nullptr)
      : settings_(settings), cufile_(cufile), queue_(settings.queue) {}

  [[nodiscard]] const Settings& settings() const { return settings_; }

  // Gives 0 if `in_background`, and otherwise what `wait` gives.
  int submit(const Request& request, bool in_background);

  // How many requests there were since the last wait. Once all have ended, throws the first error.
  int wait();

 private:
  struct Pending {
    std::shared_ptr<runtime::storage::Job> job;
    py::object bytes;
    py::object strided;  // A read's tensor, if it has to be filled from `bytes`.
    bool validate;
  };

  Pending start(const Request& request, const std::filesystem::path& path, bool in_background);
  void finish(const Pending& pending);

  Settings settings_;
  runtime::storage::CuFile* cufile_;
  std::vector<Pending> pending_;  // Outlives the queue.
  runtime::storage::TransferQueue queue_;
};

}  // namespace ds_jit::python

#include "python/bindings/ops/storage/file_handle.h"

#include <pybind11/stl/filesystem.h>

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <thread>
#include <utility>

#include "platform/log.h"
#include "platform/process.h"
#include "python/bindings/core/function.h"
#include "python/bindings/core/threads.h"
#include "python/bindings/torch/api.h"
#include "runtime/ops/storage/lost_writes.h"

namespace ds_jit::python::storage {
namespace {

using namespace py::literals;
using runtime::storage::TransferQueue;

std::filesystem::path path_of(py::handle file) {
  if (!py::isinstance<py::int_>(file)) {
    py::detail::make_caster<std::filesystem::path> path;
    if (!path.load(file, true)) refuse_argument(file, {"filename"}, "a path or a descriptor");
    return *path;
  }
  try {
    const py::object native = py::module_::import("ds_jit._installation").attr("native_handle");
    return platform::path_of_open_file(native(file).cast<std::intptr_t>());
  } catch (const std::system_error& error) {
    fail<ValueError>(
        "{} is not an open file descriptor ({}); pass a path, or a descriptor from os.open",
        file.cast<std::int64_t>(), error.what());
  }
}

// Returns whether all data reached its file. If not, the process must not end as a success.
bool flush_all_writes() {
  TransferQueue::flush_all();
  return !runtime::storage::has_lost_writes();
}

// Python does not destroy a handle that a daemon thread can still reach. A child of multiprocessing
// destroys none, and leaves through os._exit once its finalizers have run.
void flush_when_the_process_ends() {
  static std::uint64_t arranged_in = 0;
  if (std::exchange(arranged_in, platform::process_id()) == platform::process_id()) return;
  Py_AtExit([] {
    if (!flush_all_writes()) std::exit(EXIT_FAILURE);
  });
  const py::object modules = py::module_::import("sys").attr("modules");
  const py::object util = modules.attr("get")("multiprocessing.util");
  if (util.is_none() || modules["multiprocessing"].attr("parent_process")().is_none()) return;
  constexpr int kAfterAllOthers = -1000;
  const py::cpp_function flush_child([] {
    if (flush_all_writes()) return;
    // A child that is failing already has yet to print its traceback.
    const py::object raised = py::module_::import("sys").attr("exc_info")()[py::int_(0)];
    if (!raised.is_none() && raised.ptr() != PyExc_SystemExit) return;
    py::module_::import("multiprocessing.util").attr("_flush_std_streams")();
    std::_Exit(EXIT_FAILURE);
  });
  util.attr("Finalize")(py::none(), flush_child, "exitpriority"_a = kAfterAllOthers);
}

// Unlike a thread's number in the system, this is never given to another.
std::uint64_t this_thread() { return PyThreadState_GetID(PyThreadState_Get()); }

}  // namespace

struct FileHandle::Pending {
  std::optional<TensorTransfer> tensor;  // Until it is finished.
  bool validate;
  TransferQueue::Ticket ticket;
  std::uint64_t submitter = this_thread();
  std::optional<std::uint64_t> completer;  // The thread that is filling or validating the tensor.
  std::string error;
  bool is_counted = false;
  bool submitter_knows = false;

  [[nodiscard]] bool is_finished() const { return !tensor; }
};

FileHandle::FileHandle(const Settings& settings, CuFile* cufile)
    : settings_(settings),
      cufile_(cufile),
      queue_(std::make_unique<TransferQueue>(settings.queue)) {
  flush_when_the_process_ends();
}

// NOLINTNEXTLINE(bugprone-exception-escape): only an interrupt check makes `complete` throw.
FileHandle::~FileHandle() {
  const ActiveCall call;
  const py::error_scope unwinding;  // The handle may go while an exception is on its way.
  const PendingList left = std::exchange(pending_, {});
  if (queue_->is_in_its_own_process()) {
    for (const auto& pending : left) {
      if (pending->is_finished()) continue;
      if (is_exiting()) {
        // Nobody could look at what a read brings, and torch may be half gone.
        if (!pending->ticket->transfer.writes()) queue_->cancel(pending->ticket);
        continue;
      }
      without_gil([&] { queue_->wait_until_finished(pending->ticket, [] {}); });
      complete(*pending, [] {});
    }
    for (const auto& pending : left) {
      if (!pending->error.empty() && !pending->is_counted) {
        queue_->take_error(pending->ticket);
        runtime::storage::report_unawaited_failure(pending->ticket->transfer, pending->error);
      }
    }
  }
  without_gil([&] { queue_.reset(); });
}

int FileHandle::submit(const Request& request, bool in_background) {
  const std::shared_ptr<Pending> own = start(request, in_background);
  if (in_background) {
    if (!own->ticket->transfer.snapshot) return 0;
    cancel_if_interrupted(own, [&] {
      without_gil([&] { queue_->wait_until_copied(own->ticket, check_interrupt); });
    });
    return 0;
  }
  PendingList waited = pending_;
  std::erase_if(waited, [](const auto& each) { return each->is_counted; });
  if (std::ranges::count(waited, own) == 0) waited.push_back(own);
  cancel_if_interrupted(own, [&] {
    for (const auto& each : waited) finish(*each);
  });
  std::erase_if(waited, [](const auto& each) { return each->submitter != this_thread(); });
  return collect(waited);
}

int FileHandle::wait() {
  PendingList waited = pending_;
  std::erase_if(waited, [](const auto& each) {
    return each->is_counted && each->submitter != this_thread();
  });
  for (const auto& each : waited) finish(*each);
  return collect(waited);
}

std::shared_ptr<FileHandle::Pending> FileHandle::start(const Request& request, bool in_background) {
  if (request.offset < 0) fail<ValueError>("file_offset is {}; give 0 or more", request.offset);
  const std::filesystem::path path = path_of(request.file);
  auto pending = std::make_shared<Pending>(
      TensorTransfer(request.tensor, request.direction, in_background, cufile_), request.validate);
  TensorTransfer& tensor = pending->tensor.value();

  PendingList earlier;
  for (const auto& each : pending_) {
    if (each->tensor && tensor.must_follow(*each->tensor)) earlier.push_back(each);
  }
  for (const auto& each : earlier) finish(*each);

  runtime::storage::Transfer transfer = tensor.begin(path, request.offset);
  without_gil([&] { pending->ticket = queue_->submit(std::move(transfer), check_interrupt); });
  return pending_.emplace_back(std::move(pending));
}

// After Ctrl-C the caller takes the tensor for free again, so the threads must stop using it. A
// daemon thread at exit never runs again, so its transfer may go on.
template <class Wait>
void FileHandle::cancel_if_interrupted(const std::shared_ptr<Pending>& pending, const Wait& wait) {
  try {
    wait();
  } catch (const py::error_already_set&) {
    if (!queue_->is_in_its_own_process()) throw;
    bool was_cut_short = false;
    without_gil([&] { was_cut_short = queue_->cancel(pending->ticket); });
    const runtime::storage::Transfer& transfer = pending->ticket->transfer;
    if (was_cut_short && transfer.writes()) {
      log::warn(format_text("a write to {} was interrupted, and the file is incomplete",
                            to_utf8(transfer.path)));
    }
    if (was_cut_short) pending->error = transfer.describe(Error("it was interrupted"));
    if (!pending->completer) pending->tensor.reset();
    std::erase(pending_, pending);
    throw;
  }
}

void FileHandle::finish(Pending& pending) {
  if (pending.is_finished()) return;
  without_gil([&] { queue_->wait_until_finished(pending.ticket, check_interrupt); });
  // Completing gives up the GIL, so another thread may be in the middle of it.
  while (pending.completer && pending.completer != this_thread()) {
    without_gil([] { std::this_thread::sleep_for(std::chrono::milliseconds(1)); });
    check_interrupt();
  }
  if (!pending.is_finished() && !pending.completer) complete(pending, check_interrupt);
}

// Any failure becomes the request's error. An interrupt leaves the request to be completed again.
void FileHandle::complete(Pending& pending, const TransferQueue::CheckInterrupt& check) {
  pending.completer = this_thread();
  if (pending.error.empty()) pending.error = queue_->error_of(pending.ticket);
  bool is_interrupt = false;
  try {
    if (pending.error.empty()) pending.tensor.value().complete();
    if (pending.error.empty() && pending.validate) {
      validate(pending, [&] {
        is_interrupt = true;
        check();
        is_interrupt = false;
      });
    }
  } catch (const std::exception& failure) {
    if (is_interrupt) {
      pending.completer.reset();
      throw;
    }
    const runtime::storage::Transfer& transfer = pending.ticket->transfer;
    pending.error =
        format_text("the {} {} failed, because {}", transfer.writes() ? "write to" : "read of",
                    to_utf8(transfer.path), failure.what());
  }
  const std::optional<TensorTransfer> dropped = std::exchange(pending.tensor, std::nullopt);
  pending.completer.reset();
}

void FileHandle::validate(const Pending& pending, const TransferQueue::CheckInterrupt& check) {
  const TensorTransfer& tensor = pending.tensor.value();
  const py::object again = TorchApi::get().module.attr("empty_like")(tensor.bytes());
  TensorTransfer reread(again, Direction::kRead, false, cufile_);
  const auto transfer =
      reread.begin(pending.ticket->transfer.path, pending.ticket->transfer.offset);
  without_gil([&] {
    const TransferQueue::Ticket ticket = queue_->submit(transfer, check);
    try {
      queue_->wait_until_finished(ticket, check);
    } catch (const std::exception&) {
      queue_->cancel(ticket);
      throw;
    }
    if (const std::string error = queue_->take_error(ticket); !error.empty()) throw Error(error);
  });
  if (!again.attr("equal")(tensor.bytes()).cast<bool>()) {
    fail<Error>("validation found that the file and the tensor differ; check the disk");
  }
}

int FileHandle::collect(const PendingList& finished) {
  int count = 0;
  std::string first_error;
  for (const auto& each : finished) {
    if (!std::exchange(each->is_counted, true)) ++count;
    if (!each->error.empty()) queue_->take_error(each->ticket);
    if (first_error.empty()) first_error = each->error;
    if (each->submitter == this_thread()) each->submitter_knows = true;
  }
  std::erase_if(pending_, [](const auto& each) {
    return each->is_counted && (each->error.empty() || each->submitter_knows);
  });
  if (!first_error.empty()) throw Error(first_error);
  return count;
}

}  // namespace ds_jit::python::storage

#include "python/bindings/ops/optimizers/ready_work.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "python/bindings/core/function.h"
#include "python/bindings/core/threads.h"
#include "python/bindings/ops/optimizers/pinned_host.h"
#include "python/bindings/torch/api.h"

namespace ds_jit::python::optimizers {
namespace {

runtime::Tensor view_flat(py::handle object, std::string_view name) {
  const runtime::Tensor tensor = view_tensor(object, {name});
  if (object.attr("ndim").cast<int>() != 1 || !tensor.layout.contiguous()) {
    fail<ValueError>("{} is not flat; ReadyWork takes contiguous tensors of one dimension", name);
  }
  return tensor;
}

}  // namespace

ReadyWork::ReadyWork(py::handle destination, py::handle stream, std::int64_t chunk_elements)
    : stream_(py::reinterpret_borrow<py::object>(stream)), chunk_elements_(chunk_elements) {
  const runtime::Device device = view_flat(destination, "destination").device;
  if (!py::getattr(stream, "device", py::none()).equal(destination.attr("device"))) {
    fail<ValueError>("stream is not a stream of {}; pass one on the destination's device",
                     device.name());
  }
  if (chunk_elements < 1) fail<ValueError>("chunk_elems is {}; give 1 or more", chunk_elements);
  destination_ = destination.attr("detach")();
}

void ReadyWork::require_not_started() const {
  if (started_) fail<ValueError>("this ReadyWork has already been run; make a new one");
}

void ReadyWork::add(ReflowCall call, std::int64_t offset) {
  std::ignore = call.checked(torch_host());
  const runtime::Tensor from = view_flat(call.half_params, "half_params");
  const runtime::Tensor to = view_tensor(destination_, {"destination"});
  if (from.dtype != to.dtype) {
    fail<TypeError>(
        "half_params is {} and ready_work's destination is {}; give them the same dtype",
        traits_of(from.dtype).name, traits_of(to.dtype).name);
  }
  if (offset < 0 || offset > to.length - from.length) {
    fail<ValueError>(
        "destination_offset is {}; give one at which {} elements fit into the destination's {}",
        offset, from.length, to.length);
  }
  // Aliases keep the memory, even if the caller points its own tensors elsewhere before the run.
  const auto keep = [](py::object& tensor) { tensor = tensor.attr("detach")(); };
  for (py::object* tensor : {&call.params, &call.grads, &call.half_params}) keep(*tensor);
  std::ranges::for_each(call.moments, keep);
  py::object destination = destination_.attr("narrow")(0, offset, from.length);

  require_not_started();  // Last, since calls to torch let other threads run.
  if (from.length > 0) ranges_.push_back({std::move(call), std::move(destination)});
}

void ReadyWork::run(py::handle take_next) {
  if (PyCallable_Check(take_next.ptr()) == 0) {
    refuse_argument(take_next, {"take_next"}, "a function that returns a ReadyWork or None");
  }
  std::optional<PythonContext> on_stream;
  if (!view_tensor(destination_, {"destination"}).device.is_cpu()) {
    on_stream.emplace(TorchApi::get().module.attr("cuda").attr("stream")(stream_));
  }
  py::object successor;
  for (ReadyWork* work = this;;) {
    work->require_not_started();
    work->started_ = true;
    for (const Range& range : work->ranges_) work->send(range, *this);
    if (cancelled_) return;

    successor = take_next();
    if (successor.is_none()) return;
    work = &read_argument<ReadyWork&>(successor, {"what take_next returned"});
    if (!work->stream_.equal(stream_)) {
      fail<ValueError>("take_next returned work for another stream; run that one separately");
    }
  }
}

void ReadyWork::send(const Range& range, const ReadyWork& first) const {
  const auto is_wanted = [&] { return !cancelled_ && !first.cancelled_; };
  PinnedHost host(range.call.most_threads);
  const runtime::ReflowStep step = range.call.checked(host);
  const std::int64_t total = view_tensor(range.call.half_params, {"half_params"}).length;
  // Each call to torch gives up the GIL, so the tensors are cut once and not for each chunk.
  const std::int64_t chunk = std::min(chunk_elements_, total);
  const py::tuple from = range.call.half_params.attr("split")(chunk);
  const py::tuple to = range.destination.attr("split")(chunk);
  for (size_t i = 0; i < from.size() && is_wanted(); ++i) {
    const std::int64_t start = static_cast<std::int64_t>(i) * chunk;
    step.run(start, std::min(chunk, total - start));
    if (is_wanted()) to[i].attr("copy_")(from[i], py::arg("non_blocking") = true);
  }
}

void define_ready_work(py::module_& op) {
  // pybind11 binds a class only once, so the two ops share it.
  if (const py::handle bound = py::detail::get_type_handle(typeid(ReadyWork), false)) {
    op.attr("ReadyWork") = bound;
    return;
  }
  py::class_<ReadyWork> work(op, "ReadyWork", py::module_local());
  work.def(py::init([](py::handle destination, py::handle stream, py::handle chunk_elems) {
    const ActiveCall call;
    return ReadyWork(destination, stream,
                     read_argument<std::int64_t>(chunk_elems, {"chunk_elems"}));
  }));
  define(work, "run(self, take_next)",
         [](ReadyWork& self, py::handle take_next) { self.run(take_next); });
  define(work, "cancel(self)", [](ReadyWork& self) { self.cancel(); });
}

}  // namespace ds_jit::python::optimizers

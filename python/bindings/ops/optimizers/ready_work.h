// Reflow's ReadyWork collects previews, and then works them out in chunks. Each chunk is sent to
// the model's device while the next one is computed. Use it with the GIL held.
#pragma once

#include <cstdint>
#include <vector>

#include "python/bindings/ops/optimizers/reflow_call.h"

namespace ds_jit::python::optimizers {

class ReadyWork {
 public:
  ReadyWork(py::handle destination, py::handle stream, std::int64_t chunk_elements);

  // The call's half_params will be copied into the destination, from `offset` on.
  void add(ReflowCall call, std::int64_t offset);

  // Runs this work, and then each that `take_next` returns until that is None.
  void run(py::handle take_next);

  // Makes `run` return after the chunk that it is computing, which is not sent.
  void cancel() { cancelled_ = true; }

 private:
  struct Range {
    ReflowCall call;
    py::object destination;
  };

  void require_not_started() const;
  void send(const Range& range, const ReadyWork& first) const;

  py::object destination_;
  py::object stream_;
  std::int64_t chunk_elements_;
  std::vector<Range> ranges_;
  bool started_ = false;
  bool cancelled_ = false;
};

void define_ready_work(py::module_& op);

}  // namespace ds_jit::python::optimizers

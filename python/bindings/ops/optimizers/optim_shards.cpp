#include "python/bindings/ops/optimizers/optim_shards.h"

#include <algorithm>
#include <cstring>

namespace ds_jit::python::optimizers {
namespace {

py::object spec_of(py::handle dtensor) {
  static const py::handle spec = interned("_spec");
  return py::getattr(dtensor, spec);
}

py::object placements_in(py::handle spec) {
  static const py::handle placements = interned("placements");
  return py::getattr(spec, placements);
}

}  // namespace

// By name, since the class's module is slow to import and has moved between releases.
bool is_dtensor(py::handle object) {
  return std::strcmp(Py_TYPE(object.ptr())->tp_name, "DTensor") == 0;
}

py::object shard_of(py::handle dtensor) {
  static const py::handle local_tensor = interned("_local_tensor");
  return py::getattr(dtensor, local_tensor);
}

bool is_distributed_like(py::handle other, py::handle dtensor) {
  static const py::handle mesh = interned("mesh");
  if (!is_dtensor(other)) return false;
  const py::object first = spec_of(other);
  const py::object second = spec_of(dtensor);
  return first.is(second) || (placements_in(first).equal(placements_in(second)) &&
                              py::getattr(first, mesh).equal(py::getattr(second, mesh)));
}

bool PartialTest::operator()(py::handle dtensor) {
  for (const py::handle placement : py::tuple(placements_in(spec_of(dtensor)))) {
    PyTypeObject* type = Py_TYPE(placement.ptr());
    if (std::ranges::count(complete_placements_, type) > 0) continue;
    if (placement.attr("is_partial")().cast<bool>()) return true;
    complete_placements_.push_back(type);
  }
  return false;
}

}  // namespace ds_jit::python::optimizers

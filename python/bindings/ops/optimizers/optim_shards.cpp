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

py::object mesh_in(py::handle spec) {
  static const py::handle mesh = interned("mesh");
  return py::getattr(spec, mesh);
}

}  // namespace

// By name, since the class's module is slow to import and has moved between releases.
bool is_dtensor(py::handle object) {
  const char* name = Py_TYPE(object.ptr())->tp_name;
  return name[0] == 'D' && std::strcmp(name, "DTensor") == 0;
}

py::object shard_of(py::handle dtensor) {
  static const py::handle local_tensor = interned("_local_tensor");
  return py::getattr(dtensor, local_tensor);
}

Distribution::Distribution(py::handle dtensor)
    : spec_(spec_of(dtensor)), placements_(placements_in(spec_)), mesh_(mesh_in(spec_)) {}

bool Distribution::is_that_of(py::handle dtensor) {
  py::object spec = spec_of(dtensor);
  if (spec.is(spec_)) return true;
  if (!placements_in(spec).equal(placements_) || !mesh_in(spec).equal(mesh_)) return false;
  spec_ = std::move(spec);
  return true;
}

bool PartialTest::operator()(const Distribution& distribution) {
  for (const py::handle placement : py::tuple(distribution.placements())) {
    PyTypeObject* type = Py_TYPE(placement.ptr());
    if (std::ranges::count(complete_placements_, type) > 0) continue;
    if (placement.attr("is_partial")().cast<bool>()) return true;
    complete_placements_.push_back(type);
  }
  return false;
}

}  // namespace ds_jit::python::optimizers

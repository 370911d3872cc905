// Reads the parts of torch's DTensors that an optimizer needs. It goes by their attributes, because
// to_local() costs more than the rest of a parameter's step does on the host.
#pragma once

#include <vector>

#include "python/bindings/core/python.h"

namespace ds_jit::python::optimizers {

// False for a subclass, which may mean something else by its shard.
bool is_dtensor(py::handle object);

// This rank's part of a DTensor.
py::object shard_of(py::handle dtensor);

// How a DTensor is spread over the ranks.
class Distribution {
 public:
  explicit Distribution(py::handle dtensor);

  // Whether the shard of `dtensor` holds the same elements.
  [[nodiscard]] bool is_that_of(py::handle dtensor);
  [[nodiscard]] const py::object& placements() const { return placements_; }

 private:
  py::object spec_;  // The last that was found to agree, since the moments often have the same.
  py::object placements_;
  py::object mesh_;
};

// Tells whether a DTensor's shards are terms of a pending sum, and not elements. It asks torch once
// for each type of placement.
class PartialTest {
 public:
  bool operator()(const Distribution& distribution);

 private:
  std::vector<PyTypeObject*> complete_placements_;
};

}  // namespace ds_jit::python::optimizers

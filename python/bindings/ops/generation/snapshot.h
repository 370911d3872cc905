// Notices any change to a model, quickly enough to ask before every token.
#pragma once

#include <cstdint>
#include <vector>

#include "python/bindings/torch/bridge.h"

namespace ds_jit::python::generation {

// Records what some dicts hold: each module's attributes, parameters, children and hooks. Of a
// tensor it records where and how the elements lie, and it keeps no tensor alive.
class Snapshot {
 public:
  explicit Snapshot(std::vector<py::dict> dicts);

  [[nodiscard]] bool is_current() const;

 private:
  struct Placement {
    bool operator==(const Placement&) const = default;

    const void* data = nullptr;
    const PyTypeObject* type = nullptr;
    std::int64_t length = 0;
    std::uint64_t order = 0;
    DType dtype = DType::kOther;
    runtime::Device device;
  };

  static Placement placement_of(PyObject* tensor);

  std::vector<py::dict> dicts_;
  std::vector<Py_ssize_t> sizes_;
  std::vector<py::object> values_;  // Null for a tensor, which has the next placement instead.
  std::vector<Placement> placements_;
};

}  // namespace ds_jit::python::generation

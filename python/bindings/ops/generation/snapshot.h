// Notices any change to a model, quickly enough to ask before every token.
#pragma once

#include <cstdint>
#include <vector>

#include "python/bindings/torch/bridge.h"

namespace ds_jit::python::generation {

// Records the classes of some objects, all that some dicts hold, and what some names are bound to.
// Of a tensor in a dict it records where and how the elements lie, and does not keep it alive.
class Snapshot {
 public:
  // A binding is a pair of a dict or a class, and a name that may be unbound there.
  Snapshot(const py::sequence& objects, std::vector<py::dict> dicts, const py::sequence& bindings);

  [[nodiscard]] bool is_current() const;

 private:
  struct Instance {
    py::object object, type;
  };

  struct Binding {
    [[nodiscard]] PyObject* look_up() const;

    py::object scope, name, value;
    py::object code;  // A function can be given other code in place.
  };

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
  [[nodiscard]] bool dicts_are_current() const;

  std::vector<Instance> instances_;
  std::vector<Binding> bindings_;
  std::vector<py::dict> dicts_;
  std::vector<Py_ssize_t> sizes_;
  std::vector<py::object> values_;  // Null for a tensor, which has the next placement instead.
  std::vector<Placement> placements_;
};

}  // namespace ds_jit::python::generation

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
  // A binding is a pair of a dict or a class, and a name that may be unbound there. The values of
  // the `ignored` keys may change in any dict.
  Snapshot(const py::sequence& objects, const std::vector<py::dict>& dicts, py::handle ignored,
           const py::sequence& bindings);

  [[nodiscard]] bool is_current() const;

 private:
  struct Instance {
    py::object object, type;
  };

  class Binding {
   public:
    Binding(py::object scope, py::object name);
    [[nodiscard]] bool holds() const;

   private:
    [[nodiscard]] PyTypeObject* as_class() const;  // Null for a dict.
    [[nodiscard]] PyObject* look_up() const;

    py::object scope_, name_, value_;
    py::object code_;           // A function can be given other code in place.
    unsigned class_version_{};  // Python changes it whenever the class or a base changes.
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

  struct Entry {
    Py_ssize_t position;  // As PyDict_Next counts.
    py::object value;     // Null for a tensor, which has the next placement instead.
  };

  struct Contents {
    py::dict dict;
    Py_ssize_t size;
    size_t entries;
  };

  static Placement placement_of(PyObject* tensor);
  void record(const py::dict& dict, py::handle ignored);
  [[nodiscard]] bool dicts_are_current() const;

  std::vector<Instance> instances_;
  std::vector<Binding> bindings_;
  std::vector<Contents> dicts_;
  std::vector<Entry> entries_;
  std::vector<Placement> placements_;
};

}  // namespace ds_jit::python::generation

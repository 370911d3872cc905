#pragma once

#include <cstdint>
#include <span>

#include "python/bindings/core/python.h"

namespace ds_jit::python {

// Questions that torch's stable interface lacks, and that cost most of a launch when they go
// through Python. They are put to three functions that torch exports, if a trial shows that those
// work, and to Python otherwise. Call these with the GIL held, on tensors only.
class TensorShortcuts {
 public:
  static const TensorShortcuts& get();

  [[nodiscard]] bool is_negated(PyObject* tensor) const;

  // Tells autograd that these have changed.
  void bump_versions(std::span<void* const> tensors) const;

 private:
  using Question = bool(const void* at_tensor);

  TensorShortcuts();
  [[nodiscard]] bool passes_trial(py::handle tensor, py::handle negated) const;

  // An at::Tensor is one pointer, which its Python object holds.
  [[nodiscard]] const void* at_tensor(const void* object) const {
    return static_cast<const std::uintptr_t*>(object) + word_;
  }

  py::object increment_version_;
  size_t word_ = 0;  // 0 if there are no shortcuts.
  Question* is_neg_ = nullptr;
  Question* is_inference_ = nullptr;
  void (*bump_version_)(const void* at_tensor) = nullptr;
};

}  // namespace ds_jit::python

// Speeds up tensor operations that torch's stable C interface lacks, and that would take most of a
// launch's time if they went through Python.
#pragma once

#include <cstdint>
#include <span>

#include "python/bindings/core/python.h"

namespace ds_jit::python {

// Calls three C++ functions that torch exports, if a test at first use shows that they work, and
// falls back to Python otherwise. Call these with the GIL held, and only on tensors.
class TensorShortcuts {
 public:
  static const TensorShortcuts& get();

  [[nodiscard]] bool is_negated(PyObject* tensor) const;

  // Tells autograd that these have changed.
  void bump_versions(std::span<void* const> tensors) const;

  // An at::Tensor is one pointer, which its Python object holds. The first says if it was found.
  [[nodiscard]] bool reaches_at_tensors() const { return word_ != 0; }
  [[nodiscard]] const void* at_tensor(const void* object) const {
    return static_cast<const std::uintptr_t*>(object) + word_;
  }

 private:
  using Question = bool(const void* at_tensor);

  TensorShortcuts();
  [[nodiscard]] bool passes_trial(py::handle tensor, py::handle negated) const;

  py::object increment_version_;
  size_t word_ = 0;  // 0 if there are no shortcuts.
  Question* is_neg_ = nullptr;
  Question* is_inference_ = nullptr;
  void (*bump_version_)(const void* at_tensor) = nullptr;
};

}  // namespace ds_jit::python

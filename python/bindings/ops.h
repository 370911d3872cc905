#pragma once

#include <utility>

#include "python/bindings/bindings.h"
#include "runtime/ops/op.h"

namespace ds_jit::python {

// Defining one of these, in a file under ops/, is what adds an op to the package.
class OpBinding {
 public:
  OpBinding(const runtime::Op& (*declaration)(), void (*define_functions)(py::module_&)) noexcept;
  OpBinding(std::string_view name_without_kernels, void (*define_functions)(py::module_&)) noexcept;

  static const OpBinding& named(std::string_view name);  // Throws ValueError.
  static std::vector<std::string_view> names();

  [[nodiscard]] const runtime::Op& declaration() const {
    return declare_ == nullptr ? without_kernels_ : declare_();
  }

  void (*const define_functions)(py::module_&);

 private:
  static inline const OpBinding* newest_ = nullptr;
  const runtime::Op& (*const declare_)() = nullptr;
  const runtime::Op without_kernels_;
  const OpBinding* const older_ = std::exchange(newest_, this);
};

}  // namespace ds_jit::python

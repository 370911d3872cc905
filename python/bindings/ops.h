#pragma once

#include "python/bindings/bindings.h"
#include "runtime/ops/op.h"

namespace ds_jit::python {

// Defining one of these, in a file under ops/, is what adds an op to the package.
class OpBinding {
 public:
  OpBinding(const runtime::Op& (*declaration)(), void (*define_functions)(py::module_&)) noexcept;

  static const OpBinding& named(std::string_view name);  // Throws ValueError.
  static std::vector<std::string_view> names();

  const runtime::Op& (*const declaration)();
  void (*const define_functions)(py::module_&);

 private:
  static inline const OpBinding* newest_ = nullptr;
  const OpBinding* const older_;
};

}  // namespace ds_jit::python

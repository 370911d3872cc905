// Registers the ops that `ds_jit.load` can return.
#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "python/bindings/core/function.h"
#include "runtime/op_support/shipped_kernel.h"

namespace ds_jit::python {

// Defining one of these at namespace scope, in a file under ops/, adds an op to the package.
class OpBinding {
 public:
  using Define = void(py::module_&);

  // `define` adds the op's functions to its module, when the op is first loaded.
  OpBinding(const runtime::Op& op, Define* define) noexcept : op(op), define_functions(define) {}

  static const OpBinding& named(std::string_view name);  // Throws ValueError.
  static std::vector<const runtime::Op*> all_ops();      // Sorted by name.

  const runtime::Op& op;
  Define* const define_functions;

 private:
  static inline const OpBinding* newest_ = nullptr;
  const OpBinding* const older_ = std::exchange(newest_, this);
};

}  // namespace ds_jit::python

#pragma once

#include <utility>

#include "python/bindings/bindings.h"
#include "runtime/ops/op.h"

namespace ds_jit::python {

// Defining one of these, in a file under ops/, is what adds an op to the package.
class OpBinding {
 public:
  using Declare = const runtime::Op&();
  using Define = void(py::module_&);

  // The name is DeepSpeed's. Kernels are declared on demand, so that no op pays for the others.
  OpBinding(std::string_view name, Declare* declare, Define* define) noexcept
      : declaration(declare), define_functions(define), name_(name) {}
  OpBinding(std::string_view name, Define* define) noexcept : OpBinding(name, no_kernels, define) {}

  static const OpBinding& named(std::string_view name);  // Throws ValueError.
  static std::vector<std::string_view> names();

  Declare* const declaration;
  Define* const define_functions;

 private:
  static const runtime::Op& no_kernels();

  static inline const OpBinding* newest_ = nullptr;
  const std::string_view name_;
  const OpBinding* const older_ = std::exchange(newest_, this);
};

}  // namespace ds_jit::python

// The part of ds_jit._core behind ds_jit.deepspeed.ops.source_guards. FastGen makes these calls in
// every layer, and guards in Python would double their time. Each function recognises only the
// usual call, and leaves every other one, and every error, to those guards.
#pragma once

#include "python/bindings/core/python.h"

namespace ds_jit::python {

void bind_source_shortcuts(py::module_& module);

}  // namespace ds_jit::python

// Declares the parts of ds_jit._core that need no torch.
#pragma once

#include "cache/pack.h"
#include "python/bindings/core/python.h"
#include "runtime/loader/loader.h"

namespace ds_jit::python {

// The process's one loader.
runtime::Loader& loader();

py::dict to_dict(const cache::PackWriter::Written& pack);

void bind_c_module(py::module_& module);
void bind_cache(py::module_& module);
void bind_includes(py::module_& module);
void bind_prewarm(py::module_& module);
void bind_loader(py::module_& module);
void bind_ops(py::module_& module);

}  // namespace ds_jit::python

#pragma once

#include <string>

#include "python/bindings/torch_arrays.h"

// The parts of the transformer_inference op.
namespace ds_jit::python {

// One function serves all three names, and goes by its tensors' dtype: DeepSpeed's Python picks the
// wrong name for some models.
template <class Function>
void define_for_each_dtype(py::module_& op, const std::string& stem, Function function) {
  op.def((stem + "_fp32").c_str(), function);
  for (const char* suffix : {"_fp16", "_bf16"}) {
    op.attr(py::str(stem + suffix)) = op.attr(py::str(stem + "_fp32"));
  }
}

void define_attention(py::module_& op);
void define_layers(py::module_& op);

}  // namespace ds_jit::python

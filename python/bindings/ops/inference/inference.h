#pragma once

#include <string>

#include "python/bindings/torch/arrays.h"

// The parts of the transformer_inference op.
namespace ds_jit::python::inference {

// One function serves all three names, and goes by its tensors' dtype: DeepSpeed's Python picks the
// wrong name for some models.
template <class Function>
void define_for_each_dtype(py::module_& op, const std::string& signature, Function function) {
  const std::string stem = signature.substr(0, signature.find('('));
  define(op, stem + "_fp32" + signature.substr(stem.size()), function);
  for (const char* suffix : {"_fp16", "_bf16"}) {
    op.attr(py::str(stem + suffix)) = op.attr(py::str(stem + "_fp32"));
  }
}

void define_attention(py::module_& op);
void define_layers(py::module_& op);

}  // namespace ds_jit::python::inference

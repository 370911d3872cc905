// Declares what the files that bind the transformer_inference op share.
#pragma once

#include <string>

#include "python/bindings/torch/arrays.h"

namespace ds_jit::python::inference {

// Defines the function under its _fp32, _fp16 and _bf16 names. All three take the dtype from their
// tensors, because DeepSpeed's Python code picks the wrong name for some models.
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

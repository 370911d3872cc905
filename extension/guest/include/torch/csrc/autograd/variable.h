#pragma once

#include <ATen/ATen.h>

namespace torch::autograd {

using Variable = at::Tensor;
using variable_list = std::vector<Variable>;
using tensor_list = std::vector<at::Tensor>;
using GradMode = at::GradMode;
using AutoGradMode = at::AutoGradMode;

// The result shares the memory, and has no history.
Variable make_variable(const at::Tensor& data, bool requires_grad = false);

namespace impl {

void bump_version(const Variable& tensor);

// What is left of make_variable for a tensor that has just been made.
inline Variable with_requires_grad(at::Tensor made, bool wanted) {
  if (wanted) made.requires_grad_();
  return made;
}

}  // namespace impl

inline void increment_version(const at::Tensor& tensor) { impl::bump_version(tensor); }

void backward(const variable_list& outputs, const variable_list& gradients = {},
              std::optional<bool> retain_graph = std::nullopt, bool create_graph = false,
              const variable_list& inputs = {});

variable_list grad(const variable_list& outputs, const variable_list& inputs,
                   const variable_list& gradients = {},
                   std::optional<bool> retain_graph = std::nullopt, bool create_graph = false,
                   bool allow_unused = false);

}  // namespace torch::autograd

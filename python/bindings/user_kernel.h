#pragma once

#include <array>
#include <format>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "runtime/kernel.h"

namespace ds_jit::python {

// A Program's kernel. A generic one is a template, whose argument comes from each launch's tensors.
// Guarded by the GIL.
class UserKernel {
 public:
  UserKernel(const std::shared_ptr<jit::Source>& source, std::string name, bool generic)
      : source_(source), as_named_(source, std::move(name)), generic_(generic) {}

  [[nodiscard]] const std::string& name() const { return as_named_.name(); }

  // The dtype is that of the first floating-point tensor, else of the first tensor, else float32.
  const runtime::Kernel& for_arguments(std::span<const runtime::Argument> arguments) {
    if (!generic_) return as_named_;
    const DType dtype = leading_dtype(arguments);
    auto& kernel = instances_[static_cast<size_t>(dtype)];
    if (!kernel) {
      kernel = std::make_unique<runtime::Kernel>(
          source_, std::format("{}<{}>", name(), traits_of(dtype).cpp_name));
    }
    return *kernel;
  }

 private:
  static DType leading_dtype(std::span<const runtime::Argument> arguments) {
    const runtime::Tensor* first = nullptr;
    for (const runtime::Argument& argument : arguments) {
      const auto* tensor = std::get_if<runtime::Tensor>(&argument);
      if (tensor != nullptr && tensor->dtype >= DType::kFloat16) return tensor->dtype;
      if (first == nullptr) first = tensor;
    }
    return first != nullptr ? first->dtype : DType::kFloat32;
  }

  std::shared_ptr<const jit::Source> source_;
  runtime::Kernel as_named_;
  bool generic_;
  std::array<std::unique_ptr<runtime::Kernel>, static_cast<size_t>(DType::kFloat64) + 1> instances_;
};

}  // namespace ds_jit::python

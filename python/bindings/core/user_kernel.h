// Holds the C++ state behind ds_jit.Program and its kernels.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "base/format.h"
#include "runtime/launch/kernel.h"

namespace ds_jit::python {

// What a Program's kernels share.
struct UserProgram {
  std::shared_ptr<const jit::Source> source;
  std::shared_ptr<runtime::Variables> variables = std::make_shared<runtime::Variables>();
};

// A Program's kernel. If `generic`, it is a template whose type argument comes from each launch's
// tensors. Guarded by the GIL.
class UserKernel {
 public:
  UserKernel(const UserProgram& program, const std::string& name, bool generic, bool takes_shape)
      : source_(program.source),
        variables_(program.variables),
        as_named_(source_, name, variables_),
        generic_(generic),
        takes_shape_(takes_shape) {}

  [[nodiscard]] const std::string& name() const { return as_named_.name(); }

  // Whether a tuple in the brackets is a shape, and not a grid and a block.
  [[nodiscard]] bool takes_shape() const { return takes_shape_; }

  // The dtype is that of the first floating-point tensor, else of the first tensor, else float32.
  const runtime::Kernel& for_arguments(std::span<const runtime::Argument> arguments) {
    if (!generic_) return as_named_;
    const DType dtype = leading_dtype(arguments);
    auto& kernel = instances_[static_cast<size_t>(dtype)];
    if (!kernel) {
      kernel = std::make_unique<runtime::Kernel>(
          source_, format_text("{}<{}>", name(), traits_of(dtype).cpp_name), variables_);
    }
    return *kernel;
  }

 private:
  static DType leading_dtype(std::span<const runtime::Argument> arguments) {
    const runtime::Tensor* first = nullptr;
    for (const runtime::Argument& argument : arguments) {
      const auto* tensor = std::get_if<runtime::Tensor>(&argument);
      if (tensor == nullptr || !is_number(tensor->dtype)) continue;
      if (is_real(tensor->dtype)) return tensor->dtype;
      if (first == nullptr) first = tensor;
    }
    return first != nullptr ? first->dtype : DType::kFloat32;
  }

  std::shared_ptr<const jit::Source> source_;
  std::shared_ptr<runtime::Variables> variables_;
  runtime::Kernel as_named_;
  bool generic_;
  bool takes_shape_;
  std::array<std::unique_ptr<runtime::Kernel>, static_cast<size_t>(DType::kFloat64) + 1> instances_;
};

}  // namespace ds_jit::python

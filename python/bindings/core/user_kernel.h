// Holds the C++ state behind ds_jit.Program and its kernels.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "base/format.h"
#include "runtime/launch/kernel.h"

namespace ds_jit::python {

// What a Program's kernels share. Guarded by the GIL.
struct UserProgram {
  // Each kernel warns once, however often it is looked up and for however many dtypes.
  std::shared_ptr<runtime::Kernel::Warnings> warnings_of(const std::string& kernel) {
    auto& known = warnings[kernel];
    if (!known) known = std::make_shared<runtime::Kernel::Warnings>();
    return known;
  }

  std::shared_ptr<const jit::Source> source;
  std::shared_ptr<runtime::Variables> variables;  // Null if the source cannot have any.
  std::map<std::string, std::shared_ptr<runtime::Kernel::Warnings>> warnings;
};

// A Program's kernel. If `generic`, it is a template whose type argument comes from each launch's
// tensors. Guarded by the GIL.
class UserKernel {
 public:
  UserKernel(UserProgram& program, const std::string& name, bool generic, bool takes_shape)
      : source_(program.source),
        warnings_(program.warnings_of(name)),
        variables_(program.variables),
        as_named_(source_, name, warnings_, variables_),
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
          source_, format_text("{}<{}>", name(), traits_of(dtype).cpp_name), warnings_, variables_);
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
  std::shared_ptr<runtime::Kernel::Warnings> warnings_;
  std::shared_ptr<runtime::Variables> variables_;
  runtime::Kernel as_named_;
  bool generic_;
  bool takes_shape_;
  std::array<std::unique_ptr<runtime::Kernel>, static_cast<size_t>(DType::kFloat64) + 1> instances_;
};

}  // namespace ds_jit::python

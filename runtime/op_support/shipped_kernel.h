// How ds_jit's own kernels are declared. Each has one declaration, beside the code that launches
// it. Prewarming, `ds-jit report`, `ds-jit check` and the tests all work from those declarations.
#pragma once

#include <atomic>
#include <deque>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "runtime/launch/kernel.h"

namespace ds_jit::runtime {

struct Op;

using DTypes = std::initializer_list<DType>;
inline constexpr DTypes kFloatTypes = {DType::kFloat32, DType::kFloat16, DType::kBFloat16};
inline constexpr DTypes kHalfTypes = {DType::kFloat16, DType::kBFloat16};
inline constexpr DTypes kFloat32Only = {DType::kFloat32};

using TemplateArgument = std::variant<DType, int>;
using TemplateArguments = std::vector<TemplateArgument>;

// Every combination of a dtype and a number, or each dtype alone if there are no numbers.
std::vector<TemplateArguments> each_of(DTypes dtypes, std::initializer_list<int> numbers = {});

// "float16/8"
std::string describe(std::span<const TemplateArgument> arguments);

struct KernelDeclaration {
  // In kernels_src/. A .cu file holds plain CUDA, and a .cpp file portable kernels for the CPU.
  std::string_view file;
  std::string_view function;  // Within the namespace ds_jit.
  std::vector<TemplateArguments> variants{{}};
  std::vector<const Op*> ops;  // The ops of the kernel's own family that may launch it.
  int least_architecture = 0;  // 80 for a kernel that needs compute capability 8.0.
  // Which of an op's such kernels a call launches, and in which variant, depends on the GPU.
  bool is_chosen_by_gpu = false;

  [[nodiscard]] jit::Backend backend() const;
};

// One instantiation of a declared kernel. Its source is gathered only when it is first wanted.
class KernelVariant {
 public:
  KernelVariant(const KernelDeclaration& declaration, const TemplateArguments& arguments)
      : declaration(declaration), arguments(arguments) {}

  [[nodiscard]] std::string name() const;  // "ds_jit::quantization::dequantize<float>"
  [[nodiscard]] const Kernel& kernel() const;
  [[nodiscard]] jit::Style style() const;
  [[nodiscard]] jit::Job job() const { return kernel().job(style(), declaration.backend()); }

  const KernelDeclaration& declaration;
  const TemplateArguments& arguments;

 private:
  mutable std::atomic<const Kernel*> kernel_ = nullptr;
};

// Defining one of these at namespace scope declares the kernel. Its state is never destroyed, since
// threads may run kernels during exit.
class ShippedKernel {
 public:
  explicit ShippedKernel(KernelDeclaration declaration);

  static const std::vector<ShippedKernel>& all();

  [[nodiscard]] const KernelDeclaration& declaration() const { return state_->declaration; }
  [[nodiscard]] const std::deque<KernelVariant>& variants() const { return state_->variants; }

  // Null if no variant has these arguments.
  [[nodiscard]] const KernelVariant* find(std::span<const TemplateArgument> arguments) const;

  // Whether the GPU is new enough. An op that has a fallback calls this first.
  [[nodiscard]] bool runs_on(Device device) const;

  // Throws UnavailableError if the GPU is too old, and Error if the variant is not declared.
  [[nodiscard]] const Kernel& on(Device device, std::span<const TemplateArgument> arguments) const;
  [[nodiscard]] const Kernel& on(Device device,
                                 std::initializer_list<TemplateArgument> arguments) const {
    return on(device, std::span(arguments));
  }

 private:
  struct State {
    KernelDeclaration declaration;
    std::deque<KernelVariant> variants;
  };

  const State* state_;
};

// What DeepSpeed loads under one name. Its kernels are those whose declarations name it.
struct Op {
  // A kernel of a lower layer, whose declaration cannot know this op, or a kernel of which the op
  // launches only some variants.
  struct Borrowed {
    const ShippedKernel* kernel;
    TemplateArguments only;  // Empty for all of its variants.
  };

  std::string_view name;
  std::vector<Borrowed> borrowed;

  [[nodiscard]] std::vector<const KernelVariant*> kernels(jit::Backend backend) const;
};

}  // namespace ds_jit::runtime

#include "runtime/op_support/shipped_kernel.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "jit/kernel_files.h"

namespace ds_jit::runtime {
namespace {

std::vector<ShippedKernel>& declared_kernels() {
  static auto* const kernels = new std::vector<ShippedKernel>;
  return *kernels;
}

std::string spell(const TemplateArgument& argument, std::string_view DTypeTraits::* spelling) {
  const auto* dtype = std::get_if<DType>(&argument);
  return dtype != nullptr ? std::string(traits_of(*dtype).*spelling)
                          : std::to_string(std::get<int>(argument));
}

}  // namespace

std::vector<TemplateArguments> each_of(DTypes dtypes, std::initializer_list<int> numbers) {
  std::vector<TemplateArguments> variants;
  for (const DType dtype : dtypes) {
    if (std::empty(numbers)) variants.push_back({dtype});
    for (const int number : numbers) variants.push_back({dtype, number});
  }
  return variants;
}

std::string describe(std::span<const TemplateArgument> arguments) {
  return join(arguments, "/", [](const auto& each) { return spell(each, &DTypeTraits::name); });
}

jit::Backend KernelDeclaration::backend() const {
  return file.ends_with(".cu") ? jit::Backend::kCuda : jit::Backend::kCpu;
}

std::string KernelVariant::name() const {
  const std::string list =
      join(arguments, ", ", [](const auto& each) { return spell(each, &DTypeTraits::cpp_name); });
  return format_text("ds_jit::{}{}", declaration.function, list.empty() ? "" : "<" + list + ">");
}

const Kernel& KernelVariant::kernel() const {
  const Kernel* known = kernel_;
  if (known != nullptr) return *known;
  const std::string path = format_text("kernels_src/{}", declaration.file);
  auto made = std::make_unique<const Kernel>(
      std::make_shared<const jit::Source>(jit::shipped_source(path, declaration.backend())),
      name());
  return kernel_.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
}

jit::Style KernelVariant::style() const {
  return declaration.backend() == jit::Backend::kCuda ? jit::Style::kPlain : jit::Style::kPortable;
}

ShippedKernel::ShippedKernel(KernelDeclaration declaration) {
  auto* state = new State{std::move(declaration)};
  for (const TemplateArguments& arguments : state->declaration.variants) {
    state->variants.emplace_back(state->declaration, arguments);
  }
  state_ = state;
  declared_kernels().push_back(*this);
}

const std::vector<ShippedKernel>& ShippedKernel::all() { return declared_kernels(); }

const KernelVariant* ShippedKernel::find(std::span<const TemplateArgument> arguments) const {
  for (const KernelVariant& variant : variants()) {
    if (std::ranges::equal(variant.arguments, arguments)) return &variant;
  }
  return nullptr;
}

bool ShippedKernel::runs_on(Device device) const {
  const int least = declaration().least_architecture;
  return least == 0 || cuda::machine_of(device.index).target.level >= least;
}

const Kernel& ShippedKernel::on(Device device, std::span<const TemplateArgument> arguments) const {
  if (!runs_on(device)) {
    const int least = declaration().least_architecture;
    fail<UnavailableError>("{} needs compute capability {}.{}, and {} is {}; use a newer GPU",
                           declaration().function, least / 10, least % 10, device.name(),
                           cuda::machine_of(device.index).target.name());
  }
  const KernelVariant* variant = find(arguments);
  if (variant == nullptr) {
    fail<Error>("{} is not declared for {}; this is a bug in ds_jit", declaration().function,
                describe(arguments));
  }
  return variant->kernel();
}

std::vector<const KernelVariant*> Op::kernels(jit::Backend backend) const {
  std::vector<const KernelVariant*> found;
  const auto add = [&](const ShippedKernel& kernel, const TemplateArguments& only) {
    if (kernel.declaration().backend() != backend) return;
    for (const KernelVariant& variant : kernel.variants()) {
      if (only.empty() || variant.arguments == only) found.push_back(&variant);
    }
  };
  for (const ShippedKernel& kernel : ShippedKernel::all()) {
    if (std::ranges::count(kernel.declaration().ops, this) > 0) add(kernel, {});
  }
  for (const auto& [kernel, only] : borrowed) add(*kernel, only);
  return found;
}

}  // namespace ds_jit::runtime

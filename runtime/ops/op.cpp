#include "runtime/ops/op.h"

#include <algorithm>
#include <format>
#include <iterator>
#include <memory>
#include <utility>

#include "base/text.h"
#include "jit/kernel_files.h"

namespace ds_jit::runtime {

KernelFamily::KernelFamily(Declaration declaration) : declaration_(std::move(declaration)) {
  const auto& [folder, file, function, variants] = declaration_;
  const auto source = std::make_shared<const jit::Source>(jit::shipped_source(folder, file));
  for (const auto& types : variants) {
    const auto arguments = join(types, ", ", [](DType type) { return traits_of(type).cpp_name; });
    const std::string suffix = types.empty() ? "" : "<" + arguments + ">";
    kernels_.emplace_back(source, std::format("ds_jit::{}::{}{}", folder, function, suffix));
  }
}

const KernelFamily& KernelFamily::declare(Declaration declaration) {
  return *new KernelFamily(std::move(declaration));
}

const KernelFamily& KernelFamily::typed(std::string_view folder, std::string_view file,
                                        std::string_view function,
                                        std::initializer_list<DType> dtypes) {
  Declaration declaration{folder, std::string(file), function};
  for (const DType dtype : dtypes) declaration.variants.push_back({dtype});
  return declare(std::move(declaration));
}

const KernelFamily& KernelFamily::untyped(std::string_view folder, std::string_view file,
                                          std::string_view function) {
  return declare({folder, std::string(file), function, {{}}});
}

const Kernel& KernelFamily::for_dtype(DType dtype) const {
  return kernels_.size() == 1 ? kernels_.front() : *find({&dtype, 1});
}

const Kernel* KernelFamily::find(std::span<const DType> types) const {
  for (size_t i = 0; i < kernels_.size(); ++i) {
    if (std::ranges::equal(declaration_.variants[i], types)) return &kernels_[i];
  }
  return nullptr;
}

std::string KernelFamily::describe_variants() const {
  std::vector<std::string> descriptions;
  descriptions.reserve(kernels_.size());
  for (const auto& types : declaration_.variants) {
    descriptions.push_back(join(types, "/", [](DType type) { return traits_of(type).name; }));
  }
  return join(descriptions, ", ");
}

jit::Backend KernelFamily::backend() const {
  return declaration_.file.ends_with(".cu") ? jit::Backend::kCuda : jit::Backend::kCpu;
}

jit::Style KernelFamily::style() const {
  return backend() == jit::Backend::kCuda ? jit::Style::kPlain : jit::Style::kPortable;
}

std::vector<jit::Job> KernelFamily::jobs() const {
  std::vector<jit::Job> jobs;
  jobs.reserve(kernels_.size());
  for (const Kernel& kernel : kernels_) jobs.push_back(kernel.job(style(), backend()));
  return jobs;
}

std::vector<jit::Job> Op::jobs(jit::Backend backend) const {
  std::vector<jit::Job> jobs;
  for (const KernelFamily* family : families) {
    if (family->backend() == backend) std::ranges::move(family->jobs(), std::back_inserter(jobs));
  }
  return jobs;
}

}  // namespace ds_jit::runtime

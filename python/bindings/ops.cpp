#include "python/bindings/ops.h"

#include <pybind11/stl.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "runtime/request.h"

namespace ds_jit::python {
namespace {

jit::Backend backend_named(std::string_view name) {
  return name == name_of(jit::Backend::kCpu) ? jit::Backend::kCpu : jit::Backend::kCuda;
}

std::vector<jit::Job> jobs_of(std::string_view op, std::string_view backend) {
  return OpBinding::named(op).declaration().jobs(backend_named(backend));
}

std::vector<std::string> variants(std::string_view op, std::string_view backend) {
  std::vector<std::string> labels;
  for (const jit::Job& job : jobs_of(op, backend)) labels.push_back(runtime::label_of(job));
  return labels;
}

using Variant = std::pair<std::string_view, std::vector<std::string_view>>;  // Function and dtypes.

std::vector<Variant> kernels(std::string_view op, std::string_view backend) {
  std::vector<Variant> all;
  for (const runtime::KernelFamily* family : OpBinding::named(op).declaration().families) {
    if (family->backend() != backend_named(backend)) continue;
    for (const std::vector<DType>& types : family->variants()) {
      auto& [function, names] = all.emplace_back(family->function(), Variant::second_type());
      for (const DType type : types) names.push_back(traits_of(type).name);
    }
  }
  return all;
}

// For any target, since asking a GPU for its own would start the driver.
bool is_cached(std::string_view op, std::string_view backend) {
  const cache::Cache cache(loader().settings().layers);
  const std::string abi_tag = loader().installation().abi_tag();
  return std::ranges::any_of(jobs_of(op, backend), [&](const jit::Job& job) {
    const std::string key = cache::key_of(runtime::request_for(job, abi_tag));
    return cache.find(key, [](const cache::Candidate&) { return 0; }).has_value();
  });
}

}  // namespace

const runtime::Op& OpBinding::no_kernels() {
  static const runtime::Op op;
  return op;
}

const OpBinding& OpBinding::named(std::string_view name) {
  for (const OpBinding* op = newest_; op != nullptr; op = op->older_) {
    if (op->name_ == name) return *op;
  }
  fail<ValueError>("ds_jit has no op '{}'; it has {}", name, join(names(), ", "));
}

std::vector<std::string_view> OpBinding::names() {
  std::vector<std::string_view> names;
  for (const OpBinding* op = newest_; op != nullptr; op = op->older_) {
    names.push_back(op->name_);
  }
  std::ranges::sort(names);
  return names;
}

void bind_ops(py::module_& module) {
  module.def("op_names", OpBinding::names);
  module.def("op_variants", variants);
  module.def("op_kernels", kernels);
  module.def("op_is_cached", is_cached);
  module.def("define_op", [](std::string_view name, py::module_ op) {
    OpBinding::named(name).define_functions(op);
  });
}

}  // namespace ds_jit::python

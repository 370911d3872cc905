#include "python/bindings/core/op_binding.h"

#include <pybind11/stl.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "python/bindings/core/module_parts.h"
#include "python/bindings/core/threads.h"
#include "runtime/loader/request.h"

namespace ds_jit::python {
namespace {

using runtime::KernelVariant;

std::vector<const KernelVariant*> variants_of(std::string_view op, std::string_view backend) {
  return OpBinding::named(op).op.kernels(
      backend == name_of(jit::Backend::kCpu) ? jit::Backend::kCpu : jit::Backend::kCuda);
}

std::vector<std::string_view> op_names() {
  std::vector<std::string_view> names;
  for (const runtime::Op* op : OpBinding::all_ops()) names.push_back(op->name);
  return names;
}

py::list op_variants(std::string_view op, std::string_view backend) {
  py::list labels;
  for (const KernelVariant* variant : variants_of(op, backend)) {
    labels.append(runtime::label_of(variant->job()));
  }
  return labels;
}

// For each variant: the function, its template arguments, and the least architecture that it needs.
py::list op_kernels(std::string_view op, std::string_view backend) {
  py::list kernels;
  for (const KernelVariant* variant : variants_of(op, backend)) {
    const std::string_view function = variant->declaration.function;
    kernels.append(py::make_tuple(function.substr(function.rfind(':') + 1),
                                  split(runtime::describe(variant->arguments), "/"),
                                  variant->declaration.least_architecture));
  }
  return kernels;
}

// In the same order. It shows `ds-jit check` which kernels a reference has really run.
py::list op_launch_counts(std::string_view op, std::string_view backend) {
  py::list counts;
  for (const KernelVariant* variant : variants_of(op, backend)) {
    counts.append(variant->kernel().launches());
  }
  return counts;
}

// For any target, since asking a GPU for its own would start the driver.
bool is_cached(std::string_view op, std::string_view backend) {
  const cache::Cache cache(loader().settings().layers);
  const std::string abi_tag = loader().installation().abi_tag();
  return std::ranges::any_of(variants_of(op, backend), [&](const KernelVariant* variant) {
    const std::string key = cache::key_of(runtime::request_for(variant->job(), abi_tag));
    return cache.find(key, [](const cache::Candidate&) { return 0; }).has_value();
  });
}

}  // namespace

const OpBinding& OpBinding::named(std::string_view name) {
  for (const OpBinding* binding = newest_; binding != nullptr; binding = binding->older_) {
    if (binding->op.name == name) return *binding;
  }
  fail<ValueError>("ds_jit has no op '{}'; it has {}", name, join(op_names(), ", "));
}

std::vector<const runtime::Op*> OpBinding::all_ops() {
  std::vector<const runtime::Op*> ops;
  for (const OpBinding* binding = newest_; binding != nullptr; binding = binding->older_) {
    ops.push_back(&binding->op);
  }
  std::ranges::sort(ops, {}, &runtime::Op::name);
  return ops;
}

void bind_ops(py::module_& module) {
  module.def("op_names", op_names);
  module.def("op_variants", op_variants);
  module.def("op_kernels", op_kernels);
  module.def("op_launch_counts", op_launch_counts);
  module.def("op_is_cached", is_cached, py::call_guard<ActiveCall>());
  module.def("define_op", [](std::string_view name, py::module_ op) {
    OpBinding::named(name).define_functions(op);
  });
}

}  // namespace ds_jit::python

// Users' own kernels.

#include <pybind11/stl.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/error.h"
#include "python/bindings/core/module_parts.h"
#include "python/bindings/core/threads.h"
#include "python/bindings/torch/bridge.h"
#include "python/bindings/torch/launch.h"
#include "python/bindings/torch/launch_arguments.h"

namespace ds_jit::python {
namespace {

using namespace py::literals;

UserProgram make_source(std::string name, std::string text,
                        std::map<std::string, std::string> defines, jit::Files headers,
                        std::vector<std::string> options) {
  auto source = std::make_shared<jit::Source>(std::move(name), std::move(text), std::move(defines),
                                              std::move(headers), std::move(options));
  return {.source = source};
}

// Waits for the work that fills a tensor on a GPU.
std::string bytes_of_value(py::handle value) {
  if (PyObject_CheckBuffer(value.ptr()) != 0)
    return read_record(value, {.name = "the value"}).bytes;
  const LaunchArguments arguments(std::array{value.ptr()}, "set_symbol", std::nullopt);
  const auto* tensor = std::get_if<runtime::Tensor>(&arguments.values.front());
  if (tensor == nullptr) {
    fail<TypeError>(
        "the value is a {}, whose size is unknown; pass a tensor, an array, or a NumPy scalar",
        type_name_of(value));
  }
  if (!tensor->layout.contiguous())
    fail<ValueError>("the value is not contiguous; pass a contiguous one");
  std::string bytes(tensor->end() - tensor->begin(), '\0');
  if (tensor->device.is_cpu()) {
    std::copy_n(static_cast<const char*>(tensor->data), bytes.size(), bytes.data());
    return bytes;
  }
  const int gpu = tensor->device.index;
  void* stream = torch_host().current_stream(gpu);
  runtime::refuse_to_set_during_capture(stream);
  without_gil([&] {
    runtime::cuda::wait_for(gpu, stream);
    runtime::cuda::copy(gpu, bytes.data(), tensor->data, bytes.size());
  });
  return bytes;
}

void set_symbol(const UserProgram& program, const std::string& name, py::handle value) {
  const ActiveCall call;
  program.variables->set(torch_host(), name, bytes_of_value(value));
}

py::dict symbols_of(const UserProgram& program) {
  py::dict symbols;
  for (const auto& [name, bytes] : program.variables->values())
    symbols[py::str(name)] = py::bytes(bytes);
  return symbols;
}

// The dtypes that a template can take from a launch's tensors.
py::dict cpp_names_of_dtypes() {
  py::dict names;
  for (auto i = static_cast<int>(DType::kBool); i <= static_cast<int>(DType::kFloat64); ++i) {
    const DTypeTraits& traits = traits_of(static_cast<DType>(i));
    names[py::str(traits.name)] = traits.cpp_name;
  }
  return names;
}

// For each parameter: what it is, as a schema spells it, and whether it is written. A portable
// kernel's first one is left out, unless it takes a shape.
py::list parameters(UserKernel& user_kernel, bool portable, bool on_gpu) {
  const ActiveCall call;
  const runtime::Kernel& kernel = user_kernel.for_arguments({});
  const jit::Style style = portable ? jit::Style::kPortable : jit::Style::kPlain;
  jit::Signature signature;
  if (on_gpu) {
    without_gil([&] { signature = loader().describe(kernel.job(style, jit::Backend::kCuda)); });
  } else {
    signature = kernel.prepare(torch_host(), style, {}).signature();
  }

  py::list described;
  if (portable && signature.front().passing == jit::Passing::kIndex)
    described.append(py::make_tuple("shape", false));
  for (const jit::Parameter& parameter : std::span(signature).subspan(portable ? 1 : 0)) {
    const char* kind = parameter.passing != jit::Passing::kValue ? "Tensor"
                       : is_real(parameter.dtype)                ? "float"
                       : parameter.dtype == DType::kBool         ? "bool"
                       : parameter.dtype == DType::kOther        ? "struct"
                                                                 : "SymInt";
    described.append(py::make_tuple(kind, parameter.writable));
  }
  return described;
}

}  // namespace

void bind_program(py::module_& module) {
  module.attr("MAX_SOURCE_BYTES") = jit::kMaxSourceBytes;
  module.attr("DEBUG_OPTION") = jit::kDebugOption;
  module.def("cpp_names_of_dtypes", cpp_names_of_dtypes);
  bind_launch(module);

  py::class_<UserProgram>(module, "Source")
      .def(py::init(&make_source), "name"_a, "text"_a, "defines"_a, "headers"_a, "options"_a)
      .def("set_symbol", set_symbol)
      .def("symbols", symbols_of);

  const py::custom_type_setup with_brackets([](PyHeapTypeObject* type) {
    type->ht_type.tp_as_mapping = &type->as_mapping;
    type->as_mapping.mp_subscript = configure_launch;
  });
  py::class_<UserKernel>(module, "Kernel", with_brackets)
      .def(py::init<const UserProgram&, std::string, bool, bool>())
      .def("_parameters", parameters);
}

}  // namespace ds_jit::python

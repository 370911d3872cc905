#include "python/bindings/extension/extension.h"

#include <pybind11/stl.h>

#include "jit/extension/extension_job.h"
#include "python/bindings/core/module_parts.h"
#include "python/bindings/core/threads.h"
#include "python/bindings/extension/imports.h"
#include "python/bindings/extension/values.h"
#include "runtime/extension/extension.h"

namespace ds_jit::python {
namespace {

using runtime::extension::Extension;
using runtime::extension::SupportLibrary;
using runtime::extension::Unit;
using Options = std::vector<std::string>;

Unit make_unit(std::string name, std::string text, jit::Files headers, Options host_options,
               std::optional<Options> device_options) {
  jit::Source source{.name = std::move(name),
                     .text = std::move(text),
                     .headers = std::move(headers),
                     .options = std::move(host_options)};
  jit::validate(source);
  Unit unit{jit::host_job(source, device_options ? jit::Language::kCuda : jit::Language::kCxx)};
  if (device_options) {
    source.options = std::move(*device_options);
    jit::validate(source);
    unit.device_source = std::move(source);
  }
  return unit;
}

// Two units that agree in these are the same.
std::vector<jit::Job> identifying_jobs(const Unit& unit) {
  if (!unit.device_source) return {unit.host_job};
  return {unit.host_job, jit::kernel_job(*unit.device_source, jit::kVariablesKernel, {})};
}

const SupportLibrary& support_library() {
  static const SupportLibrary* instance = nullptr;
  if (instance == nullptr) {
    const auto* made = new SupportLibrary(loader().installation(), extension::import_table());
    if (instance == nullptr) instance = made;  // Another thread may have had the GIL meanwhile.
  }
  return *instance;
}

}  // namespace

void bind_extension(py::module_& module) {
  py::class_<Unit>(module, "ExtensionUnit", py::module_local())
      .def(py::init(&make_unit))
      .def("identifying_jobs", identifying_jobs)
      .def("fetch", [](Unit& unit) {
        const ActiveCall call;
        without_gil([&] { unit.fetch(loader()); });
      });

  py::class_<Extension, std::unique_ptr<Extension, py::nodelete>>(module, "Extension",
                                                                  py::module_local())
      .def(py::init([](std::vector<Unit> units) {
        const ActiveCall call;
        return new Extension(support_library(), std::move(units));
      }))
      .def("defines_a_module", &Extension::defines_a_module)
      .def("jobs", &Extension::jobs)
      .def("start",
           [](Extension& self) {
             const ActiveCall call;
             extension::take(self.start());
           })
      .def("fill_module", [](const Extension& self, py::handle empty) {
        const ActiveCall call;
        extension::take(self.fill_module(extension::for_extension(empty)));
      });
}

}  // namespace ds_jit::python

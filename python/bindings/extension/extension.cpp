#include "python/bindings/extension/extension.h"

#include <pybind11/stl.h>

#include "extension/compile/front_end.h"
#include "extension/compile/recorded.h"
#include "extension/load/extension.h"
#include "python/bindings/core/module_parts.h"
#include "python/bindings/core/threads.h"
#include "python/bindings/extension/environment.h"
#include "python/bindings/extension/imports.h"
#include "python/bindings/extension/values.h"

namespace ds_jit::python {
namespace {

using ds_jit::extension::DeviceCode;
using ds_jit::extension::Extension;
using ds_jit::extension::Language;
using ds_jit::extension::SupportLibrary;
using ds_jit::extension::Unit;
using ds_jit::extension::Units;

std::shared_ptr<Unit> make_unit(jit::HeaderTree& tree, bool is_cuda) {
  const auto& environment = extension_environment();
  const auto preprocessor = ds_jit::extension::preprocessor_of(environment, is_cuda);
  const ActiveCall call;
  jit::Source source;
  without_gil([&] { source = runtime::complete_source(loader(), tree, preprocessor); });
  return std::make_shared<Unit>(environment, std::move(source),
                                is_cuda ? Language::kCuda : Language::kCxx);
}

// Each group of units with whether it is a migration, and the sentences about what is left out.
auto recorded_extensions(const std::vector<cache::Record>& records) {
  auto [found, left_out] = ds_jit::extension::find_extensions(extension_environment(), records);
  std::vector<std::pair<Units, bool>> groups;
  groups.reserve(found.size());
  for (auto& [units, is_migration] : found) groups.emplace_back(std::move(units), is_migration);
  return std::pair(std::move(groups), std::move(left_out));
}

}  // namespace

const SupportLibrary& support_library() {
  static const SupportLibrary* instance = nullptr;
  if (instance == nullptr) {
    const auto* made = new SupportLibrary(loader().installation(), extension::import_table());
    if (instance != nullptr) return *instance;  // Another thread may have had the GIL meanwhile.
    instance = made;
    py::module_::import("atexit").attr("register")(py::cpp_function(remember_cuda_for_exit));
    Py_AtExit([] {
      extension::is_after_python = true;
      instance->finish();
    });
  }
  return *instance;
}

void bind_extension(py::module_& module) {
  bind_inductor(module);

  py::class_<Unit, std::shared_ptr<Unit>>(module, "ExtensionUnit", py::module_local())
      .def(py::init(&make_unit))
      .def_property_readonly("key", &Unit::key)
      .def_property_readonly("name", [](const Unit& unit) { return unit.source().name; })
      .def("job", &Unit::job)
      .def("fetch", [](Unit& unit) {
        const ActiveCall call;
        without_gil([&] { unit.fetch(); });
      });

  py::class_<DeviceCode>(module, "DeviceCode", py::module_local())
      .def_static("of", &DeviceCode::of)
      .def("check", [](const DeviceCode& code) {
        const ActiveCall call;
        without_gil([&] { code.check(); });
      });

  module.def("extension_jobs", ds_jit::extension::jobs_of);
  module.def("recorded_extensions", recorded_extensions);

  py::class_<Extension, std::unique_ptr<Extension, py::nodelete>>(module, "Extension",
                                                                  py::module_local())
      .def(py::init([](Units units) {
        const ActiveCall call;
        return new Extension(support_library(), std::move(units));
      }))
      .def("defines_a_module", &Extension::defines_a_module)
      .def("jobs", [](const Extension& self) { return jobs_of(self.units()); })
      .def("start",
           [](Extension& self) {
             const ActiveCall call;
             extension::take(self.start());
           })
      .def("fill_module", [](const Extension& self, py::handle empty, const std::string& name) {
        const ActiveCall call;
        extension::take(self.fill_module(empty.ptr(), name));
      });
}

}  // namespace ds_jit::python

#include "python/bindings/extension/extension.h"

#include <pybind11/stl.h>

#include "base/format.h"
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

auto outline_of(const Unit& unit) {
  auto [key, name, options, is_cuda, folder_keys] = unit.outline();
  return std::tuple(key, name, options, is_cuda, folder_keys);
}

std::shared_ptr<Unit> make_unread_unit(std::invoke_result_t<decltype(outline_of), Unit> outline,
                                       py::function read) {
  // It is kept for good, since the unit may be dropped without the GIL.
  const auto read_with_gil = [function = read.release()] {
    std::shared_ptr<Unit> unit;
    with_gil([&] { unit = function().cast<std::shared_ptr<Unit>>(); });
    return unit;
  };
  return std::make_shared<Unit>(extension_environment(),
                                std::make_from_tuple<Unit::Outline>(std::move(outline)),
                                read_with_gil);
}

// The text that `make` gave when it was last called for this stamp and this release of ds_jit.
std::string remembered(std::string name, const std::string& stamp, const py::function& make) {
  const auto& environment = extension_environment();
  const jit::Job job{.source = {.name = std::move(name)},
                     .kernel = "list of files",
                     .glue = format_text("// The files of a package\n{}\n{}", stamp,
                                         ds_jit::extension::library_digest(environment))};
  const auto make_with_gil = [&] {
    jit::Binary text;
    with_gil([&] { text.bytes = make().cast<std::string>(); });
    return text;
  };
  const ActiveCall call;
  const ds_jit::extension::Tools tools(environment, check_interrupt);
  std::string text;
  without_gil([&] { text = tools.intermediate(job, {}, make_with_gil).binary; });
  return text;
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
      .def_static("unread", make_unread_unit)
      .def_property_readonly("key", &Unit::key)
      .def_property_readonly("name", [](const Unit& unit) { return unit.source().name; })
      .def("outline", outline_of)
      .def_property_readonly("is_cuda", &Unit::is_cuda)
      .def("job", &Unit::job, py::call_guard<ActiveCall>())
      .def("is_cached", &Unit::is_cached, py::call_guard<ActiveCall>())
      .def("fetch", [](Unit& unit) {
        const ActiveCall call;
        without_gil([&] { unit.fetch(); });
      });

  py::class_<DeviceCode>(module, "DeviceCode", py::module_local())
      .def_static("of", &DeviceCode::of)
      .def_static("prepare_to_check",
                  [](const Unit& unit) {
                    const ActiveCall call;
                    without_gil([&] { DeviceCode::prepare_to_check(unit); });
                  })
      .def("check", [](const DeviceCode& code) {
        const ActiveCall call;
        without_gil([&] { code.check(); });
      });

  module.def("remembered", remembered);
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
